"""The two kinds of path: sliding along one support, and being carried to another."""

from typing import NamedTuple

import numpy as np

from ..core.geometry import Array, compute_lengths, resample_polyline
from .placement import Placement, snap_to_support
from .rays import UP
from .room_analysis import RoomAnalysis
from .shape import MoverShape, rotate_about_z

_CURVE_COUNT = 400
_MAX_CARRY_CANDIDATES = 6
_POINTS_PER_CURVE = 128
_CARRY_STEP = 0.04
MAX_CARRY_DISTANCE = 3.2


class Path(NamedTuple):
    anchors: Array  # one per frame
    yaws: Array
    length: float


def sample_slide_path(
    analysis: RoomAnalysis,
    shape: MoverShape,
    placement: Placement,
    frame_count: int,
    target_length: float,
    rng: np.random.Generator,
) -> Path | None:
    """Return a smooth curve through free cells, as near `target_length` as space allows."""
    starts, ends = (
        placement.sample_positions(12 * _CURVE_COUNT, rng),
        placement.sample_positions(12 * _CURVE_COUNT, rng),
    )
    distances = compute_lengths(ends - starts)
    # Pairs of every length, for narrow supports where no long curve fits.
    order = np.argsort(distances, kind="stable")
    max_distance = min(target_length, distances.max())
    target_distances = max_distance * np.sqrt(rng.uniform(0.02, 1, _CURVE_COUNT))
    selected = order[np.searchsorted(distances[order], target_distances)]
    starts, ends = starts[selected], ends[selected]
    chord = ends - starts
    bends = rng.uniform(-0.45, 0.45, (2, _CURVE_COUNT, 1)) * rng.uniform(0.2, 1, (_CURVE_COUNT, 1))
    perpendicular = chord[:, ::-1] * (-1, 1)
    handles = (
        starts + chord / 3 + bends[0] * perpendicular,
        ends - chord / 3 + bends[1] * perpendicular,
    )
    curves = _evaluate_bezier(starts, *handles, ends)
    scores = compute_lengths(chord) * (1 + 0.4 * np.abs(bends).max(axis=0)[:, 0])
    midpoints = placement.support.grid.frame.to_world(curves[:, _POINTS_PER_CURVE // 2])
    interest = analysis.compute_interest_weights(midpoints)
    scores *= interest**0.7 * rng.uniform(0.75, 1, _CURVE_COUNT)
    free_indices = np.flatnonzero(placement.is_free(curves).all(axis=1))
    yaws = np.linspace(*placement.yaws, frame_count)
    for index in free_indices[np.argsort(-scores[free_indices], kind="stable")][:40]:
        positions = resample_polyline(curves[index], frame_count)
        # Keyframes are joined by straight lines, which cut the curve's corners.
        if not placement.is_free(resample_polyline(positions, 2 * _POINTS_PER_CURVE)).all():
            continue
        anchors = snap_to_support(analysis.rays, placement.support, shape, positions, yaws)
        if anchors is not None:
            return Path(anchors, yaws, float(compute_lengths(chord[index])))
    return None


def sample_carry_path(
    analysis: RoomAnalysis,
    shape: MoverShape,
    source: Placement,
    target: Placement,
    frame_count: int,
    rng: np.random.Generator,
) -> Path | None:
    """Return an arc that lifts the mover off `source` and lowers it onto `target`."""
    positions = source.sample_positions(200, rng), target.sample_positions(200, rng)
    grids = source.support.grid, target.support.grid
    starts, ends = (grid.frame.to_world(p) for grid, p in zip(grids, positions, strict=True))
    distances = compute_lengths(ends - starts)
    in_range = (distances > 0.4) & (distances < MAX_CARRY_DISTANCE)
    # Pairs that cannot be joined by sliding come first: over an obstacle, or to another level.
    line_points = starts[:, None] + np.linspace(0, 1, 32)[:, None] * (ends - starts)[:, None]
    slidable = source.is_free(grids[0].frame.to_local(line_points)).all(axis=1)
    pair_indices = [
        np.flatnonzero(in_range & kind)[:_MAX_CARRY_CANDIDATES]
        for kind in (~slidable, slidable & (distances > 1))
    ]
    yaws = np.linspace(source.yaws[0], target.yaws[0], frame_count)
    for index in np.concatenate(pair_indices):
        start = snap_to_support(
            analysis.rays, source.support, shape, positions[0][[index]], yaws[:1]
        )
        end = snap_to_support(
            analysis.rays, target.support, shape, positions[1][[index]], yaws[-1:]
        )
        if start is None or end is None:
            continue
        top = max(start[0, 2], end[0, 2]) + rng.uniform(0.25, 0.7)
        lifted = [point + np.multiply(UP, top - point[0, 2]) for point in (start, end)]
        curve = _evaluate_bezier(start, *lifted, end)[0]
        anchors = resample_polyline(curve, frame_count)
        if all(_is_collision_free(analysis, shape, line, yaws) for line in (anchors, curve)):
            return Path(anchors, yaws, float(distances[index]))
    return None


def _is_collision_free(analysis: RoomAnalysis, shape: MoverShape, line: Array, yaws: Array) -> bool:
    step_count = int(compute_lengths(np.diff(line, axis=0)).sum() / _CARRY_STEP) + 2
    anchors = resample_polyline(line, step_count)
    centers, radii = shape.bounding_spheres
    radii = radii + _CARRY_STEP / 2
    centers = anchors[:, None] + rotate_about_z(centers, np.linspace(yaws[0], yaws[-1], step_count))
    if analysis.intersects_avoided_volume(
        centers[:, :, None] + radii[:, None, None] * np.vstack([np.eye(3), -np.eye(3)])
    ):
        return False
    # Just above a support, raise the bounding spheres so that they do not intersect it.
    for end in (line[0], line[-1]):
        near_support = (anchors[:, 2] >= end[2] - 1e-6) & (compute_lengths(anchors - end) < 0.35)
        centers[near_support, :, 2] = np.maximum(
            centers[near_support, :, 2], end[2] + radii + 0.002
        )
    # Test coarse to fine, so that an obstacle anywhere is found early.
    order = np.argsort(np.arange(step_count) % 8 != 4, kind="stable")
    return all(
        all(map(analysis.rays.is_sphere_free, sphere_centers, radii.tolist()))
        for sphere_centers in centers[order].tolist()
    )


def _evaluate_bezier(*controls: Array) -> Array:
    """Evaluate cubic curves: four arrays of (curves, axes) give (curves, points, axes)."""
    t = np.linspace(0, 1, _POINTS_PER_CURVE)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.einsum("tk,kna->nta", weights, np.array(controls))
