"""Represents a shot as a collection of objects: a mover that follows a path, and cameras."""

import dataclasses
import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Quaternion

from lightdata.errors import LumifarmError
from lightdata.records import Ambient, Camera, Pose, Shot
from lightdata.schema import from_json, to_json

from ..core.geometry import compute_arc_lengths
from ..fixtures.mover import load_mover
from ..fixtures.record import read_fixture
from . import viewport
from .owned_data import (
    ensure_linked_collection,
    is_owned,
    remove_collection,
    remove_objects,
    tag_new_data,
)
from .rooms import get_meters_per_unit, get_shots_collection

_ROLE_PROPERTY = "lumifarm_role"  # "mover", "path", or "model" for the parts of the mover
_MODEL_PROPERTY = "lumifarm_model"  # on each part: the fixture's hash and part count
_PATH_RADIUS = 0.012
_MIN_PATH_LENGTH = 0.001  # meters; Blender cannot follow a zero-length path


def list_shots(scene: Any) -> list[Any]:
    root = get_shots_collection(scene)
    return [child for child in root.children if child.lumifarm.record] if root else []


def get_active_shot(scene: Any) -> Any:
    root, index = get_shots_collection(scene), scene.lumifarm.active_shot
    if root and 0 <= index < len(root.children) and root.children[index].lumifarm.record:
        return root.children[index]
    return None


def get_stored_record(collection: Any) -> Shot:
    return _parse_record(collection.lumifarm.record, collection.name)


@lru_cache(maxsize=1024)  # the shot list reads every record on each redraw
def _parse_record(text: str, name: str) -> Shot:
    return dataclasses.replace(from_json(Shot, text.encode(), name), checksum="")


def update_stored_record(collection: Any, **changes: Any) -> None:
    collection.lumifarm.record = to_json(
        dataclasses.replace(get_stored_record(collection), **changes)
    ).decode()


def get_mover(collection: Any) -> Any:
    return next(iter(_find_objects_by_role(collection, "mover")), None)


def get_path_constraint(collection: Any) -> Any:
    """Return the mover's Follow Path constraint, or None."""
    constraints = getattr(get_mover(collection), "constraints", ())
    return next(
        (constraint for constraint in constraints if constraint.type == "FOLLOW_PATH"), None
    )


def list_cameras(collection: Any) -> list[Any]:
    cameras = (obj for obj in collection.all_objects if obj.type == "CAMERA")
    return sorted(cameras, key=lambda camera: camera.name)


def get_selected_camera(collection: Any) -> Any:
    cameras = list_cameras(collection)
    return cameras[collection.lumifarm.camera - 1] if cameras else None


def get_frame_range(collection: Any) -> range:
    """Return the frames from the mover's first keyframe to its last."""
    animation = getattr(get_mover(collection), "animation_data", None)
    first, last = animation.action.frame_range if animation and animation.action else (1, 1)
    return range(round(first), round(last) + 1)


def clamp_frame(collection: Any, frame: int) -> int:
    frames = get_frame_range(collection)
    return min(max(frame, frames[0]), frames[-1])


def add_shot(scene: Any, shot: Shot, mover_directory: Path) -> Any:
    """Create and activate a collection for `shot`. `mover_directory` is the prepared mover."""
    root = ensure_linked_collection(scene, "shots_collection", "Lumifarm Shots")
    root.hide_render = True  # keep shots out of the user's own renders
    name = next(
        name for number in count(1) if (name := f"Shot {number}") not in bpy.data.collections
    )
    with tag_new_data():
        collection = bpy.data.collections.new(name)
    root.children.link(collection)
    shot_settings = collection.lumifarm
    shot_settings.record, shot_settings.is_test = to_json(shot).decode(), shot.split == "test"
    shot_settings.rank = 1 + max(
        other.lumifarm.rank for other in bpy.data.collections if is_owned(other)
    )
    try:
        set_poses(scene, collection, shot.poses, shot.carried)
        set_model(scene, collection, shot.mover, mover_directory)
    except LumifarmError:
        remove_collection(collection, scene)
        raise
    set_cameras(scene, collection, shot.cameras)
    set_ambient(collection, shot.ambient)
    scene.lumifarm.active_shot = len(root.children) - 1
    return collection


def set_model(scene: Any, collection: Any, name: str, mover_directory: Path) -> None:
    """Replace the mover's model, keeping its animation."""
    old_parts, record = _find_objects_by_role(collection, "model"), read_fixture(mover_directory)
    with tag_new_data():
        if reusable := _find_reusable_parts(scene, record.sha256):
            parts = [part.copy() for part in reusable]  # the copies share meshes and textures
            for part in parts:
                collection.objects.link(part)
        else:
            model = load_mover(mover_directory, collection)
            parts, old_parts = [*model.meshes, *model.lights], [*old_parts, model.root]
    for part in parts:
        part.parent, part[_ROLE_PROPERTY] = get_mover(collection), "model"
        part[_MODEL_PROPERTY] = f"{record.sha256} {len(parts)}"
        part.hide_select = True  # moving a part would not move it in the render
    remove_objects(old_parts, collection, scene)
    update_stored_record(collection, mover=name, kind=record.kind, mount=record.mount)


