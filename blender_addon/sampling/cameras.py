"""Samples cameras like handheld photographs of the room, with the mover in every frame."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lightdata.records import Camera, Pose

from ..core.geometry import Array, compute_lengths, subsample_evenly
from .interior import EYE_OFFSET, count_planes
from .rays import DOWN, MISS, compute_directions
from .room_analysis import RoomAnalysis
from .shape import MoverShape, create_pose, transform_points
from .visibility import project_camera_points

_PROPOSAL_COUNT = 1500
_MAX_TESTS_PER_CAMERA = 14
MAX_TESTED_POSES = 32
_HEIGHT_RANGE = (1.05, 1.75)
_PITCH_RANGE = np.radians([-38, 28])
_MAX_HORIZONTAL_OFFSET = 0.55  # from a viewpoint
_YAW_BIN_SIZE = np.radians(24)
_MAX_MOVER_SIZE = 0.85
_VIEW_RAY_GRID = np.array(
    [(x, y, -1) for x in np.linspace(-0.9, 0.9, 7) for y in np.linspace(-0.9, 0.9, 7)]
)


class CameraThresholds(NamedTuple):
    """The limits that a camera must meet. Fractions are of the image or the mover's surface."""

    min_size: float  # of the mover's longer side, as a fraction of the image, in every frame
    min_framed_fraction: float
    min_visible_fraction: float  # in the worst frame
    min_motion: float
    min_clearance: float  # around the camera, in meters
    near_distance: float  # geometry within this many meters blocks the view
    max_miss_fraction: float  # rays that hit nothing, as through an open side or a missing ceiling
    min_lit_fraction: float  # visible points with a line of sight to the bulb
    min_spacing: float  # between cameras, in meters


# From strictest to most lenient.
THRESHOLD_LEVELS = (
    CameraThresholds(0.09, 0.95, 0.75, 0.14, 0.35, 0.9, 0.10, 0.35, 0.35),
    CameraThresholds(0.07, 0.85, 0.6, 0.09, 0.28, 0.7, 0.25, 0.25, 0.2),
    CameraThresholds(0.05, 0.7, 0.5, 0.05, 0.2, 0.5, 0.5, 0.12, 0.05),
)


@dataclass(frozen=True)
class CameraSelection:
    cameras: tuple[Camera, ...]
    rejection: str = ""  # why there are fewer cameras than requested
    discarded: dict[str, int] = field(default_factory=dict)


class _Candidate(NamedTuple):
    viewpoint: Array
    eye: Array
    yaw: float
    pitch: float
    fov: float
    axes: Array  # rows: right, up, back


