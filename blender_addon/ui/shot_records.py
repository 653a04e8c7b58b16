"""Reads a shot's objects, including the user's edits, back into a `Shot` record."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from lightdata.errors import LumifarmError
from lightdata.records import Ambient, Camera, Pose, Shot

from ..core.recipe import Recipe
from . import rooms
from .depsgraph import temporary_scene
from .limits import get_field_bounds
from .shot_objects import (
    get_frame_range,
    get_mover,
    get_path_constraint,
    get_stored_record,
    list_cameras,
    rescale_movers,
)

T = TypeVar("T")

MAX_FRAMES = int(get_field_bounds(Recipe, "frames").high)
_FOV_BOUNDS = get_field_bounds(Camera, "fov")
_EDIT_TOLERANCE = 5e-5  # meters, degrees or quaternion units: about the float32 rounding error


def read_shot(scene: Any, collection: Any) -> Shot:
    poses, cameras = read_poses(scene, collection), read_cameras(scene, collection)
    if not cameras:
        raise LumifarmError(f"{collection.name} has no camera; re-roll the cameras or add one")
    stored, shot_settings = get_stored_record(collection), collection.lumifarm
    rotation = round(math.degrees(shot_settings.rotation), 4)
    ratio = float(f"{shot_settings.ratio:.7g}")
    ambient = Ambient(shot_settings.hdri.strip() or None, rotation, ratio)
    if ambient.hdri == stored.ambient.hdri:
        ambient = _restore_unedited_values([ambient], [stored.ambient])[0]
    return dataclasses.replace(
        stored,
        room=rooms.get_room_name(scene),
        ambient=ambient,
        poses=_restore_unedited_values(poses, stored.poses),
        cameras=_restore_unedited_values(cameras, stored.cameras),
        split="test" if shot_settings.is_test else "train",
    )


def read_poses(scene: Any, collection: Any) -> list[Pose]:
    mover = get_mover(collection)
    constraint = get_path_constraint(collection)
    frames = get_frame_range(collection)
    if mover is None or (constraint and not (constraint.target and constraint.target.data.splines)):
        raise LumifarmError(f"{collection.name} has no mover or no path; re-roll the path")
    if len(frames) > MAX_FRAMES:
        raise LumifarmError(
            f"the keyframes of {mover.name} span {len(frames)} frames; the limit is {MAX_FRAMES}"
        )
    rescale_movers(scene, [collection])
    scale = rooms.get_meters_per_unit(scene)
    return [
        _matrix_to_pose(matrix, scale)
        for (matrix,) in _evaluate_frames([mover], frames, _read_matrix)
    ]


def read_cameras(scene: Any, collection: Any) -> list[Camera]:
    cameras = list_cameras(collection)
    states_by_frame = _evaluate_frames(
        cameras, get_frame_range(collection)[:MAX_FRAMES], _read_camera_state
    )
    for camera, *states in zip(cameras, *states_by_frame, strict=True):
        if len(set(states)) > 1:
            raise LumifarmError(f"{camera.name} is animated, but a view's camera must be static")
    scale = rooms.get_meters_per_unit(scene)
    return [Camera(_matrix_to_pose(matrix, scale), fov) for matrix, fov in states_by_frame[0]]


def _evaluate_frames(
    objects: list[Any], frames: range, read_value: Callable[[Any], T]
) -> list[list[T]]:
    values = []
    with temporary_scene(objects) as scene:
        for frame in frames:
            scene.frame_set(frame)
            depsgraph = scene.view_layers[0].depsgraph
            values.append([read_value(obj.evaluated_get(depsgraph)) for obj in objects])
    return values


def _read_matrix(evaluated: Any) -> Any:
    return evaluated.matrix_world.copy().freeze()


def _matrix_to_pose(matrix: Any, scale: float) -> Pose:
    location, rotation, _ = matrix.decompose()
    x, y, z = (round(length * scale, 5) for length in location)
    w, i, j, k = (round(component, 7) for component in rotation)
    return Pose((x, y, z), (w, i, j, k))


def _read_camera_state(evaluated: Any) -> tuple[Any, float]:
    """Return a camera's world matrix and its field of view in degrees."""
    camera_data = evaluated.data
    fov = round(math.degrees(camera_data.angle), 4)
    if camera_data.type != "PERSP" or camera_data.shift_x or camera_data.shift_y:
        raise LumifarmError(f"{evaluated.name} must be a perspective camera with no shift")
    if not _FOV_BOUNDS.low <= fov <= _FOV_BOUNDS.high:
        raise LumifarmError(
            f"{evaluated.name} has a field of view of {fov:g} degrees; "
            f"it must be from {_FOV_BOUNDS.low} to {_FOV_BOUNDS.high}"
        )
    return _read_matrix(evaluated), fov


def _restore_unedited_values(current: Sequence[T], stored: Sequence[T]) -> tuple[T, ...]:
    """Replace unedited values with the exact stored ones, so that they render the same pixels."""
    merged = [
        old if _is_unedited(new, old) else new for new, old in zip(current, stored, strict=False)
    ]
    return (*merged, *current[len(merged) :])


def _is_unedited(current: Any, stored: Any) -> bool:
    actual, expected = _to_comparison_vector(current), _to_comparison_vector(stored)
    return np.allclose(actual, expected, rtol=1e-6, atol=_EDIT_TOLERANCE)


def _to_comparison_vector(value: Any) -> list[float]:
    if isinstance(value, Ambient):
        return [value.rotation / 10, value.ratio]
    if isinstance(value, Camera):
        return [*_to_comparison_vector(value.pose), value.fov / 10]
    # The outer product is the same for a quaternion and its negative.
    return [*value.location, *np.outer(value.rotation, value.rotation).ravel()]
