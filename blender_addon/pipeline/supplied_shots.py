"""Shots that were made in the add-on and named in a recipe's `shot_files`."""

from collections.abc import Sequence
from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.records import Asset, AssetKind, Shot
from lightdata.schema import format_suggestion, read_json

from ..core.recipe import Recipe, validate_view_size
from ..library.patterns import match_files


def read_supplied_shots(recipe: Recipe, base: Path, assets: Sequence[Asset]) -> tuple[Shot, ...]:
    paths = [path for entry in recipe.shot_files for path in match_files(entry, base, "shot_files")]
    shots = {path: read_json(Shot, path) for path in paths}
    for path, shot in shots.items():
        try:
            _validate_shot(shot, recipe, assets)
        except LumifarmError as error:
            raise LumifarmError(f"{path}: {error}") from None
    return tuple(shots.values())


def _validate_shot(shot: Shot, recipe: Recipe, assets: Sequence[Asset]) -> None:
    if not shot.poses or not shot.cameras:
        raise LumifarmError(
            "a shot needs at least one pose and one camera, "
            f"but it has {len(shot.poses)} and {len(shot.cameras)}"
        )
    validate_view_size(len(shot.poses), recipe.resolution)
    asset_names: dict[AssetKind, str | None] = {"room": shot.room, "hdri": shot.ambient.hdri}
    asset_names[shot.kind] = shot.mover
    for kind, name in asset_names.items():
        assets_by_name = {asset.name: asset for asset in assets if asset.kind == kind}
        if name is None:
            continue
        if name not in assets_by_name:
            hint = f"; {format_suggestion(name, assets_by_name)}" if assets_by_name else ""
            raise LumifarmError(f"the recipe has no {kind} named {name!r}{hint}")
        if assets_by_name[name].held_out and shot.split == "train":
            raise LumifarmError(f"it is a training shot, but {kind} {name!r} is held out for tests")
