"""Finds a room's interior: the positions where a person can stand, and the visible surfaces."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..core.geometry import (
    Array,
    compute_lengths,
    sample_point_per_triangle,
    select_weighted_indices,
)
from .rays import DOWN, MAX_RAY_DISTANCE, MISS, UP, RayCaster, compute_directions

EYE_OFFSET = np.array([0.0, 0.0, 1.5])
MIN_HEADROOM = 1.9
_KNEE_OFFSET = np.array([0.0, 0.0, 0.45])
_VIEWPOINT_SPACING = 0.5
_SEED_POINT_COUNT = 300
_MAX_VIEWPOINTS = 260
_MIN_RAYS_PER_VIEWPOINT = 64
_HORIZONTAL_DIRECTIONS = compute_directions(np.linspace(0, 2 * np.pi, 16, endpoint=False) + 0.1)
_OVERHEAD_DIRECTIONS = compute_directions(np.arange(5) * 2 * np.pi / 5, np.radians(62))


class Enclosure(NamedTuple):
    has_roof: bool
    wall_fraction: float  # of the horizontal directions

    def is_at_least(self, min_enclosure: "Enclosure") -> bool:
        return (
            self.has_roof >= min_enclosure.has_roof
            and self.wall_fraction >= min_enclosure.wall_fraction
        )


# The strictest level that a model meets defines its interior. This excludes the lawn around a
# house, and still accepts a film set with two walls and no ceiling.
_ENCLOSURE_LEVELS = (
    Enclosure(True, 0.68),
    Enclosure(False, 0.85),
    Enclosure(False, 0.6),
    Enclosure(False, 0.35),
)


class _Candidate(NamedTuple):
    position: Array
    enclosure: Enclosure


@dataclass(frozen=True, eq=False)
class SurfaceSamples:
    """Points on surfaces that face the inside of the room."""

    points: Array
    normals: Array  # toward the viewer, regardless of the triangle's winding order
    triangles: Array
    floor_heights: Array  # of the viewpoint that saw each point


@dataclass(frozen=True, eq=False)
class Interior:
    viewpoints: Array  # (n, 3) points on floors
    min_enclosure: Enclosure

    def contains(self, rays: RayCaster, position: Array) -> bool:
        """Return whether `position` is indoors. It may be less enclosed than a viewpoint."""
        lenient = self.min_enclosure._replace(wall_fraction=self.min_enclosure.wall_fraction - 0.13)
        return _measure_enclosure(rays, position)[0].is_at_least(lenient)


def find_interior(rays: RayCaster, rng: np.random.Generator) -> Interior:
    visited_cells: set[tuple[int, ...]] = set()
    candidates = _find_standing_positions(rays, _sample_points_near_walls(rays, rng), visited_cells)
    candidates = list(compress(candidates, _is_in_habitable_space(rays, candidates)))
    min_enclosure = _select_min_enclosure([enclosure for _, enclosure in candidates])
    viewpoints: list[Array] = []
    while accepted := [
        position for position, enclosure in candidates if enclosure.is_at_least(min_enclosure)
    ]:
        viewpoints += accepted
        steps = (
            compute_directions(rng.uniform(0, 7, (len(accepted), 1)) + np.arange(6) * np.pi / 3)
            * _VIEWPOINT_SPACING
            * 1.3
        )
        eyes = np.array(accepted)[:, None] + EYE_OFFSET
        reached = rng.permutation((eyes + steps)[rays.has_line_of_sight(eyes, eyes + 1.2 * steps)])
        candidates = _find_standing_positions(
            rays, reached, visited_cells, max_count=_MAX_VIEWPOINTS - len(viewpoints)
        )
    positions = np.array(viewpoints).reshape(-1, 3)
    return Interior(positions[_is_on_floor(positions)], min_enclosure)


def sample_visible_surfaces(
    rays: RayCaster, viewpoints: Array, targets: Array, rng: np.random.Generator
) -> SurfaceSamples:
    """Cast random rays from every viewpoint, and rays at each target from nearby ones."""
    size = (len(viewpoints), max(_MIN_RAYS_PER_VIEWPOINT, 6000 // len(viewpoints)))
    random_directions = compute_directions(
        rng.uniform(0, 2 * np.pi, size), np.arcsin(rng.uniform(-1, 1, size))
    )
    target_distances = compute_lengths(targets[:, None] - viewpoints)
    nearest = np.argsort(target_distances, axis=1, kind="stable")[:, 1:8:3]
    target_directions = targets[:, None] - viewpoints[nearest] - EYE_OFFSET
    positions = np.concatenate(
        [np.repeat(viewpoints, size[1], axis=0), viewpoints[nearest.ravel()]]
    )
    directions = np.concatenate(
        [random_directions.reshape(-1, 3), target_directions.reshape(-1, 3)]
    )
    directions /= compute_lengths(directions)[:, None]
    distance, triangles = rays.cast_rays(positions + EYE_OFFSET, directions, 7.0)
    hit = triangles != MISS
    positions, directions, triangles = positions[hit], directions[hit], triangles[hit]
    normals = rays.normals[triangles].astype(float)
    normals *= -np.sign((normals * directions).sum(axis=1, keepdims=True))
    return SurfaceSamples(
        positions + EYE_OFFSET + directions * distance[hit, None],
        normals,
        triangles,
        positions[:, 2],
    )


def count_planes(rays: RayCaster, triangles: Array) -> int:
    """Count the distinct planes of `triangles`, as a measure of visible detail."""
    triangles = triangles[triangles != MISS]
    normals = rays.normals[triangles]
    vertices = rays.geometry.triangles[triangles, 0]
    offsets = (normals * (vertices - vertices[:1])).sum(axis=1, keepdims=True)
    planes = np.abs(np.hstack([normals * 7.3, offsets * 31.7])).round().astype(int)
    return len(set(map(tuple, planes.tolist())))


def _sample_points_near_walls(rays: RayCaster, rng: np.random.Generator) -> Array:
    """Return points in free space near vertical surfaces, so a large lawn gets none."""
    weights = np.minimum(rays.areas, 4.0) * (np.abs(rays.normals[:, 2]) < 0.3)
    weights *= rays.areas < MAX_RAY_DISTANCE**2 / 8  # a backdrop or sky dome
    if not weights.any():
        return np.empty((0, 3))
    indices = select_weighted_indices(weights, _SEED_POINT_COUNT)
    outward = rays.normals[indices] * rng.choice([-1, 1], (len(indices), 1))
    starts = sample_point_per_triangle(rays.geometry.triangles[indices], rng) + 0.01 * outward
    free_distances = np.minimum(rays.cast_rays(starts, outward)[0], 6.0)
    offsets = free_distances * rng.uniform(0.15, 0.7, len(free_distances))
    return (starts + outward * offsets[:, None])[free_distances > 0.8]


def _find_standing_positions(
    rays: RayCaster,
    points: Array,
    visited_cells: set[tuple[int, ...]],
    max_count: int = _SEED_POINT_COUNT,
) -> list[_Candidate]:
    """Project `points` to the ground, and keep unvisited positions with space for a person."""
    ground_distances, ground_triangles = rays.cast_rays(points, DOWN)
    is_level = ground_triangles != MISS
    is_level[is_level] = np.abs(rays.normals[ground_triangles[is_level], 2]) > 0.9
    is_level[is_level] = ~rays.geometry.attributes["is_emissive"][ground_triangles[is_level]]
    candidates: list[_Candidate] = []
    for position in points[is_level] + np.outer(ground_distances[is_level], DOWN):
        cell = tuple(np.floor(position / _VIEWPOINT_SPACING + 0.37).astype(int).tolist())
        if cell in visited_cells or len(candidates) >= max_count:
            continue
        if not rays.is_sphere_free((position + EYE_OFFSET).tolist(), 0.25):
            continue
        if rays.cast_rays(position + np.multiply(UP, 0.05), UP, MIN_HEADROOM - 0.05)[1] != MISS:
            continue
        probe_distances = rays.cast_rays(
            position + _KNEE_OFFSET + 0.36 * _HORIZONTAL_DIRECTIONS[::4], DOWN, 0.6
        )[0]
        if (np.abs(probe_distances - _KNEE_OFFSET[2]) < 0.06).sum() < 3:  # a stair or an edge
            continue
        visited_cells.add(cell)
        enclosure, wall_distance = _measure_enclosure(rays, position)
        if wall_distance > 0.7:  # excludes wardrobes and chimneys
            candidates.append(_Candidate(position, enclosure))
    return candidates


def _measure_enclosure(rays: RayCaster, position: Array) -> tuple[Enclosure, float]:
    """Return the enclosure at `position` and the median distance to the walls."""
    distance = rays.cast_rays(
        position + EYE_OFFSET, np.vstack([_HORIZONTAL_DIRECTIONS, _OVERHEAD_DIRECTIONS])
    )[0]
    horizontal, overhead = np.split(distance, [len(_HORIZONTAL_DIRECTIONS)])
    # A window without glass still has a wall below it.
    gap_count = np.isinf(
        rays.cast_rays(position + _KNEE_OFFSET, _HORIZONTAL_DIRECTIONS[np.isinf(horizontal)])[0]
    ).sum()
    enclosure = Enclosure(
        bool(np.isfinite(overhead).sum() >= 4), float(1 - gap_count / len(_HORIZONTAL_DIRECTIONS))
    )
    return enclosure, float(np.sort(horizontal)[len(horizontal) // 2])


def _select_min_enclosure(enclosures: list[Enclosure]) -> Enclosure:
    counts = [
        sum(enclosure.is_at_least(min_enclosure) for enclosure in enclosures)
        for min_enclosure in _ENCLOSURE_LEVELS
    ]
    for min_enclosure, count, next_level_count in zip(
        _ENCLOSURE_LEVELS, counts, counts[1:], strict=False
    ):
        if count >= max(2, 0.15 * next_level_count):
            return min_enclosure
    return _ENCLOSURE_LEVELS[-1]


def _is_on_floor(positions: Array) -> Array:
    """Return False for tables, beds and stairs: levels that are small or slightly raised.

    A raised level counts as a floor if it is wide.
    """
    distances = compute_lengths(positions[:, None, :2] - positions[:, :2])
    height_differences = positions[:, None, 2] - positions[:, 2]
    same_level = np.abs(height_differences) < 0.06
    neighbor_counts = (same_level & (distances < 4.0)).sum(axis=1)
    raised = (
        (height_differences >= 0.06)
        & (height_differences < 1.4)
        & (distances < 2.5)
        & (neighbor_counts >= 3)
    ).any(axis=1)
    # A bed or a long table has fewer viewpoints than the upper part of a split-level room.
    widths = np.array(
        [_compute_min_width(positions[row, :2]) for row in same_level & (distances < 3.0)]
    )
    wide = (widths > 2.3) & (neighbor_counts >= 16)
    return (neighbor_counts >= min(3, neighbor_counts.max(initial=0))) & (~raised | wide)


def _compute_min_width(points: Array) -> float:
    return float(np.ptp(points @ _HORIZONTAL_DIRECTIONS[:8, :2].T, axis=0).min())


def _is_in_habitable_space(rays: RayCaster, candidates: list[_Candidate]) -> Array:
    """Return False for attics, cavities and solids, if the model has a habitable space.

    Those are sealed and empty. A habitable space is furnished or has an opening for light.
    """
    positions = np.array([candidate.position for candidate in candidates]).reshape(-1, 3)
    ray_indices = np.arange(36)
    azimuths = ray_indices * 2.39996 + np.arange(len(positions))[:, None]
    directions = compute_directions(azimuths, np.arcsin(np.linspace(-0.8, 0.5, len(ray_indices))))
    hits = rays.cast_rays(positions[:, None] + EYE_OFFSET, directions)[1]
    plane_counts = np.array([count_planes(rays, row) for row in hits])
    attributes = rays.geometry.attributes[hits]
    sees_light = (hits == MISS) | attributes["is_transparent"] | attributes["is_emissive"]
    has_light = sees_light.any(axis=1)
    connected = _compute_connectivity(rays, positions)
    mean_plane_counts = connected @ plane_counts / connected.sum(axis=1)
    indoors = np.array(
        [
            any(map(candidate.enclosure.is_at_least, _ENCLOSURE_LEVELS[:2]))
            for candidate in candidates
        ],
        bool,
    )
    front_face_fractions = ((rays.normals[hits] * directions).sum(axis=-1) < 0).mean(axis=1)
    has_front_faces = connected @ front_face_fractions > 0.05 * connected.sum(axis=1)
    is_spacious = connected @ indoors.astype(int) >= 3
    # Normals are often flipped, so they are used only if nothing else distinguishes the spaces.
    for habitable in (
        connected @ has_light | (mean_plane_counts >= 13),
        has_front_faces,
        mean_plane_counts > 6,
    ):
        if (habitable & is_spacious).any():
            return habitable & is_spacious
    return np.ones(len(positions), bool)


def _compute_connectivity(rays: RayCaster, positions: Array) -> Array:
    """Return an (n, n) mask of the positions that a chain of sight lines connects."""
    distances = compute_lengths(positions[:, None] - positions)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, 1:9]
    connected = np.eye(len(positions), dtype=np.float32)
    has_line_of_sight = rays.has_line_of_sight(
        positions[:, None] + EYE_OFFSET, positions[nearest] + EYE_OFFSET
    )
    np.put_along_axis(connected, nearest, has_line_of_sight, axis=1)
    for _ in range(len(positions).bit_length()):
        connected = np.sign(connected @ connected.T + connected + connected.T)
    return connected > 0
