"""Fitting diffuse emitters to the light that a fixture's own surfaces scatter."""

from dataclasses import dataclass

import numpy as np

from lightdata.photometry import compute_luminance

_GRID_SIZE = 10  # cells across the emitting part
_KEPT_FLUX_FRACTION, _SAMPLED_FLUX_FRACTION = 0.997, 0.97
_SURFACE_OFFSET = 3e-4  # meters between a surface and its emitter
_MAX_TRIANGLE_COUNT = 40_000
_CELLS_PER_BATCH = 2  # per axis; the triangles in such a block are fitted together


@dataclass(frozen=True)
class RadianceSamples:
    """Points of a fixture seen from outside, with the radiance that they sent the viewer."""

    positions: np.ndarray
    normals: np.ndarray  # toward the viewer
    radiance: np.ndarray


@dataclass(frozen=True)
class EmitterProxy:
    triangles: np.ndarray  # (n, 3, 3), emitting from their fronts
    radiance: np.ndarray  # (n, 3)
    bright: np.ndarray  # worth sampling; Cycles picks by area, so dim ones would waste samples


def fit_emitter_proxy(triangles: np.ndarray, samples: RadianceSamples) -> EmitterProxy | None:
    """Return None if the proxy would need over `_MAX_TRIANGLE_COUNT` triangles."""
    weights = compute_luminance(samples.radiance).clip(0, None)
    center = np.average(samples.positions, axis=0, weights=weights)
    spread = np.sqrt(np.average(((samples.positions - center) ** 2).sum(1), weights=weights))
    cell_size = max(2.5 * float(spread) / _GRID_SIZE, 0.005)
    sides = _subdivide_triangles(triangles, 1.5 * cell_size)
    if sides is None:
        return None
    sides = np.concatenate([sides, sides[:, ::-1]])
    crosses = np.cross(sides[:, 1] - sides[:, 0], sides[:, 2] - sides[:, 0])
    areas = np.linalg.norm(crosses, axis=1)
    normals = crosses / np.maximum(areas, 1e-20)[:, None]
    radiance = _interpolate_radiance(sides.mean(axis=1), normals, samples, cell_size)
    order = np.argsort(-compute_luminance(radiance), kind="stable")
    flux = np.cumsum((compute_luminance(radiance) * areas)[order])
    kept = np.sort(order[: np.searchsorted(flux, _KEPT_FLUX_FRACTION * flux[-1]) + 1])
    bright = np.isin(kept, order[: np.searchsorted(flux, _SAMPLED_FLUX_FRACTION * flux[-1]) + 1])
    return EmitterProxy(sides[kept] + _SURFACE_OFFSET * normals[kept, None], radiance[kept], bright)


def _subdivide_triangles(triangles: np.ndarray, max_edge: float) -> np.ndarray | None:
    """Halve each triangle across its longest edge until no edge is longer than `max_edge`."""
    finished: list[np.ndarray] = []
    while len(triangles):
        if len(triangles) + sum(len(part) for part in finished) > _MAX_TRIANGLE_COUNT:
            return None
        edges = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
        small = edges.max(axis=1) <= max_edge
        finished.append(triangles[small])
        turn = (edges[~small].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[~small], turn[..., None], axis=1).transpose(1, 0, 2)
        middle = (a + b) / 2
        triangles = np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])
    return np.concatenate(finished)


def _interpolate_radiance(
    positions: np.ndarray, normals: np.ndarray, samples: RadianceSamples, cell_size: float
) -> np.ndarray:
    """Return the mean of nearby samples with a similar normal, or zero if there are none."""
    keys = np.column_stack(
        [np.floor(samples.positions / (cell_size / 2)), np.round(samples.normals * 1.5)]
    )
    group = _label_rows(keys)
    counts = np.bincount(group)
    centers, facings, means = (
        np.column_stack([np.bincount(group, column) / counts for column in values.T])
        for values in (samples.positions, samples.normals, samples.radiance)
    )
    radiance = np.zeros((len(positions), 3))
    search_radius = 1.2 * cell_size
    batches = _label_rows(np.floor(positions / (_CELLS_PER_BATCH * cell_size)))
    for batch in np.split(np.argsort(batches), np.cumsum(np.bincount(batches))[:-1]):
        batch_positions = positions[batch]
        low, high = (
            batch_positions.min(axis=0) - search_radius,
            batch_positions.max(axis=0) + search_radius,
        )
        near = np.flatnonzero(((centers > low) & (centers < high)).all(axis=1))
        distances = np.add.reduce(
            [(batch_positions[:, None, k] - centers[near, k]) ** 2 for k in range(3)]
        )
        facing = np.einsum("tk,sk->ts", normals[batch], facings[near])
        rows, columns = np.nonzero((distances < search_radius**2) & (facing > 0))
        falloff = facing[rows, columns] ** 6 * np.exp(-4 * distances[rows, columns] / cell_size**2)
        weights = counts[near[columns]] * falloff
        totals = [np.bincount(rows, weights * mean, len(batch)) for mean in means[near[columns]].T]
        # The constant fades out faces that only a few samples support.
        support = np.bincount(rows, weights, len(batch)) + 0.02
        radiance[batch] = np.column_stack(totals) / support[:, None]
    return radiance


def _label_rows(keys: np.ndarray) -> np.ndarray:
    """Return a label, counted from 0, for each distinct row of integers."""
    cells = (keys - keys.min(axis=0)).astype(np.int64).T
    flat = np.ravel_multi_index(tuple(cells), tuple(cells.max(axis=1) + 1))
    return np.unique(flat, return_inverse=True)[1]
