"""Searches a room for trajectories, relaxing the requirements as attempts fail."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from lightdata.records import Camera, Pose

from ..core.geometry import compute_lengths, subsample_evenly
from .camera_constraint import CameraConstraint
from .paths import MAX_CARRY_DISTANCE, Path, sample_carry_path, sample_slide_path
from .placement import MIN_PENDANT_HEIGHT, Placement, compute_placement, compute_required_depth
from .room_analysis import RoomAnalysis
from .shape import MoverShape, create_pose, rotate_about_z
from .supports import Patch

_MAX_SLIDE_ATTEMPTS = 48
_MAX_CARRY_ATTEMPTS = 10
# Start-to-end distance in meters: the minimum, then the target range.
_TRAVEL_DISTANCES = {
    "floor": (0.35, 1.1, 2.4),
    "table": (0.15, 0.5, 1.3),
    "wall": (0.25, 0.8, 1.9),
    "ceiling": (0.35, 1.1, 2.2),
}
_SUPPORT_NAMES = {
    "floor": "level floor",
    "table": "table, desk, counter or shelf",
    "wall": "bare wall",
    "ceiling": "level ceiling",
}
_NO_FIT = "no free space on the support"
_TOO_SHORT = "path too short"
_NOT_VISIBLE = "out of view of a camera"
_OUTDOORS = "path leaves the room"


@dataclass(frozen=True)
class Trajectory:
    poses: tuple[Pose, ...]
    carried: bool = False
    rejection: str = ""  # why there are no poses
    discarded: dict[str, int] = field(default_factory=dict)


class TrajectorySearch:
    """Iterates over valid trajectories. If there are none, `get_rejection` gives the reason."""

    def __init__(
        self,
        analysis: RoomAnalysis,
        shape: MoverShape,
        frame_count: int,
        carried: bool,
        seed: int,
        cameras: Sequence[Camera] = (),
    ) -> None:
        self._camera_constraint = CameraConstraint(analysis, shape, cameras)
        self.analysis, self.shape, self.frame_count = analysis, shape, frame_count
        self.discarded: Counter[str] = Counter()
        self._is_portable = frame_count >= 3 and shape.mount in ("floor", "table")
        self._carried = carried and self._is_portable
        self._rng = np.random.default_rng([seed, 0])
        self._is_usable = not analysis.problem and len(shape.triangles) > 0
        self._all_patches = analysis.get_patches(shape.mount) if self._is_usable else []
        self._weights = {
            patch: _compute_patch_weight(analysis, patch)
            for patch in self._all_patches
            if self._has_headroom(patch)
        }
        self._has_patch_with_headroom = bool(self._weights)

    def __iter__(self) -> Iterator[Trajectory]:
        for path, carried in self._iter_paths():
            poses = tuple(map(create_pose, path.anchors, path.yaws)) if path else ()
            if poses and self._camera_constraint.is_satisfied_by(poses):
                yield Trajectory(poses, carried)
            elif poses:
                self.discarded[_NOT_VISIBLE] += 1

    def stop_carrying(self) -> None:
        self._carried = False

    def get_rejection(self) -> str:
        if not self._is_usable:
            return self.analysis.problem or "the mover has no surfaces"
        support = _SUPPORT_NAMES[self.shape.mount]
        if any(patch.is_marked_for_use for patch in self._all_patches):
            support += " marked for use"
        elif self.analysis.has_avoid_marks:
            support += " outside the marks to avoid"
        if self._all_patches and not self._has_patch_with_headroom:
            return (
                f"the mover hangs {self.shape.protrusion:.2f} m, and no {support} is high enough "
                f"to leave {MIN_PENDANT_HEIGHT} m beneath it"
            )
        if not self._weights:
            return f"the room has no {support}"
        if self.discarded[_NOT_VISIBLE]:
            return f"no path on a {support} stays in view of every camera"
        mover = "the mover ({:.2f} x {:.2f} x {:.2f} m)".format(*self.shape.size)
        if not self.discarded[_TOO_SHORT]:
            return f"no {support} has free space for {mover}"
        min_distance = _TRAVEL_DISTANCES[self.shape.mount][0]
        return f"no {support} leaves {mover} room to move {min_distance} m"

    def _iter_paths(self) -> Iterator[tuple[Path | None, bool]]:
        for _ in range(_MAX_CARRY_ATTEMPTS):
            if self._carried:
                yield self._sample_carry(same_support=self.shape.mount == "floor"), True
        for attempt in range(_MAX_SLIDE_ATTEMPTS):
            yield self._sample_slide(attempt), False
            # On tables too crowded to slide on, carrying is better than a very short slide.
            if self._is_portable and attempt >= _MAX_SLIDE_ATTEMPTS // 2:
                yield self._sample_carry(same_support=True), True

    def _has_headroom(self, patch: Patch) -> bool:
        clearance = patch.points[0, 2] - patch.floor_height - self.shape.protrusion
        return patch.mount != "ceiling" or bool(clearance >= MIN_PENDANT_HEIGHT)

    def _sample_slide(self, attempt: int) -> Path | None:
        min_distance, low, high = _TRAVEL_DISTANCES[self.shape.mount]
        placement = self._sample_placement(
            allow_rotation=attempt % 4 != 3 and attempt < _MAX_SLIDE_ATTEMPTS // 2
        )
        if placement is None:
            return None
        target_length = self._rng.uniform(low, high)
        path = sample_slide_path(
            self.analysis, self.shape, placement, self.frame_count, target_length, self._rng
        )
        min_length = np.interp(attempt, [3, _MAX_SLIDE_ATTEMPTS * 0.6], [0.8 * low, min_distance])
        if path is None or (self.frame_count > 1 and path.length < min_length):
            self.discarded[_TOO_SHORT] += 1
            return None
        return path if self._is_indoors(path, placement) else None

    def _sample_carry(self, same_support: bool) -> Path | None:
        source = self._sample_placement(allow_rotation=False)
        if source is None:
            return None
        target = self._sample_placement(
            allow_rotation=False, source=source, exclude_source=not same_support
        )
        path = target and sample_carry_path(
            self.analysis, self.shape, source, target, self.frame_count, self._rng
        )
        if not path:
            self.discarded["no clear way to a second support"] += 1
            return None
        return path if self._is_indoors(path, source) else None

    def _sample_placement(
        self, allow_rotation: bool, source: Placement | None = None, exclude_source: bool = False
    ) -> Placement | None:
        """Compute a placement on a random support.

        With a `source`, the support is within carrying distance of it. With `exclude_source`, it is
        not the support of `source`.
        """
        patches, yaw = list(self._weights), None
        if source:
            start = source.support.grid.frame.to_world(source.sample_positions(1, self._rng))[0]
            patches = [
                p for p in patches if compute_lengths(p.points - start).min() < MAX_CARRY_DISTANCE
            ]
            yaw = source.yaws[0] + self._rng.uniform(-0.9, 0.9)
        while patches:
            patch = patches.pop(self._sample_index([self._weights[patch] for patch in patches]))
            supports = self.analysis.get_supports(patch, compute_required_depth(self.shape))
            if not supports:
                del self._weights[patch]
            if exclude_source:
                supports = [support for support in supports if not support.contains(start)]
            if not supports:
                continue
            sizes = [support.cells.sum() + 1 for support in supports]
            support = supports[self._sample_index(sizes)]
            placement = compute_placement(support, self.shape, allow_rotation, self._rng, yaw)
            reason = _NOT_VISIBLE if placement.free.any() else _NO_FIT
            placement = self._restrict_to_visible_cells(placement)
            if placement.free.any():
                return placement
            self._weights[patch] *= 0.5
            self.discarded[reason] += 1
            break
        return None

    def _restrict_to_visible_cells(self, placement: Placement) -> Placement:
        free = placement.free.copy()
        anchors = placement.support.grid.frame.compute_cell_centers()[free]
        offset = rotate_about_z(self.shape.center[None], np.array(placement.yaws)).mean(axis=0)
        free[placement.free] = self._camera_constraint.find_visible_centers(anchors + offset)
        return dataclasses.replace(placement, free=free)

    def _sample_index(self, weights: list[float]) -> int:
        return int(self._rng.choice(len(weights), p=np.divide(weights, sum(weights))))

    def _is_indoors(self, path: Path, placement: Placement) -> bool:
        """A floor or a wall may continue outdoors, through a door or an open side."""
        patch = placement.support.patch
        frame_indices = [0, len(path.anchors) // 2, -1]
        positions = (
            path.anchors[frame_indices]
            + rotate_about_z(self.shape.center[None], path.yaws[frame_indices])[:, 0]
        )
        positions += 0.2 * patch.normal
        positions[:, 2] = patch.floor_height
        indoors = all(
            self.analysis.interior.contains(self.analysis.rays, position) for position in positions
        )
        self.discarded[_OUTDOORS] += not indoors
        return indoors


def _compute_patch_weight(analysis: RoomAnalysis, patch: Patch) -> float:
    """Favor large surfaces near furniture, and penalize ceilings too high to photograph."""
    size = len(patch.points) ** (0.7 if patch.mount == "table" else 1)
    excess_height = max(patch.points[0, 2] - patch.floor_height - 3.5, 0)
    interest = analysis.compute_interest_weights(subsample_evenly(patch.points, 20)).mean()
    return float(size * interest / (1 + excess_height) ** 2)
