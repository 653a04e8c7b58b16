"""Keeping local paths out of a manifest: they are stored in a private index in the user's cache."""

import contextlib
import dataclasses
import os
import re
from dataclasses import dataclass
from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.filesystem import get_cache_directory
from lightdata.hashing import hash_json
from lightdata.records import Asset, Manifest
from lightdata.redaction import redact_credit, redact_shared_text
from lightdata.schema import read_json, to_json
from lightdata.storage.base import Store
from lightdata.storage.local import LocalStore

from ..core.plan import Plan
from ..core.recipe import PATH_KEYS, Recipe

_EXTERNAL_PATH = re.compile(r"\s*(?:[/~]|[A-Za-z]:/)|(?:.*/)?\s*\.\./")


@dataclass(frozen=True)
class RecipeLocation:
    recipe: Recipe
    directory: str  # the base of the recipe's relative paths


def save_recipe_location(identity: str, recipe: Recipe, base: Path) -> None:
    path = _get_index_path(identity)
    with contextlib.suppress(OSError):  # without an entry, `lumifarm blend` asks for --recipe
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        location = RecipeLocation(recipe, str(base.absolute()))
        LocalStore(path.parent).write(path.name, to_json(location))


def list_recipe_locations(manifest: Manifest, store: Store) -> list[RecipeLocation]:
    """The recipe of the last run on this machine, if there was one, and then the manifest's."""
    locations = []
    with contextlib.suppress(LumifarmError):
        locations.append(read_json(RecipeLocation, _get_index_path(manifest.identity)))
    root = get_local_root(store)
    base = root / Path(manifest.recipe_folder).expanduser() if root else Path()
    return [*locations, RecipeLocation(Plan(manifest).recipe, str(base.resolve()))]


def get_local_root(store: Store) -> Path | None:
    return store.root if isinstance(store, LocalStore) else None


def get_relative_directory(base: Path, store: Store) -> str:
    """`base` relative to a local dataset, and otherwise ""."""
    with contextlib.suppress(ValueError):  # on another Windows drive
        if root := get_local_root(store):
            return Path(os.path.relpath(base.resolve(), root.resolve())).as_posix()
    return ""


def redact_manifest(manifest: Manifest) -> Manifest:
    """Remove credentials, and the name of every directory that is not below the recipe's."""
    recipe = dict(manifest.recipe)
    for key in recipe.keys() & PATH_KEYS:
        recipe[key] = [_redact_path(entry) for entry in recipe[key]]
    if scales := recipe.get("room_scale"):
        recipe["room_scale"] = {_redact_path(key): scale for key, scale in scales.items()}
    names_directory = any(part != ".." for part in Path(manifest.recipe_folder).parts)
    return dataclasses.replace(
        manifest,
        recipe=recipe,
        assets=tuple(map(_redact_asset, manifest.assets)),
        recipe_folder="" if names_directory else manifest.recipe_folder,
        notices=tuple(map(redact_shared_text, manifest.notices)),
    )


def _redact_asset(asset: Asset) -> Asset:
    credit = redact_credit(asset.credit)
    return dataclasses.replace(asset, source=_redact_path(asset.source), credit=credit)


def _redact_path(entry: str) -> str:
    path = entry.replace("\\", "/")
    return path.rstrip("/ ").rpartition("/")[2] or "." if _EXTERNAL_PATH.match(path) else entry


def _get_index_path(identity: str) -> Path:
    return get_cache_directory() / "recipes" / f"{hash_json(identity)[:32]}.json"
