"""Converts a polyline that the artist drew on a surface to the poses of a mover."""

import math

from lightdata.errors import LumifarmError
from lightdata.records import Mount, Pose

from ..core.geometry import Array, resample_polyline
from .shape import SUPPORT_NORMALS, compute_wall_yaw, create_pose

SURFACE_DESCRIPTIONS = {
    "floor": "a floor",
    "table": "a table top",
    "wall": "a wall",
    "ceiling": "a ceiling",
}


def can_mount_on(mount: Mount, normal: Array) -> bool:
    return bool(abs(normal[2] - SUPPORT_NORMALS[mount][2]) < (0.1 if mount == "wall" else 0.01))


def intersect_plane(origin: Array, direction: Array, point: Array, normal: Array) -> Array | None:
    """Return where a ray hits the plane through `point`, ignoring occluders, or None."""
    normal_component = direction @ normal
    if normal_component > -1e-3:
        return None
    return origin + direction * ((point - origin) @ normal / normal_component)


def create_path_poses(
    polyline: Array, normal: Array, mount: Mount, frame_count: int, reference_pose: Pose
) -> list[Pose]:
    """Return evenly spaced poses with the yaw of `reference_pose`.

    A wall-mounted mover faces along `normal` instead.
    """
    if not can_mount_on(mount, normal):
        raise LumifarmError(f"draw the path of a {mount} mount on {SURFACE_DESCRIPTIONS[mount]}")
    w, _, _, z = reference_pose.rotation
    yaw = compute_wall_yaw(normal) if mount == "wall" else 2 * math.atan2(z, w)
    return [create_pose(position, yaw) for position in resample_polyline(polyline, frame_count)]
