"""Samples a shot: a trajectory for the mover, and cameras that see it."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from lightdata.records import Camera, Pose, Shot

from ..core.plan import ShotPlan
from ..core.recipe import Recipe
from .cameras import THRESHOLD_LEVELS, CameraSearch, CameraSelection
from .room_analysis import RoomAnalysis
from .shape import MoverShape
from .trajectories import Trajectory, TrajectorySearch

_MAX_TRAJECTORIES = 8
_MAX_CARRIED_TRAJECTORIES = 3


def sample_shot(analysis: RoomAnalysis, shape: MoverShape, plan: ShotPlan, recipe: Recipe) -> Shot:
    """If sampling fails, the shot has a `rejection`, and no poses or too few cameras."""
    search = TrajectorySearch(analysis, shape, recipe.frames, plan.carried, plan.seed)
    rng = np.random.default_rng([plan.seed, 1])
    attempts: list[tuple[Trajectory, CameraSearch]] = []
    for attempt_count, trajectory in enumerate(islice(search, _MAX_TRAJECTORIES), start=1):
        camera_search = CameraSearch(analysis, shape, trajectory.poses, recipe.fov, rng)
        attempts.append((trajectory, camera_search))
        # Try another trajectory before relaxing the camera thresholds.
        levels = THRESHOLD_LEVELS[: 1 if attempt_count == 1 and not trajectory.carried else 2]
        if any(camera_search.add_cameras(recipe.cameras, thresholds) for thresholds in levels):
            break
        if attempt_count == _MAX_CARRIED_TRAJECTORIES:
            search.stop_carrying()
    attempts.sort(key=lambda attempt: -len(attempt[1].cameras))
    for _, camera_search in attempts:
        if camera_search.add_cameras(recipe.cameras, THRESHOLD_LEVELS[-1]):
            break

    shot = Shot(plan.room, plan.mover, plan.kind, plan.mount, plan.ambient, (), (), plan.split)
    discarded = sum((camera_search.discarded for _, camera_search in attempts), search.discarded)
    shot = dataclasses.replace(shot, seed=plan.seed, discarded=_sort_positive_counts(discarded))
    if not attempts:
        return dataclasses.replace(shot, rejection=search.get_rejection())
    trajectory, camera_search = max(attempts, key=lambda attempt: len(attempt[1].cameras))
    return dataclasses.replace(
        shot,
        poses=trajectory.poses,
        carried=trajectory.carried,
        cameras=camera_search.cameras,
        rejection=camera_search.get_rejection(recipe.cameras),
    )


def sample_trajectory(
    analysis: RoomAnalysis,
    shape: MoverShape,
    frame_count: int,
    seed: int,
    carried: bool = False,
    cameras: Sequence[Camera] = (),
) -> Trajectory:
    """Sample only a trajectory, which stays visible to all `cameras`."""
    search = TrajectorySearch(analysis, shape, frame_count, carried, seed, cameras)
    trajectory = next(iter(search), None) or Trajectory((), rejection=search.get_rejection())
    return dataclasses.replace(trajectory, discarded=_sort_positive_counts(search.discarded))


def sample_cameras(
    analysis: RoomAnalysis,
    shape: MoverShape,
    poses: Sequence[Pose],
    count: int,
    fov: tuple[float, float],
    seed: int,
) -> CameraSelection:
    """Sample cameras for any `poses`, including ones that the artist made."""
    if analysis.problem or not poses:
        return CameraSelection(
            (), analysis.problem or "there is no trajectory for cameras to watch"
        )
    search = CameraSearch(analysis, shape, poses, fov, np.random.default_rng([seed, 1]))
    any(search.add_cameras(count, thresholds) for thresholds in THRESHOLD_LEVELS)
    return CameraSelection(
        search.cameras, search.get_rejection(count), _sort_positive_counts(search.discarded)
    )


def _sort_positive_counts(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted((+counts).items()))
