"""The lists of rooms, fixtures, props and HDRIs in the settings."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy

from lightdata.errors import LumifarmError
from lightdata.schema import from_json, to_json

from ..assets.hdri import BUILTIN_HDRIS
from ..core.naming import BUILTIN_PREFIX, fold_name, make_unique_name, sanitize_name
from ..library.records import read_asset_record
from ..tasks.messages import AssetSpec

LIST_NAME_BY_KIND = {"room": "rooms", "fixture": "movers", "prop": "movers", "hdri": "hdris"}


@lru_cache(maxsize=4096)
def _parse_spec(text: str) -> AssetSpec:
    return from_json(AssetSpec, text.encode(), "the Lumifarm library")


def get_stored_spec(entry: Any) -> AssetSpec:
    """Return the cached spec, without `held_out` and `objects`. Fast enough for draw code."""
    return _parse_spec(entry.item)


def create_entry_spec(entry: Any) -> AssetSpec:
    spec = dataclasses.replace(get_stored_spec(entry), held_out=entry.held_out)
    if spec.source:
        return spec
    names = tuple(obj.name_full for obj in get_entry_objects(entry))
    if not names:
        raise LumifarmError(f"the objects of {spec.kind} {spec.name} were deleted; remove it")
    return dataclasses.replace(spec, scene=entry.id_data.name, objects=names)


def get_entry_objects(entry: Any) -> list[Any]:
    roots = [part.object for part in entry.objects if part.object]
    # The entry's pointer keeps an object in the file after the user deletes it from the scene.
    return [obj for obj in include_descendants(roots) if obj.users_collection] if roots else []


def include_descendants(objects: Iterable[Any]) -> list[Any]:
    """Avoids `Object.children_recursive`, which scans all objects of the file on every call."""
    children = defaultdict(list)
    for obj in bpy.data.objects:
        children[obj.parent].append(obj)
    hierarchy = list(objects)
    for obj in hierarchy:
        hierarchy += children.pop(obj, [])
    return list(dict.fromkeys(hierarchy))


def get_mover_source_objects(settings: Any) -> list[Any]:
    """Return the objects that movers were made from. The room is rendered without them."""
    return [obj for entry in settings.movers for obj in get_entry_objects(entry)]


def get_active_entry(settings: Any, list_name: str) -> Any:
    entries, index = getattr(settings, list_name), getattr(settings, f"active_{list_name}")
    return entries[index] if index < len(entries) else None


def find_entry(settings: Any, kind: str, name: str) -> Any:
    entries = getattr(settings, LIST_NAME_BY_KIND[kind])
    named_entries = (entry for entry in entries if entry.name == name)
    return next((entry for entry in named_entries if get_stored_spec(entry).kind == kind), None)


def has_source(settings: Any, spec: AssetSpec) -> bool:
    stored_specs = map(get_stored_spec, getattr(settings, LIST_NAME_BY_KIND[spec.kind]))
    return any((stored.kind, stored.source) == (spec.kind, spec.source) for stored in stored_specs)


def add_entry(settings: Any, spec: AssetSpec) -> Any:
    list_name = LIST_NAME_BY_KIND[spec.kind]
    entries = getattr(settings, list_name)
    used_names = [
        stored.name for stored in map(get_stored_spec, entries) if stored.kind == spec.kind
    ]
    used_names += list_hdri_names(settings) if spec.kind == "hdri" else []
    name = make_available_name(spec.name or _get_default_name(spec), used_names)
    entry = entries.add()
    entry.name, entry.held_out = name, spec.held_out
    store_spec(entry, spec)
    setattr(settings, f"active_{list_name}", len(entries) - 1)
    return entry


def store_spec(entry: Any, spec: AssetSpec) -> None:
    entry.item = to_json(dataclasses.replace(spec, name=entry.name, scene="", objects=())).decode()


def make_available_name(requested_name: str, used_names: Iterable[str]) -> str:
    return make_unique_name(sanitize_name(requested_name), set(map(fold_name, used_names)))


def list_hdri_specs(settings: Any) -> list[AssetSpec]:
    user_specs = [create_entry_spec(entry) for entry in settings.hdris]
    builtin_names = BUILTIN_HDRIS if settings.use_builtin_hdris else ()
    used_names = {fold_name(spec.name) for spec in user_specs}
    unused_names = [name for name in builtin_names if name not in used_names]
    return [AssetSpec("hdri", name, BUILTIN_PREFIX + name) for name in unused_names] + user_specs


def list_hdri_names(settings: Any) -> list[str]:
    return [spec.name for spec in list_hdri_specs(settings)]


def _get_default_name(spec: AssetSpec) -> str:
    path = Path(spec.source)
    return path.name if spec.source and path.is_dir() else read_asset_record(spec.folder).name
