"""Converts between the panel's settings and recipes."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np

from lightdata.errors import LumifarmError
from lightdata.records import Shot
from lightdata.schema import from_json, from_plain, to_json

from ..assets.hdri import BUILTIN_HDRIS
from ..core.naming import BUILTIN_PREFIX
from ..core.recipe import PATH_KEYS, Recipe, validate_view_size
from ..tasks.messages import AssetSpec, TaskRequest, TaskResult
from . import library, rooms, shot_objects, splits
from .owned_data import remove_scene
from .shot_records import read_shot

SETTING_KEYS = tuple(key for key in vars(Recipe()) if key not in (*PATH_KEYS, "room_scale"))


def create_recipe(settings: Any) -> Recipe:
    """Return the settings as a recipe with the default asset paths."""
    loaded = _parse_loaded_recipe(settings.loaded_recipe)
    values = {
        key: _to_recipe_value(key, getattr(settings, key), getattr(loaded, key))
        for key in SETTING_KEYS
    }
    return from_plain(Recipe, values, "the settings")


def create_split_recipe(settings: Any) -> Recipe:
    """Return the settings that determine the split. It is valid even if the others are not."""
    loaded = _parse_loaded_recipe(settings.loaded_recipe)
    values = {
        key: _to_recipe_value(key, getattr(settings, key), getattr(loaded, key))
        for key in ("seed", "test_share")
    }
    return Recipe(**values)


def list_enabled_shots(settings: Any) -> list[tuple[Any, Any]]:
    """Return the (scene, collection) of each shot, in dataset order."""
    scenes = rooms.list_enabled_scenes(settings)
    shots = [(scene, shot) for scene in scenes for shot in shot_objects.list_shots(scene)]
    return sorted(shots, key=lambda pair: pair[1].lumifarm.rank)


def create_dataset_request(settings: Any) -> TaskRequest:
    recipe = create_recipe(settings)
    movers = [library.create_entry_spec(entry) for entry in settings.movers]
    specs = (*rooms.list_room_specs(settings), *movers, *library.list_hdri_specs(settings))
    # The recipe names them, so that the job cannot select others than the panel shows.
    held_out = splits.find_held_out_assets(settings, create_split_recipe(settings))
    specs = tuple(
        dataclasses.replace(spec, held_out=True) if (spec.kind, spec.name) in held_out else spec
        for spec in specs
    )
    shots = [
        _validate_shot(read_shot(scene, collection), collection.name, specs, recipe)
        for scene, collection in list_enabled_shots(settings)
    ]
    shot_count = max(recipe.shots, len(shots))
    return TaskRequest(specs, dataclasses.replace(recipe, shots=shot_count), tuple(shots))


def create_preview_request(scene: Any, collection: Any) -> TaskRequest:
    """Return a request for a dataset of the selected camera at the current frame."""
    settings, shot_settings = rooms.get_settings(scene), collection.lumifarm
    shot = read_shot(scene, collection)
    pose = shot.poses[shot_objects.get_frame_range(collection).index(shot_settings.frame)]
    camera = shot.cameras[shot_settings.camera - 1]
    shot = dataclasses.replace(shot, poses=(pose,), cameras=(camera,))
    mover_entry = library.find_entry(settings, shot.kind, shot.mover)
    hdris = [spec for spec in library.list_hdri_specs(settings) if spec.name == shot.ambient.hdri]
    required_specs = [
        rooms.create_room_spec(scene),
        *([library.create_entry_spec(mover_entry)] if mover_entry else []),
        *hdris,
    ]
    specs = tuple(dataclasses.replace(spec, held_out=False) for spec in required_specs)
    recipe = dataclasses.replace(
        create_recipe(settings),
        shots=1,
        frames=1,
        passes=(),
        test_share=0.0,
        resolution=settings.preview_resolution,
        quality=settings.preview_quality,
    )
    shots = (_validate_shot(shot, collection.name, specs, recipe),)
    return TaskRequest(specs, recipe, shots, recipe_directory="recipe", dataset_directory="dataset")


def apply_recipe(settings: Any, recipe: Recipe, result: TaskResult) -> None:
    """Replace the settings and the library. Shots in the user's own scene are kept."""
    default_paths = {key: getattr(Recipe(), key) for key in (*PATH_KEYS, "room_scale")}
    settings.loaded_recipe = to_json(dataclasses.replace(recipe, **default_paths)).decode()
    for key in SETTING_KEYS:
        setattr(settings, key, _to_property_value(key, getattr(recipe, key)))
    for entry in settings.rooms:
        if entry.scene:
            remove_scene(entry.scene, settings.id_data)
    for list_name in library.LIST_NAME_BY_KIND.values():
        getattr(settings, list_name).clear()
    builtin_sources = {BUILTIN_PREFIX + name for name in BUILTIN_HDRIS}
    hdri_sources = {spec.source for spec in result.items if spec.kind == "hdri"}
    settings.room_source, settings.use_builtin_hdris = "LIBRARY", builtin_sources <= hdri_sources
    for spec in result.items:
        is_builtin_hdri = spec.kind == "hdri" and spec.source in builtin_sources
        if not (is_builtin_hdri and settings.use_builtin_hdris):
            library.add_entry(settings, spec)
    settings.active_rooms = settings.active_movers = settings.active_hdris = 0
    for shot in result.shots:
        room_scene = rooms.ensure_room_scene(library.find_entry(settings, "room", shot.room))
        mover = library.get_stored_spec(library.find_entry(settings, shot.kind, shot.mover))
        shot_objects.add_shot(room_scene, shot, Path(mover.folder))
    first_room = next((entry for entry in settings.rooms if entry.scene), settings.rooms[0])
    rooms.switch_to_scene(settings, rooms.ensure_room_scene(first_room))
    shot_objects.show_active_shot(first_room.scene)


def _parse_loaded_recipe(text: str) -> Recipe:
    return from_json(Recipe, (text or "{}").encode(), "the loaded recipe")


def _validate_shot(shot: Shot, label: str, specs: tuple[AssetSpec, ...], recipe: Recipe) -> Shot:
    """Validate `shot` and return it, in the test split if it uses a held-out asset."""
    spec_by_key = {(spec.kind, spec.name): spec for spec in specs}
    used_keys = [("room", shot.room), (shot.kind, shot.mover), ("hdri", shot.ambient.hdri)]
    for kind, name in used_keys:
        if name is not None and (kind, name) not in spec_by_key:
            raise LumifarmError(f"{label} uses the {kind} {name}, which is not in the library")
    validate_view_size(len(shot.poses), recipe.resolution)
    is_held_out = any(spec.held_out for key, spec in spec_by_key.items() if key in used_keys)
    return dataclasses.replace(shot, split="test") if is_held_out else shot


def _to_property_value(key: str, value: Any) -> Any:
    if key == "fov":
        return [math.radians(angle) for angle in value]
    if key == "passes":
        return set(value)
    return value % 2**31 if key == "seed" else value


def _to_recipe_value(key: str, property_value: Any, loaded_value: Any) -> Any:
    """Return `loaded_value` at full precision, unless the property was edited since loading."""
    initial_value = _to_property_value(key, loaded_value)
    if isinstance(property_value, set):
        return loaded_value if property_value == initial_value else sorted(property_value)
    if isinstance(property_value, int | str):
        return loaded_value if property_value == initial_value else property_value
    if np.allclose(property_value, initial_value, rtol=2e-7, atol=0):
        return loaded_value
    values = np.degrees(property_value) if key == "fov" else np.array(property_value)
    return np.vectorize(lambda number: float(f"{number:.6g}"))(values).tolist()
