"""The split of each room, fixture and prop. The lists show it, and each new recipe states it."""

import contextlib
import dataclasses
from functools import lru_cache
from typing import Any

from lightdata.errors import LumifarmError
from lightdata.records import Asset, AssetKind, Shot

from ..core.plan import select_test_assets
from ..core.recipe import Recipe
from ..library.records import read_asset_record
from . import library, rooms, shot_objects

AssetKey = tuple[str, str]  # kind and name

_last_selection: tuple[Any, frozenset[AssetKey]] = (None, frozenset())  # the inputs and the result


def find_held_out_assets(settings: Any, recipe: Recipe) -> frozenset[AssetKey]:
    """Return the assets that the user holds out, and those that `test_share` selects."""
    global _last_selection
    assets = _list_assets(settings)
    held_out = frozenset((asset.kind, asset.name) for asset in assets if asset.held_out)
    training_shots = [
        shot
        for shot in _list_training_shots(settings)
        if not {("room", shot.room), (shot.kind, shot.mover)} & held_out
    ]
    inputs = assets, recipe, training_shots
    if _last_selection[0] != inputs:  # each row of a list calls this on each redraw
        with contextlib.suppress(LumifarmError):  # the job reports it
            selected, _ = select_test_assets(*inputs)
            held_out = frozenset((asset.kind, asset.name) for asset in selected if asset.held_out)
        _last_selection = inputs, held_out
    return _last_selection[1]


def get_split_label(settings: Any, recipe: Recipe, kind: str, name: str) -> str:
    held_out = find_held_out_assets(settings, recipe)
    if (kind, name) in held_out:
        return "Test"
    is_shared = recipe.test_share > 0 and all(key[0] != kind for key in held_out)
    return "Both" if is_shared else "Train"


def _list_assets(settings: Any) -> list[Asset]:
    """Return the assets in a job's order."""
    assets = []
    for entry in (*(settings.rooms if settings.room_source != "SCENE" else ()), *settings.movers):
        spec = library.get_stored_spec(entry)
        try:
            assets.append(_read_asset(spec.kind, entry.name, spec.folder, entry.held_out))
        except LumifarmError:  # the cache was cleared
            assets.append(Asset(spec.kind, entry.name, "", entry.name, held_out=entry.held_out))
    if settings.room_source != "LIBRARY":
        name = rooms.get_room_name(settings.id_data)
        assets.append(Asset("room", name, "", name))
    return sorted(assets, key=lambda asset: (asset.kind, asset.name))


@lru_cache(maxsize=4096)
def _read_asset(kind: AssetKind, name: str, directory: str, held_out: bool) -> Asset:
    record = read_asset_record(directory)
    return Asset(kind, name, "", record.sha256, held_out=held_out, geometry=record.geometry)


def _list_training_shots(settings: Any) -> list[Shot]:
    return [
        dataclasses.replace(
            shot_objects.get_stored_record(collection),
            room=rooms.get_room_name(scene),
            split="train",
        )
        for scene in rooms.list_enabled_scenes(settings)
        for collection in shot_objects.list_shots(scene)
        if not collection.lumifarm.is_test
    ]
