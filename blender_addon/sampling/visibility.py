"""Projection and visibility of the mover in a camera's image."""

import numpy as np

from lightdata.records import Box, Camera, Pose

from ..core.geometry import Array, compute_cell_keys, subsample_evenly
from .room_analysis import RoomAnalysis
from .shape import MoverShape, compute_rotation_matrix, transform_points

_MIN_DEPTH = 1e-3
_MAX_SILHOUETTE_RAYS = 300


def find_visible_points(
    analysis: RoomAnalysis, points: Array, camera: Camera, extent: float = 1.0
) -> Array:
    """Return whether each point is unoccluded, with image coordinates within +/-`extent`."""
    image, depth = project_world_points(points, camera)
    framed = (depth > 0) & (np.abs(image) < extent).all(axis=-1)
    eye = np.array(camera.pose.location)
    framed[framed] = analysis.rays.has_line_of_sight(eye, points[framed], through_glass=True)
    return framed


def compute_visible_fraction(
    analysis: RoomAnalysis, shape: MoverShape, pose: Pose, camera: Camera
) -> float:
    """Return the fraction of the silhouette in frame and unoccluded. Glass is ignored."""
    points = transform_points(shape.points, [pose])[0]
    image, depth = project_world_points(points, camera)
    if (depth <= _MIN_DEPTH).all():
        return 0.0
    # Each small cell of the image is represented by its nearest point.
    order = np.argsort(depth, kind="stable")
    order = order[depth[order] > _MIN_DEPTH]
    cell_size = shape.spacing / np.median(depth[order]) / _compute_half_width(camera)
    keys = compute_cell_keys(np.pad(image[order], ((0, 0), (0, 1))), cell_size)
    silhouette = order[np.unique(keys, return_index=True)[1]]
    silhouette = subsample_evenly(silhouette, _MAX_SILHOUETTE_RAYS)
    framed = silhouette[(np.abs(image[silhouette]) <= 1).all(axis=1)]
    visible = analysis.rays.has_line_of_sight(
        np.array(camera.pose.location), points[framed], through_glass=True
    )
    return float(visible.sum() / len(silhouette) * len(order) / len(points))


def project_box(shape: MoverShape, pose: Pose, camera: Camera, resolution: int) -> Box | None:
    """Return the bounding box of the whole mover, including occluded parts.

    The box is clipped to the image, and is None if the mover is out of frame.
    """
    image, depth = project_world_points(
        transform_points(np.vstack([shape.vertices, shape.points]), [pose])[0], camera
    )
    if (depth <= _MIN_DEPTH).all():
        return None
    pixels = (image[depth > _MIN_DEPTH] * (1, -1) + 1) / 2 * resolution
    x0, y0 = np.clip(np.floor(pixels.min(axis=0)), 0, resolution).astype(int).tolist()
    x1, y1 = np.clip(np.ceil(pixels.max(axis=0)), 0, resolution).astype(int).tolist()
    return (x0, y0, x1, y1) if x0 < x1 and y0 < y1 else None


def project_camera_points(local: Array, half_width: Array | float) -> tuple[Array, Array]:
    """Return image coordinates (-1 to 1, Y up) and depths of camera-space points."""
    depth = -local[..., 2]
    return local[..., :2] / (np.maximum(depth, _MIN_DEPTH) * half_width)[..., None], depth


def project_world_points(points: Array, camera: Camera) -> tuple[Array, Array]:
    local = (points - camera.pose.location) @ compute_rotation_matrix(camera.pose.rotation)
    return project_camera_points(local, _compute_half_width(camera))


def _compute_half_width(camera: Camera) -> float:
    return float(np.tan(np.radians(camera.fov) / 2))
