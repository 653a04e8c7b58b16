"""Measures a room whose unit is unknown, by casting rays from points inside it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_PROXY_TRIANGLE_COUNT = 4000
_PROBE_COUNT = 128
_RAYS_PER_STEP = 4
_RAY_BATCH_SIZE = 64
_MAX_WALL_NORMAL_Z = 0.08  # with a higher limit, a sky dome's horizon would count as a wall
_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class FloorLevel:
    floor: float
    height: float  # to the ceiling, or to the top of the walls
    low: Array  # the minimum and maximum corner of the probe positions
    high: Array


class Faces:
    """The triangles with nonzero area, with their centers and unit normals."""

    def __init__(self, triangles: NDArray[np.floating]) -> None:
        edges = (triangles[:, 1:] - triangles[:, :1]).astype(np.float64)
        normals = np.cross(edges[:, 0], edges[:, 1])
        areas = np.linalg.norm(normals, axis=1) / 2
        is_valid = np.isfinite(areas) & (areas > 0)
        self.corners, self.areas = triangles[is_valid], areas[is_valid]
        self.normals = normals[is_valid] / (2 * self.areas[:, None])
        self.centers = self.corners.mean(axis=1, dtype=np.float64)


class _ProxyMesh:
    """A few thousand triangles that approximate the full mesh for ray casts.

    All large triangles are kept. Small ones are sampled by area, and enlarged to fill the gaps.
    """

    def __init__(self, faces: Faces, rng: np.random.Generator) -> None:
        ascending = np.sort(faces.areas)
        expected_counts = np.cumsum(ascending) / ascending + np.arange(len(ascending))[::-1]
        area_threshold = ascending[
            min(np.count_nonzero(expected_counts > _PROXY_TRIANGLE_COUNT), len(ascending) - 1)
        ]
        probability = np.minimum(faces.areas / area_threshold, 1)
        kept = rng.random(len(probability)) < probability
        centers, self.normals = faces.centers[kept, None], faces.normals[kept]
        growth = np.sqrt(2 / probability[kept] - 1)[:, None, None]
        corners = centers + (faces.corners[kept] - centers) * growth
        self.tops = faces.corners[kept, :, 2].max(axis=1)
        # Maps a point to its two barycentric coordinates and its height over each triangle.
        axes = np.stack([*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1), self.normals], axis=2)
        inverse = np.linalg.pinv(axes)
        self._linear = np.ascontiguousarray(inverse.transpose(1, 2, 0))
        self._offset = np.einsum("kij,kj->ik", inverse, corners[:, 0])[:, None]
        self._min_distance = 1e-3 * float(np.sqrt(area_threshold))

    def cast_rays(self, origins: Array, directions: Array) -> tuple[Array, NDArray[np.intp]]:
        """Return each ray's hit distance (NaN for a miss) and triangle index."""
        origins, directions = np.broadcast_arrays(origins, directions)
        shape = origins.shape[:-1]
        origins, directions = origins.reshape(-1, 3), directions.reshape(-1, 3)
        distances, hits = np.empty(len(origins)), np.empty(len(origins), np.intp)
        for first in range(0, len(origins), _RAY_BATCH_SIZE):
            batch = slice(first, first + _RAY_BATCH_SIZE)
            start = origins[batch] @ self._linear - self._offset
            step = directions[batch] @ self._linear
            with np.errstate(divide="ignore", invalid="ignore"):
                t = -start[2] / step[2]
                u, v = start[:2] + t * step[:2]
                t[~((t > self._min_distance) & (u >= 0) & (v >= 0) & (u + v <= 1))] = np.inf
            distances[batch], hits[batch] = t.min(axis=1), t.argmin(axis=1)
        return np.where(np.isinf(distances), np.nan, distances).reshape(shape), hits.reshape(shape)