class CameraSearch:
    def __init__(
        self,
        analysis: RoomAnalysis,
        shape: MoverShape,
        poses: Sequence[Pose],
        fov: tuple[float, float],
        rng: np.random.Generator,
    ) -> None:
        self.analysis, self.shape, self.fov, self._rng = analysis, shape, fov, rng
        self.discarded: Counter[str] = Counter()
        self._selected: list[_Candidate] = []
        poses = [
            poses[index] for index in subsample_evenly(np.arange(len(poses)), MAX_TESTED_POSES)
        ]
        self._samples = transform_points(shape.samples, poses)
        self._centers = self._samples.mean(axis=1)
        self._bulbs = transform_points(np.array([shape.bulb]), poses)[:, 0] if shape.bulb else None
        self._sphere_centers = transform_points(shape.bounding_spheres[0], poses).reshape(-1, 3)
        self._max_displacement = float(compute_lengths(self._centers - self._centers[0]).max())

    @property
    def cameras(self) -> tuple[Camera, ...]:
        return tuple(
            Camera(
                create_pose(candidate.eye, candidate.yaw - np.pi / 2, candidate.pitch + np.pi / 2),
                candidate.fov,
            )
            for candidate in self._selected
        )

    def add_cameras(self, count: int, thresholds: CameraThresholds) -> bool:
        """Add cameras that meet `thresholds` up to a total of `count`; return whether reached."""
        missing_count = count - len(self._selected)
        accepted: list[tuple[_Candidate, float]] = []
        candidates = (
            self._propose_candidates(thresholds, _PROPOSAL_COUNT * (count // 20 + 1))
            if missing_count
            else []
        )
        for candidate in candidates[: _MAX_TESTS_PER_CAMERA * max(missing_count, 6)]:
            reason, score = self._evaluate_candidate(candidate, thresholds)
            if reason:
                self.discarded[reason] += 1
                continue
            accepted.append((candidate, score))
            if len(accepted) >= 3 * missing_count + 2:
                break
        while accepted and len(self._selected) < count:
            scores = self._compute_diversity_scores(
                [candidate for candidate, _ in accepted], thresholds.min_spacing
            )
            scores *= [score for _, score in accepted]
            if not scores.any():
                break
            self._selected.append(accepted.pop(int(scores.argmax()))[0])
        return len(self._selected) >= count

    def get_rejection(self, count: int) -> str:
        if len(self._selected) >= count:
            return ""
        reason = max(self.discarded, key=self.discarded.__getitem__, default="")
        return f"found {len(self._selected)} of {count} cameras; most others failed on: " + (
            reason or "no place to stand frames the mover, large enough, in every frame"
        )

    def _compute_diversity_scores(
        self, candidates: Sequence[_Candidate], min_spacing: float
    ) -> Array:
        """Score each candidate by its distance and yaw difference from the selected cameras.

        The score is 0 within `min_spacing` of a selected camera.
        """
        new, old = (
            np.array([(*candidate.eye, candidate.yaw) for candidate in group]).reshape(-1, 4)
            for group in (candidates, self._selected)
        )
        offsets = new[:, None] - old
        distances = compute_lengths(offsets[..., :3]).min(axis=1, initial=1.5)
        yaw_offsets = (offsets[..., 3] + np.pi) % (2 * np.pi) - np.pi
        yaw_differences = np.abs(yaw_offsets).min(axis=1, initial=0.6)
        return distances * (0.2 + yaw_differences) * (distances >= min_spacing)

    def _propose_candidates(self, thresholds: CameraThresholds, count: int) -> list[_Candidate]:
        """Return random candidates that frame the mover. Only viewpoints are ray-tested here."""
        rng, size = self._rng, self.shape.size.max()
        path_center = (self._centers.min(axis=0) + self._centers.max(axis=0)) / 2
        viewpoints = self.analysis.interior.viewpoints
        max_distance = size / thresholds.min_size / 2 / np.tan(np.radians(self.fov[0]) / 2)
        viewpoints = viewpoints[
            compute_lengths(viewpoints + EYE_OFFSET - path_center)
            < min(max_distance, 9.0) + _MAX_HORIZONTAL_OFFSET
        ]
        has_line_of_sight = self.analysis.rays.has_line_of_sight(
            viewpoints[:, None] + EYE_OFFSET, subsample_evenly(self._centers, 3), through_glass=True
        )
        viewpoints = viewpoints[has_line_of_sight.any(axis=1)]
        if not len(viewpoints):
            return []
        viewpoints = viewpoints[rng.integers(len(viewpoints), size=count)]
        offsets = _MAX_HORIZONTAL_OFFSET * np.sqrt(rng.random((count, 1)))
        eyes = viewpoints + offsets * compute_directions(rng.uniform(0, 2 * np.pi, count))
        eyes[:, 2] += rng.triangular(_HEIGHT_RANGE[0], 1.5, _HEIGHT_RANGE[1], count)
        fovs = np.clip(rng.uniform(*self.fov, count).round(2), *self.fov)
        half_fovs = np.radians(fovs) / 2
        directions = path_center - eyes
        yaws = (
            np.arctan2(directions[:, 1], directions[:, 0])
            + rng.uniform(-0.65, 0.65, count) * half_fovs
        )
        # People hold a camera nearly level, and tilt it only as far as the subject requires.
        elevation = np.arcsin(directions[:, 2] / compute_lengths(directions))
        max_deviation = rng.uniform(0.1, 0.75, count) * half_fovs
        pitches = np.clip(
            rng.normal(-0.14, 0.09, count), elevation - max_deviation, elevation + max_deviation
        )
        pitches = np.clip(pitches, *_PITCH_RANGE)
        axes = np.stack(
            [
                compute_directions(yaws - np.pi / 2),
                compute_directions(yaws, pitches + np.pi / 2),
                -compute_directions(yaws, pitches),
            ],
            axis=1,
        )

        samples = subsample_evenly(self._samples, 5)
        local = (samples.reshape(-1, 3) - eyes[:, None]) @ axes.transpose(0, 2, 1)
        image, depth = project_camera_points(
            local.reshape(count, *samples.shape), np.tan(half_fovs)[:, None, None]
        )
        framed_fractions = (np.abs(image) < 0.96).all(axis=-1).mean(axis=-1).min(axis=-1)
        sizes = np.ptp(image, axis=2).max(axis=-1) / 2
        centers = image.mean(axis=2)
        motion = compute_lengths(centers - centers[:, :1]).max(axis=1) / 2
        # A short path, such as one drawn by the artist, cannot move far across the image.
        min_motion = min(thresholds.min_motion, 0.12 * self._max_displacement)
        is_valid = framed_fractions >= thresholds.min_framed_fraction
        is_valid &= depth.min(axis=(1, 2)) > thresholds.near_distance
        is_valid &= sizes.min(axis=1) >= thresholds.min_size
        is_valid &= sizes.max(axis=1) <= _MAX_MOVER_SIZE
        is_valid &= motion >= min_motion
        return [
            _Candidate(viewpoints[i], eyes[i], yaws[i], pitches[i], float(fovs[i]), axes[i])
            for i in _order_round_robin(np.flatnonzero(is_valid), yaws // _YAW_BIN_SIZE)
        ]

    def _evaluate_candidate(
        self, candidate: _Candidate, thresholds: CameraThresholds
    ) -> tuple[str, float]:
        """Return a rejection reason, or "" and a score for scene detail. Cheap tests run first."""
        rays, eye = self.analysis.rays, candidate.eye
        if not rays.is_sphere_free(eye.tolist(), thresholds.min_clearance):
            return "camera too near a surface", 0
        if (
            compute_lengths(self._sphere_centers - eye).min()
            < thresholds.min_clearance + self.shape.bounding_spheres[1].max()
        ):
            return "camera in the mover's way", 0
        if self.analysis.intersects_avoided_volume(eye):
            return "camera in a volume to avoid", 0
        if (
            not rays.has_line_of_sight(candidate.viewpoint + EYE_OFFSET, eye)
            or rays.cast_rays(eye, DOWN, 1.9)[1] == MISS
        ):
            return "camera outside the room", 0
        if not self._is_mover_visible(candidate, subsample_evenly(self._samples, 3), thresholds):
            return "mover hidden", 0

        half_width = np.tan(np.radians(candidate.fov) / 2)
        directions = _VIEW_RAY_GRID * (half_width, half_width, 1) @ candidate.axes
        directions /= compute_lengths(directions)[:, None]
        distance, triangles = rays.cast_rays(eye, directions)
        hit = triangles != MISS
        near_distance = thresholds.near_distance
        if (distance < near_distance).mean() > 0.05 or np.median(distance) < 1.5 * near_distance:
            return "view blocked by something near", 0
        if 1 - hit.mean() > thresholds.max_miss_fraction:
            return "view mostly out of the room", 0
        if self._bulbs is not None:
            hit_points = eye + (directions[hit] * distance[hit, None])[::2]
            lit = rays.has_line_of_sight(
                subsample_evenly(self._bulbs, 3)[:, None], hit_points, through_glass=True
            )
            if lit.mean(axis=1).min() < thresholds.min_lit_fraction:
                return "bulb lights too little of the view", 0
        if not self._is_mover_visible(candidate, self._samples, thresholds):
            return "mover hidden", 0
        if not self.analysis.interior.contains(rays, np.append(eye[:2], candidate.viewpoint[2])):
            return "camera outside the room", 0
        level_factor = 1 - max(candidate.pitch, 0)  # avoids pendants in front of a blank ceiling
        return "", float(np.sqrt(min(count_planes(rays, triangles), 24)) * level_factor)

    def _is_mover_visible(
        self, candidate: _Candidate, samples: Array, thresholds: CameraThresholds
    ) -> bool:
        image, _ = project_camera_points(
            (samples - candidate.eye) @ candidate.axes.T, np.tan(np.radians(candidate.fov) / 2)
        )
        visible = self.analysis.rays.has_line_of_sight(candidate.eye, samples, through_glass=True)
        visible &= (np.abs(image) < 1).all(axis=-1)
        return bool(visible.mean(axis=1).min() >= thresholds.min_visible_fraction)


def _order_round_robin(indices: Array, groups: Array) -> list[int]:
    """Order `indices` round-robin by group, so that rare directions are also tested."""
    group_counts: Counter[float] = Counter()
    ranks = {}
    for index in indices.tolist():
        group_counts[groups[index]] += 1
        ranks[index] = group_counts[groups[index]]
    return sorted(ranks, key=ranks.__getitem__)
