"""A room's triangles, their attributes, and its marked volumes."""

from dataclasses import dataclass, field

import numpy as np

from ..core.geometry import (
    Array,
    compute_cell_keys,
    compute_lengths,
    compute_normals_and_areas,
    compute_triangle_bounds,
)

MARK_USE, MARK_AVOID = 1, -1
_WELD_DISTANCE = 0.012  # smaller detail is merged, since no decision depends on it

# The attributes of a triangle, other than its vertices.
ATTRIBUTE_DTYPE = np.dtype(
    [
        ("material", np.int32),  # compared only for equality
        ("is_transparent", np.bool_),
        ("is_emissive", np.bool_),
        ("mark", np.int8),  # MARK_USE, MARK_AVOID or 0
    ]
)


@dataclass(frozen=True, eq=False)
class Volume:
    """A marked box: the cube from -1 to 1, transformed by `matrix`."""

    mark: int
    matrix: Array

    def to_local(self, points: Array) -> Array:
        return (points - self.matrix[:3, 3]) @ np.linalg.inv(self.matrix[:3, :3]).T

    def contains(self, points: Array) -> Array:
        return (np.abs(self.to_local(points)) <= 1).all(axis=-1)


@dataclass(frozen=True, eq=False)
class Geometry:
    triangles: Array  # (n, 3, 3), in meters; the winding order is ignored
    attributes: Array  # (n,) of ATTRIBUTE_DTYPE
    volumes: tuple[Volume, ...] = field(default=())

    def get_volumes(self, mark: int) -> list[Volume]:
        return [volume for volume in self.volumes if volume.mark == mark]


def simplify_geometry(geometry: Geometry) -> Geometry:
    """Weld small triangles, and sort all triangles to be independent of object order."""
    is_finite = np.isfinite(np.einsum("nij->n", geometry.triangles))
    triangles, attributes = geometry.triangles[is_finite], geometry.attributes[is_finite]
    low, high = compute_triangle_bounds(triangles)
    is_small = compute_lengths(high - low) < 3 * _WELD_DISTANCE
    vertices = triangles[is_small].reshape(-1, 3)
    _, cell, counts = np.unique(
        compute_cell_keys(vertices, _WELD_DISTANCE), return_inverse=True, return_counts=True
    )
    cell_means = np.stack([np.bincount(cell, column) / counts for column in vertices.T], axis=1)
    cell = cell.reshape(-1, 3)
    a, b, c = cell.T
    is_nondegenerate = (a != b) & (b != c) & (a != c)
    triangles = np.concatenate(
        [triangles[~is_small], cell_means[cell[is_nondegenerate]]], dtype=np.float32
    )
    attributes = np.concatenate([attributes[~is_small], attributes[is_small][is_nondegenerate]])
    # Emission identifies light panels. Emission on a large fraction of a room is a texture atlas or
    # baked lighting instead.
    weights = np.minimum(compute_normals_and_areas(triangles)[1], 2.0)
    attributes["is_emissive"] &= weights[attributes["is_emissive"]].sum() < 0.3 * weights.sum()
    order = np.argsort(np.einsum("nij,j->n", triangles, np.sqrt([2.0, 3.0, 5.0])), kind="stable")
    return Geometry(triangles[order], attributes[order], geometry.volumes)