def set_poses(scene: Any, collection: Any, poses: Sequence[Pose], carried: bool = False) -> None:
    """Replace the path, with one point and one keyframe per pose, starting at frame 1."""
    scale = get_meters_per_unit(scene)
    points = np.array([pose.location for pose in poses]) / scale
    distances = compute_arc_lengths(points)
    if distances[-1] < _MIN_PATH_LENGTH / scale:
        points = np.vstack([points, points[-1] + (_MIN_PATH_LENGTH / scale, 0, 0)])
    length = compute_arc_lengths(points)[-1]
    old_paths = _find_objects_by_role(collection, "path")
    with tag_new_data():
        mover = get_mover(collection) or _create_object(collection, "Mover", None, "mover")
        mover.animation_data_clear()
        mover.constraints.clear()
        mover.location, mover.rotation_mode, mover.lock_scale = (0, 0, 0), "QUATERNION", [True] * 3
        mover.scale, mover.empty_display_size = [1 / scale] * 3, 0.15
        remove_objects(old_paths, collection, scene)
        constraint = mover.constraints.new("FOLLOW_PATH")
        constraint.target = _create_path(collection, points, scale)
        constraint.use_fixed_location = True
        for frame, (pose, distance) in enumerate(zip(poses, distances, strict=True), 1):
            rotation = Quaternion(pose.rotation).normalized()
            rotation.make_compatible(mover.rotation_quaternion)
            constraint.offset_factor, mover.rotation_quaternion = distance / length, rotation
            constraint.keyframe_insert("offset_factor", frame=frame, group="Path")
            mover.keyframe_insert("rotation_quaternion", frame=frame, group="Rotation")
    mover.update_tag(refresh={"TIME"})  # otherwise the last pose stays until a frame change
    update_stored_record(collection, poses=tuple(poses), carried=carried)


def set_cameras(scene: Any, collection: Any, cameras: Sequence[Camera]) -> None:
    for parent in (collection, *collection.children_recursive):
        remove_objects([obj for obj in parent.objects if obj.type == "CAMERA"], parent, scene)
    scale, render = get_meters_per_unit(scene), scene.render
    with tag_new_data():
        for number, camera in enumerate(cameras, 1):
            camera_data = bpy.data.cameras.new("Lumifarm Camera")
            # The square image then fits inside the frame that the viewport draws.
            is_landscape = render.resolution_x >= render.resolution_y
            camera_data.sensor_fit = "VERTICAL" if is_landscape else "HORIZONTAL"
            camera_data.sensor_height = 36
            camera_data.angle, camera_data.lens_unit = math.radians(camera.fov), "FOV"
            camera_data.display_size, camera_data.clip_start = 0.06 / scale, 0.01 / scale
            camera_data.clip_end = 1000 / scale
            digit_count = max(2, len(str(len(cameras))))
            obj = _create_object(collection, f"Camera {number:0{digit_count}d}", camera_data)
            obj.location = np.array(camera.pose.location) / scale
            obj.rotation_euler = Quaternion(camera.pose.rotation).normalized().to_euler()
    update_stored_record(collection, cameras=tuple(cameras))


def set_ambient(collection: Any, ambient: Ambient) -> None:
    shot_settings = collection.lumifarm
    shot_settings.hdri, shot_settings.ratio = ambient.hdri or "", ambient.ratio
    shot_settings.rotation = math.radians(ambient.rotation)
    update_stored_record(collection, ambient=ambient)


def show_active_shot(scene: Any) -> None:
    active = get_active_shot(scene)
    for collection in list_shots(scene):
        if collection.hide_viewport != (collection != active):  # each change resyncs all layers
            collection.hide_viewport = collection != active
    if active:
        viewport.enter_camera_view(get_selected_camera(active))
    else:
        viewport.exit_camera_view()


def rescale_movers(scene: Any, shots: Sequence[Any]) -> None:
    """Keep each mover's size in meters constant when the room's scale changes."""
    for mover in filter(None, map(get_mover, shots)):
        mover.scale = [1 / get_meters_per_unit(scene)] * 3


def _find_reusable_parts(scene: Any, sha256: str) -> list[Any]:
    """Return the parts of a shot that has this model with all parts present and parented."""
    for collection in list_shots(scene):
        parts = _find_objects_by_role(collection, "model")
        is_complete = {part.get(_MODEL_PROPERTY) for part in parts} == {f"{sha256} {len(parts)}"}
        if is_complete and all(part.parent for part in parts):
            return parts
    return []


def _create_path(collection: Any, points: np.ndarray, scale: float) -> Any:
    curve = bpy.data.curves.new("Lumifarm Path", "CURVE")
    curve.dimensions, curve.use_path = "3D", True
    curve.bevel_depth, curve.bevel_resolution = _PATH_RADIUS / scale, 0
    curve.materials.append(bpy.data.materials.new("Lumifarm Path"))
    curve.materials[0].diffuse_color = viewport.PATH_COLOR
    spline = curve.splines.new("POLY")
    spline.points.add(len(points) - 1)
    center = points.mean(axis=0)
    for point, location in zip(spline.points, points - center, strict=True):
        point.co = (*location, 1)
    path = _create_object(collection, "Path", curve, "path")
    path.location, path.show_in_front = center, True
    return path


def _create_object(collection: Any, name: str, data: Any, role: str = "") -> Any:
    obj = bpy.data.objects.new(f"{collection.name} {name}", data)
    if role:
        obj[_ROLE_PROPERTY] = role
    collection.objects.link(obj)
    return obj


def _find_objects_by_role(collection: Any, role: str) -> list[Any]:
    return [obj for obj in collection.objects if is_owned(obj) and obj.get(_ROLE_PROPERTY) == role]
