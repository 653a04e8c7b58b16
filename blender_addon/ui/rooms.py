"""The scenes that represent rooms: the user's own, and one for each opened library room."""

import dataclasses
from pathlib import Path
from typing import Any

import bpy

from lightdata.errors import LumifarmError
from lightdata.records import Credit

from ..assets.credit_parser import read_credit
from ..assets.record import ROOM_FILE, read_record
from ..tasks.messages import AssetSpec
from . import library
from .fingerprint import compute_fingerprint
from .owned_data import get_linked_collection, tag_new_data


def get_settings(scene: Any) -> Any:
    """A library room's scene shares the settings of the scene that it was opened from."""
    return (scene.lumifarm.home or scene).lumifarm


def get_declared_unit(scene: Any) -> float:
    units = scene.unit_settings
    return 1.0 if units.system == "NONE" else float(units.scale_length)


def get_meters_per_unit(scene: Any) -> float:
    return float(f"{get_declared_unit(scene) * scene.lumifarm.room_scale:.6g}")


def can_infer_scale(scene: Any) -> bool:
    """Return True if the scale is unset and no shot depends on it; a recipe would infer it."""
    scene_settings, shots = scene.lumifarm, get_shots_collection(scene)
    return not (
        scene_settings.home
        or scene_settings.is_property_set("room_scale")
        or (shots and shots.children)
    )


def get_shots_collection(scene: Any) -> Any:
    return get_linked_collection(scene, "shots_collection")


def list_enabled_scenes(settings: Any) -> list[Any]:
    user_scenes = [settings.id_data] if settings.room_source != "LIBRARY" else []
    return user_scenes + [entry.scene for entry in _list_enabled_entries(settings) if entry.scene]


def get_room_name(scene: Any) -> str:
    settings = get_settings(scene)
    if entry := _find_scene_entry(scene):
        return str(entry.name)
    stem = Path(bpy.data.filepath).stem or scene.name
    used_names = [entry.name for entry in _list_enabled_entries(settings)]
    return library.make_available_name(stem, used_names)


def list_room_specs(settings: Any) -> list[AssetSpec]:
    unopened_specs = [
        library.create_entry_spec(entry)
        for entry in _list_enabled_entries(settings)
        if not entry.scene
    ]
    return [create_room_spec(scene) for scene in list_enabled_scenes(settings)] + unopened_specs


def create_room_spec(scene: Any) -> AssetSpec:
    """Return the spec of `scene`. An unedited library room is prepared from its source."""
    excluded_names = tuple(obj.name_full for obj in list_non_room_objects(scene))
    scale = None if can_infer_scale(scene) else get_meters_per_unit(scene)
    spec = AssetSpec("room", get_room_name(scene), "", scene.name, excluded_names, scale=scale)
    entry = _find_scene_entry(scene)
    if entry is None:
        path = Path(bpy.data.filepath)
        return dataclasses.replace(spec, credit=read_credit(path) if path.is_file() else Credit())
    source_spec = library.create_entry_spec(entry)
    if entry.fingerprint == _compute_room_fingerprint(scene):
        return source_spec
    return dataclasses.replace(spec, held_out=source_spec.held_out, credit=source_spec.credit)


def list_non_room_objects(scene: Any) -> list[Any]:
    return _list_shot_only_objects(scene) + library.get_mover_source_objects(get_settings(scene))


def ensure_room_scene(entry: Any) -> Any:
    """Return the scene of a prepared library room, loading it on first use."""
    if entry.scene:
        return entry.scene
    spec = library.get_stored_spec(entry)
    directory, existing_libraries = Path(spec.folder), set(bpy.data.libraries)
    with tag_new_data():
        try:
            with bpy.data.libraries.load(str(directory / ROOM_FILE)) as (data_from, data_to):
                data_to.scenes = data_from.scenes[:1]
        except OSError:
            raise LumifarmError(f"cannot open the prepared room {directory}") from None
    bpy.data.batch_remove(set(bpy.data.libraries) - existing_libraries)
    entry.scene = room_scene = data_to.scenes[0]
    room_scene.name, room_scene.lumifarm.home = f"Lumifarm {entry.name}", entry.id_data
    entry.fingerprint = _compute_room_fingerprint(room_scene)
    library.store_spec(entry, dataclasses.replace(spec, credit=read_record(directory).credit))
    return room_scene


def switch_to_scene(settings: Any, scene: Any) -> None:
    for window in bpy.context.window_manager.windows:
        if get_settings(window.scene) == settings:
            window.scene = scene


def leave_disabled_room_scene(settings: Any) -> None:
    if settings.room_source == "SCENE":
        switch_to_scene(settings, settings.id_data)


def _list_enabled_entries(settings: Any) -> list[Any]:
    return list(settings.rooms) if settings.room_source != "SCENE" else []


def _find_scene_entry(scene: Any) -> Any:
    return next((entry for entry in get_settings(scene).rooms if entry.scene == scene), None)


def _list_shot_only_objects(scene: Any) -> list[Any]:
    if not (root := get_shots_collection(scene)):
        return []
    shot_collections = {root, *root.children_recursive}
    other_collections = {scene.collection, *scene.collection.children_recursive} - shot_collections
    other_objects = {obj for collection in other_collections for obj in collection.objects}
    return [obj for obj in root.all_objects if obj not in other_objects]


def _compute_room_fingerprint(scene: Any) -> str:
    objects = set(scene.objects) - set(list_non_room_objects(scene))
    return compute_fingerprint(objects, scene.world, get_meters_per_unit(scene))
