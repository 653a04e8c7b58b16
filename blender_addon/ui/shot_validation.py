"""Detects collisions and occlusion in a shot that the user has edited. Does not use bpy."""

from collections.abc import Sequence

import numpy as np

from lightdata.records import Camera, Pose, Shot

from ..core.geometry import subsample_evenly
from ..render.frame_validation import MIN_VISIBLE_FRACTION
from ..sampling.room_analysis import RoomAnalysis
from ..sampling.shape import SUPPORT_NORMALS, MoverShape, transform_points
from ..sampling.visibility import compute_visible_fraction, find_visible_points

_MIN_SUPPORT_DISTANCE = 0.04  # meters; closer points are expected to touch the support
_MAX_PROBE_COUNT = 400
# If a smaller fraction of the mover's sparse samples is visible, its full silhouette is measured.
_COARSE_VISIBILITY_THRESHOLD = 0.6


def find_colliding_poses(
    room_analysis: RoomAnalysis, shape: MoverShape, poses: Sequence[Pose]
) -> list[int]:
    """Return the indices of the poses at which the mover intersects the room."""
    is_off_support = np.abs(shape.points @ SUPPORT_NORMALS[shape.mount]) > _MIN_SUPPORT_DISTANCE
    probes = transform_points(
        subsample_evenly(shape.points[is_off_support], _MAX_PROBE_COUNT), poses
    ).tolist()
    return [
        index
        for index, points in enumerate(probes)
        if not all(room_analysis.rays.is_sphere_free(point, 0.01) for point in points)
    ]


def find_occluded_cameras(room_analysis: RoomAnalysis, shape: MoverShape, shot: Shot) -> list[int]:
    """Return the indices of the cameras with a frame that is below `MIN_VISIBLE_FRACTION`."""
    samples = transform_points(shape.samples, shot.poses)

    def is_occluded(camera: Camera) -> bool:
        fractions = find_visible_points(room_analysis, samples, camera).mean(axis=1)
        uncertain_poses = (
            shot.poses[index] for index in np.flatnonzero(fractions < _COARSE_VISIBILITY_THRESHOLD)
        )
        return any(
            compute_visible_fraction(room_analysis, shape, pose, camera) < MIN_VISIBLE_FRACTION
            for pose in uncertain_poses
        )

    return [index for index, camera in enumerate(shot.cameras) if is_occluded(camera)]
