"""NumPy functions on points, polylines, triangles and axis-aligned boxes.

Triangles have the shape (n, 3, 3). A box has the shape (2, 3): its minimum and maximum corner.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_MAX_CROPPED_TRIANGLE_SIZE = 2.0


def compute_lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def apply_matrix(matrix: Array, points: Array) -> Array:
    """Transform `points` by the affine 4 x 4 `matrix`."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def compute_bounds(points: Array) -> Array:
    """Return the box that contains all `points`."""
    points = points.reshape(-1, 3)
    return np.array([points.min(axis=0), points.max(axis=0)])


def compute_box_gaps(box: Array, others: Array) -> Array:
    """Return the distance from `box` to `others` along each axis, negative where they overlap."""
    return np.maximum(others[..., 0, :] - box[1], box[0] - others[..., 1, :])


def compute_triangle_bounds(triangles: Array) -> tuple[Array, Array]:
    """Return the minimum and the maximum corner of each triangle's bounding box."""
    a, b, c = triangles[:, 0], triangles[:, 1], triangles[:, 2]
    return np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)


def compute_edge_cross_products(triangles: Array) -> Array:
    """Return each triangle's normal, scaled to twice its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def compute_normals_and_areas(triangles: Array) -> tuple[Array, Array]:
    cross = compute_edge_cross_products(triangles)
    double_areas = compute_lengths(cross)
    return cross / np.maximum(double_areas, 1e-20)[:, None], double_areas / 2


def compute_cell_keys(points: Array, cell_size: float) -> Array:
    """Return an integer key for each point's grid cell. Cells a million apart may collide."""
    cells = np.floor(points / cell_size).astype(np.int64)
    return (cells[..., 0] << 42) + (cells[..., 1] << 21) + cells[..., 2]


def select_weighted_indices(weights: Array, count: int) -> Array:
    """Return `count` indices, each repeated in proportion to its weight. Deterministic."""
    cumulative = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])


def sample_point_per_triangle(triangles: Array, rng: np.random.Generator) -> Array:
    return np.einsum("ni,nij->nj", rng.dirichlet(np.ones(3), len(triangles)), triangles)


def sample_surface_points(
    triangles: Array, weights: Array, count: int, rng: np.random.Generator
) -> Array:
    """Return `count` random points on `triangles`, stratified by `weights`."""
    return sample_point_per_triangle(triangles[select_weighted_indices(weights, count)], rng)


def subsample_evenly(items: Array, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced items, including the first and the last."""
    return items[np.linspace(0, len(items) - 1, min(max_count, len(items))).round().astype(int)]


def compute_arc_lengths(polyline: Array) -> Array:
    """Return the distance along `polyline` from its start to each of its points."""
    return np.concatenate([[0], np.cumsum(compute_lengths(np.diff(polyline, axis=0)))])


def resample_polyline(polyline: Array, count: int) -> Array:
    """Return `count` points at equal distances along `polyline`."""
    arc_lengths = compute_arc_lengths(polyline)
    distances = np.linspace(0, arc_lengths[-1], count)
    return np.stack([np.interp(distances, arc_lengths, column) for column in polyline.T], axis=1)


def crop_triangles(triangles: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Return the triangles whose bounds overlap a box, and the source index of each.

    Large triangles are subdivided, so that little of the result lies outside the box.
    """
    pieces, sources = [], []
    source = np.arange(len(triangles))
    while True:
        minimum, maximum = compute_triangle_bounds(triangles)
        overlaps = ((maximum >= low) & (minimum <= high)).all(axis=1)
        is_large = compute_lengths(maximum - minimum) > _MAX_CROPPED_TRIANGLE_SIZE
        pieces.append(triangles[overlaps & ~is_large])
        sources.append(source[overlaps & ~is_large])
        if not (overlaps & is_large).any():
            return np.concatenate(pieces), np.concatenate(sources)
        a, b, c = _order_longest_edge_first(triangles[overlaps & is_large])
        midpoint = (a + b) / 2
        triangles = np.concatenate([np.stack([a, midpoint, c], 1), np.stack([midpoint, b, c], 1)])
        source = np.tile(source[overlaps & is_large], 2)


def cover_with_points(triangles: Array, spacing: float) -> tuple[Array, Array]:
    """Return points at most `spacing` apart on every triangle, and each point's triangle index."""
    a, b, c = _order_longest_edge_first(triangles)
    base = np.maximum(compute_lengths(b - a), 1e-9)
    heights = compute_lengths(np.cross(b - a, c - a)) / base
    row_counts = np.maximum(np.ceil(heights / spacing), 1).astype(int)
    source, row = _expand_counts(row_counts)
    fraction = (row / row_counts[source]).astype(triangles.dtype)[:, None]
    start = a[source] + fraction * (c - a)[source]
    span = (1 - fraction) * (b - a)[source]
    step_counts = np.maximum(np.ceil(compute_lengths(span) / spacing), 1).astype(int)
    step = span / step_counts[:, None].astype(triangles.dtype)
    point_counts = step_counts + 1
    column = _expand_counts(point_counts)[1].astype(triangles.dtype)[:, None]
    points = np.repeat(start, point_counts, axis=0) + np.repeat(step, point_counts, axis=0) * column
    return points, np.repeat(source, point_counts)


def _expand_counts(counts: Array) -> tuple[Array, Array]:
    """For counts [2, 3], return the groups [0, 0, 1, 1, 1] and the offsets [0, 1, 0, 1, 2]."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)


def _order_longest_edge_first(triangles: Array) -> tuple[Array, Array, Array]:
    """Return the corners a, b and c of each triangle, with ab as its longest edge."""
    first = compute_lengths(np.roll(triangles, -1, axis=1) - triangles).argmax(axis=1)
    corners, start = triangles.reshape(-1, 3), np.arange(len(triangles)) * 3
    a, b, c = (corners.take(start + (first + offset) % 3, axis=0) for offset in range(3))
    return a, b, c
