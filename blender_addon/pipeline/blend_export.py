"""`lumifarm blend`: a dataset's frame as a plain Blender file."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from lightdata.commit import read_intact, read_manifest, read_shot
from lightdata.errors import LumifarmError
from lightdata.layout import parse_frame_key
from lightdata.outputs import protect_output
from lightdata.records import Asset, ViewRecord
from lightdata.storage.base import open_store

from ..blender.build_info import check_color_space
from ..blender.redirect_io import suppress_blender_stdout
from ..core.recipe import PATH_KEYS, read_recipe
from ..library.patterns import match_files
from .asset_cache import AssetDirectories, list_shot_assets
from .job import LogMessage, resolve_asset_directories
from .recipe_index import RecipeLocation, list_recipe_locations
from .renderer import DatasetRenderer

_RECIPE_HINT = "pass --recipe with the recipe that the dataset was rendered from"


def write_blend(
    location: str,
    key: str,
    output_path: Path,
    recipe_path: Path | None,
    log_message: LogMessage,
    overwrite: bool = False,
    store_timeout: float | None = None,
) -> None:
    """A dataset holds no rooms or fixtures, so they are resolved from its recipe."""
    if output_path.suffix.lower() != ".blend":
        raise LumifarmError(f"--out must end in .blend, not {output_path.name!r}")
    check_color_space()
    store = open_store(location, store_timeout)
    manifest = read_manifest(store)
    view, frame = parse_frame_key(key)
    record, shot = read_intact(store, view.record, ViewRecord), read_shot(store, view.shot)
    if record is None or shot is None or f"{view.get_frame_key(frame)}.json" not in record.members:
        raise LumifarmError(f"{store.location} has no frame {key}")
    if recipe_path is None:
        recipes = list_recipe_locations(manifest, store)
    else:
        recipes = [RecipeLocation(read_recipe(recipe_path), str(recipe_path.absolute().parent))]
    if output_path.exists() and any(_is_source(output_path, recipe) for recipe in recipes):
        raise LumifarmError(f"{output_path} is a source of the recipe; choose another --out")
    with protect_output(output_path, overwrite):
        try:
            directories = _find_assets(list_shot_assets(manifest, shot), recipes, log_message)
        except LumifarmError as error:
            hint = "" if recipe_path else f"; if it has moved, {_RECIPE_HINT}"
            raise LumifarmError(f"{error}{hint}") from None
        with suppress_blender_stdout():
            renderer = DatasetRenderer(manifest, lambda asset: directories[asset.sha256], "cpu")
            renderer.save_blend(shot, record, frame, output_path)


def _is_source(path: Path, location: RecipeLocation) -> bool:
    """Return whether the recipe names `path`, or the prepared directory that contains it."""
    for key in PATH_KEYS:
        for entry in getattr(location.recipe, key):
            with contextlib.suppress(LumifarmError, OSError):  # built in, or moved
                sources = match_files(entry, Path(location.directory), key)
                if any(map(path.samefile, sources)) or any(map(path.parent.samefile, sources)):
                    return True
    return False


def _find_assets(
    assets: Sequence[Asset], locations: Sequence[RecipeLocation], log_message: LogMessage
) -> AssetDirectories:
    """Prepare the first of `locations` that has all of `assets`, or raise the first error."""
    errors = []
    for location in locations:
        try:
            base = Path(location.directory)
            directories = resolve_asset_directories(location.recipe, base, log_message)
        except LumifarmError as error:
            errors.append(str(error))
            continue
        changed = next((asset for asset in assets if asset.sha256 not in directories), None)
        if changed is None:
            return directories
        errors.append(f"{changed.kind} {changed.source} has changed since it was rendered")
    raise LumifarmError(errors[0])
