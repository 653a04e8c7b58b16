"""Applies the assets that a child Blender has prepared to the library and to its shots."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from lightdata.errors import LumifarmError
from lightdata.formatting import format_count

from ..library import AssetCacheError, validate_prepared_directory
from ..tasks.messages import AssetSpec, TaskRequest, TaskResult
from . import library, rooms, shot_objects
from .background_tasks import Task, TaskOutcome


def add_entries(settings: Any, result: TaskResult, _: Path) -> TaskOutcome:
    names = [library.add_entry(settings, spec).name for spec in result.items]
    list_name = library.LIST_NAME_BY_KIND[result.items[0].kind]
    setattr(settings, f"active_{list_name}", len(getattr(settings, list_name)) - len(names))
    description = names[0] if len(names) == 1 else format_count(len(names), result.items[0].kind)
    return TaskOutcome(f"Added {description}", result.warnings)


def update_entries(settings: Any, result: TaskResult, _: Path) -> TaskOutcome:
    warnings = list(result.warnings)
    for spec in result.items:
        if entry := library.find_entry(settings, spec.kind, spec.name):
            library.store_spec(entry, spec)
        for scene, collection in find_shots_using(settings, spec):
            mount = shot_objects.get_stored_record(collection).mount
            shot_objects.set_model(scene, collection, spec.name, Path(spec.folder))
            if shot_objects.get_stored_record(collection).mount != mount:
                warnings.append(f"{collection.name} has a path for a {mount} mount; re-roll it")
    return TaskOutcome(f"Updated {', '.join(spec.name for spec in result.items)}", tuple(warnings))


def find_shots_using(settings: Any, spec: AssetSpec) -> list[tuple[Any, Any]]:
    scenes = [settings.id_data, *(entry.scene for entry in settings.rooms if entry.scene)]
    return [
        (scene, collection)
        for scene in scenes
        for collection in shot_objects.list_shots(scene)
        if (shot := shot_objects.get_stored_record(collection))
        if (shot.kind, shot.mover) == (spec.kind, spec.name)
    ]


def ensure_prepared(settings: Any, entry: Any) -> AssetSpec:
    """Return the entry's spec, preparing the asset again if its files are missing or damaged.

    That happens when the cache was cleared or the .blend file comes from another machine.
    """
    spec = library.create_entry_spec(entry)
    with contextlib.suppress(AssetCacheError):
        if spec.folder:
            validate_prepared_directory(Path(spec.folder))
            return spec
    request = TaskRequest((dataclasses.replace(spec, folder=""),))
    outcome = Task("prepare", request, settings, update_entries).finish()
    if outcome.failed:
        raise LumifarmError(outcome.message)
    return library.create_entry_spec(entry)


def show_room(settings: Any, entry: Any) -> None:
    if not entry.scene:
        ensure_prepared(settings, entry)
    if settings.room_source == "SCENE":
        settings.room_source = "LIBRARY"
    rooms.switch_to_scene(settings, rooms.ensure_room_scene(entry))