def find_floor_level(faces: Faces) -> FloorLevel | None:
    """Return the main floor and the height above it, or None if no floor has walls around it."""
    if not len(faces.areas):
        return None
    rng = np.random.default_rng(0)
    proxy = _ProxyMesh(faces, rng)
    points = _sample_interior_points(faces, proxy, rng)
    floor_distances, floor_hits = proxy.cast_rays(points, -_UP)
    floors = points[:, 2] - floor_distances
    heights, widths, has_ceiling = _measure_spaces(points, floors, proxy)
    # A space far wider than it is high is a lawn, or the inside of a slab.
    valid = (heights > 0) & (widths < np.where(has_ceiling, 12, 8) * heights)
    valid &= np.abs(proxy.normals[floor_hits, 2]) > 0.9
    if valid.sum() < _PROBE_COUNT // 32:
        return None
    # Points in cupboards and hollow walls get a low weight. Weighting by rank limits the
    # influence of the few points that are outdoors.
    ranks = np.minimum(heights, widths)[valid].argsort().argsort() + 1
    votes = np.minimum(ranks, 0.75 * len(ranks)) ** 2 * np.where(has_ceiling[valid], 1, 0.3)
    points, floors, heights = points[valid], floors[valid], heights[valid]
    is_similar = np.abs(np.log(heights / heights[:, None])) < 0.03
    is_similar &= np.abs(floors - floors[:, None]) < 0.01 * heights
    inliers = is_similar[(is_similar @ votes).argmax()]
    floor, height = float(np.median(floors[inliers])), float(np.median(heights[inliers]))
    reached = points[np.abs(floors + heights - floor - height) < 0.1 * height]
    return FloorLevel(floor, height, reached.min(axis=0), reached.max(axis=0))


def _sample_interior_points(faces: Faces, proxy: _ProxyMesh, rng: np.random.Generator) -> Array:
    """Start at furniture and walls, and step three times toward the farthest visible surface."""
    # A weight between triangle count and area: high on furniture, low on a sky dome.
    detail = np.minimum(faces.areas, np.quantile(faces.areas, 0.75)) ** 0.3
    probabilities = detail / detail.sum()
    walls = faces.areas * (np.abs(faces.normals[:, 2]) < _MAX_WALL_NORMAL_Z)
    if walls.any():  # the detail may all be in a garden
        probabilities = 0.75 * probabilities + 0.25 * walls / walls.sum()
    points = faces.centers[rng.choice(len(probabilities), _PROBE_COUNT, p=probabilities)]
    for _ in range(3):
        directions = rng.normal(size=(_PROBE_COUNT, _RAYS_PER_STEP, 3))
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
        distances = np.nan_to_num(proxy.cast_rays(points[:, None], directions)[0])
        # Ignore rays that leave through a window and hit a distant backdrop.
        distances[distances > 4 * np.quantile(distances, 0.9)] = 0
        farthest = np.arange(_PROBE_COUNT), distances.argmax(axis=1)
        points = points + directions[farthest] * distances[farthest][:, None] / 2
    return points


def _measure_spaces(
    points: Array, floors: Array, proxy: _ProxyMesh
) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Return the height and width of the space around each point, and whether it has a ceiling.

    With no ceiling the height is that of the walls, and with no walls it is NaN.
    """
    angles = (np.arange(12) + 0.3) * np.pi / 6
    directions = np.stack([np.cos(angles), np.sin(angles), np.tile([0, 0.25, 0.7], 4)], axis=1)
    distances, hits = proxy.cast_rays(points[:, None], directions)
    walls = np.isfinite(distances) & (np.abs(proxy.normals[hits, 2]) < _MAX_WALL_NORMAL_Z)
    if walls.any():
        walls &= distances < 4 * np.quantile(distances[walls], 0.9)
    wall_tops = np.where(walls, proxy.tops[hits], -np.inf).max(axis=1)
    ceilings = points[:, 2] + proxy.cast_rays(points, _UP)[0]
    has_ceiling = ceilings - floors < 2 * (wall_tops - floors)  # excludes sky domes
    tops = np.where(walls.sum(axis=1) >= 2, np.where(has_ceiling, ceilings, wall_tops), np.nan)
    horizontal = distances[:, ::3]
    widths = 2 * np.nansum(horizontal, axis=1) / np.maximum(np.isfinite(horizontal).sum(axis=1), 1)
    return tops - floors, widths, has_ceiling


def is_rotated_sideways(triangles: NDArray[np.floating]) -> bool:
    """Return whether the room's up axis is -Y, as when a Z-up file was imported as Y-up.

    In that case its extent along Y is less than its measured height, and its furniture is
    concentrated at the +Y end.
    """
    faces = Faces(triangles)
    level = find_floor_level(faces)
    heights = -faces.centers[:, 1]
    if level is None or np.ptp(heights) >= level.height:
        return False
    mean_height = np.average(heights, weights=np.sqrt(faces.areas))
    return bool(mean_height - heights.min() < 0.45 * np.ptp(heights))
