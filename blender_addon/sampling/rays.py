"""Ray casts and distance queries against a room."""

import math
from collections.abc import Sequence

import bpy  # noqa: F401  (the bpy wheel provides mathutils only once this is loaded)
import numpy as np
from mathutils.bvhtree import BVHTree

from ..core.geometry import Array, compute_lengths, compute_normals_and_areas
from .mesh import Geometry

MAX_RAY_DISTANCE = 40.0  # more distant geometry is background
MISS = -1
UP, DOWN = (0.0, 0.0, 1.0), (0.0, 0.0, -1.0)
_TARGET_OFFSET = 0.01  # so that a point on a surface is not hidden by that surface


class RayCaster:
    """Array arguments are broadcast against each other, over all but the last axis."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.normals, self.areas = compute_normals_and_areas(geometry.triangles)
        is_transparent = geometry.attributes["is_transparent"]
        self._opaque_tree, self._transparent_tree = (
            _build_tree(geometry.triangles[~is_transparent]),
            _build_tree(geometry.triangles[is_transparent]),
        )
        self._indices = np.flatnonzero(~is_transparent), np.flatnonzero(is_transparent)

    def cast_rays(
        self,
        origins: Array | Sequence[float],
        directions: Array | Sequence[float],
        max_distance: Array | float = MAX_RAY_DISTANCE,
        through_glass: bool = False,
    ) -> tuple[Array, Array]:
        """Return the distance and triangle index of the first hit, or infinity and MISS."""
        origins, directions = np.broadcast_arrays(origins, directions)
        shape = origins.shape[:-1]
        rays = (
            origins.reshape(-1, 3).tolist(),
            directions.reshape(-1, 3).tolist(),
            np.broadcast_to(max_distance, shape).ravel().tolist(),
        )
        distance, triangle = np.full(len(rays[0]), math.inf), np.full(len(rays[0]), MISS)
        trees = (
            [self._opaque_tree] if through_glass else [self._opaque_tree, self._transparent_tree]
        )
        for tree, indices in zip(trees, self._indices, strict=False):
            if len(indices) and len(distance):
                _, _, index, hit_distance = zip(*map(tree.ray_cast, *rays), strict=True)
                hits = np.array([index, hit_distance], float)  # a miss is NaN, which compares false
                nearer = hits[1] < distance
                distance[nearer] = hits[1, nearer]
                triangle[nearer] = indices[hits[0, nearer].astype(int)]
        return distance.reshape(shape), triangle.reshape(shape)

    def has_line_of_sight(
        self, origins: Array, targets: Array, through_glass: bool = False
    ) -> Array:
        offsets = targets - origins
        max_distance = np.maximum(compute_lengths(offsets) - _TARGET_OFFSET, 0)
        return self.cast_rays(origins, offsets, max_distance, through_glass)[1] == MISS

    def hits_glass(self, origins: Array, direction: Array, max_distance: float) -> Array:
        """Return whether each ray hits a transparent surface, ignoring opaque ones."""
        hits = (
            self._transparent_tree.ray_cast(origin, direction, max_distance)
            for origin in origins.tolist()
        )
        return np.array([hit[0] is not None for hit in hits])

    def is_sphere_free(self, center: Sequence[float], radius: float) -> bool:
        """Return whether the sphere intersects no surface."""
        trees = (self._opaque_tree, self._transparent_tree)
        return all(tree.find_nearest(center, radius)[0] is None for tree in trees)


def _build_tree(triangles: Array) -> BVHTree:
    # Tuples from zip are several times faster to create than nested lists.
    vertices = list(zip(*triangles.reshape(-1, 3).T.tolist(), strict=True))
    faces = list(zip(*(range(first, len(vertices), 3) for first in range(3)), strict=True))
    return BVHTree.FromPolygons(vertices, faces, all_triangles=True)


def compute_directions(azimuth: Array, elevation: Array | float = 0.0) -> Array:
    """Return unit vectors. Angles are radians: azimuth from +X toward +Y, elevation up."""
    azimuth, elevation = np.broadcast_arrays(azimuth, elevation)
    horizontal = np.cos(elevation)
    return np.stack(
        [horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)], axis=-1
    )
