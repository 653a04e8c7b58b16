"""The constraint that a new trajectory stays visible to existing cameras."""

from collections.abc import Sequence

import numpy as np

from lightdata.records import Camera, Pose

from ..core.geometry import Array, compute_cell_keys, compute_lengths, subsample_evenly
from .cameras import MAX_TESTED_POSES, THRESHOLD_LEVELS
from .room_analysis import RoomAnalysis
from .shape import MoverShape, transform_points
from .visibility import find_visible_points

_CELL_SIZE = 0.12


class CameraConstraint:
    """With no cameras, every position and trajectory satisfies the constraint."""

    def __init__(
        self, analysis: RoomAnalysis, shape: MoverShape, cameras: Sequence[Camera]
    ) -> None:
        self.analysis, self.shape, self.cameras = analysis, shape, cameras

    def find_visible_centers(self, centers: Array) -> Array:
        """Return whether all cameras see each mover center. One point per grid cell is tested."""
        if not self.cameras:
            return np.ones(len(centers), bool)
        keys = compute_cell_keys(centers, _CELL_SIZE)
        _, first_indices, cell_indices = np.unique(keys, return_index=True, return_inverse=True)
        visible = np.ones(len(first_indices), bool)
        for camera in self.cameras:
            visible[visible] = find_visible_points(
                self.analysis, centers[first_indices[visible]], camera, extent=0.85
            )
        return visible[cell_indices]

    def is_satisfied_by(self, poses: Sequence[Pose]) -> bool:
        """Return whether every camera sees enough of the mover at all poses, and is clear of it."""
        samples = subsample_evenly(transform_points(self.shape.samples, poses), MAX_TESTED_POSES)
        thresholds = THRESHOLD_LEVELS[-1]
        return all(
            compute_lengths(samples - camera.pose.location).min() > thresholds.near_distance
            and find_visible_points(self.analysis, samples, camera).mean(axis=1).min()
            >= thresholds.min_visible_fraction
            for camera in self.cameras
        )
