"""Writes a recipe bundle: a directory with a recipe and all its assets, for any machine."""

import dataclasses
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lightdata.filesystem import publish_directory
from lightdata.records import Shot
from lightdata.schema import to_json, to_toml

from ..core.naming import BUILTIN_PREFIX
from ..core.recipe import PATH_KEYS
from ..fixtures.overrides import Overrides
from ..library.records import read_asset_record
from .asset_preparation import AssetPreparer
from .messages import RECIPE_FILE, AssetSpec, TaskRequest

NameMapping = dict[tuple[str, str | None], str]  # (kind, name) -> name in the bundle


def get_staging_path(directory: Path) -> Path:
    """Return a deterministic path, so that the panel can remove it after killing the child."""
    return directory.with_name(f".{directory.name}.part")


def write_recipe_bundle(
    request: TaskRequest, scratch_directory: Path, log: Callable[[str], None]
) -> list[str]:
    """Write the requested recipe directory atomically, and return its assets' warnings."""
    specs_to_copy = [spec for spec in request.items if not _is_unmodified_builtin(spec)]
    preparer = AssetPreparer(
        request, specs_to_copy, scratch_directory, scratch_directory / "prepared", log
    )
    prepared_specs = [
        prepared for spec in specs_to_copy for prepared in preparer.prepare_asset(spec)
    ]
    unique_specs, name_mapping = _deduplicate_assets(prepared_specs)

    directory = scratch_directory / request.recipe_directory
    staging_path = get_staging_path(directory)
    shutil.rmtree(staging_path, ignore_errors=True)
    staging_path.mkdir(parents=True)
    paths: dict[str, Any] = dict.fromkeys(PATH_KEYS, ())
    for spec in filter(_is_unmodified_builtin, request.items):
        paths[_get_recipe_key(spec)] += (spec.source,)
    for spec in unique_specs:
        paths[_get_recipe_key(spec)] += (f"{spec.kind}s/{spec.name}",)
        shutil.copytree(spec.folder, staging_path / paths[_get_recipe_key(spec)][-1])
    for key in ("rooms", "fixtures", "props"):
        # If every asset of a kind is held out, both splits share them.
        paths[key] = paths[key] or paths[f"test_{key}"]
    for index, shot in enumerate(request.shots):
        paths["shot_files"] += (f"shots/shot_{index:03d}.json",)
        (staging_path / "shots").mkdir(exist_ok=True)
        shot_json = to_json(_rename_assets(shot, name_mapping), indent=1)
        (staging_path / paths["shot_files"][-1]).write_bytes(shot_json)
    recipe = dataclasses.replace(request.recipe, room_scale={}, **paths)
    (staging_path / RECIPE_FILE).write_text(to_toml(recipe), encoding="utf-8")
    publish_directory(staging_path, directory)
    return [
        f"{spec.kind} {spec.name}: {warning}"
        for spec in unique_specs
        for warning in read_asset_record(spec.folder).notices
    ]


def _is_unmodified_builtin(spec: AssetSpec) -> bool:
    is_unmodified = not spec.scene and spec.corrections == Overrides() and spec.scale in (None, 1)
    return is_unmodified and spec.source == BUILTIN_PREFIX + spec.name


def _get_recipe_key(spec: AssetSpec) -> str:
    return f"test_{spec.kind}s" if spec.held_out else f"{spec.kind}s"


def _deduplicate_assets(specs: list[AssetSpec]) -> tuple[list[AssetSpec], NameMapping]:
    """Return one spec per content hash, and the name that replaces each original name.

    A recipe counts equal assets once, so shots must refer to the retained one.
    """
    spec_by_hash: dict[tuple[str, str], AssetSpec] = {}
    name_mapping: NameMapping = {}
    for spec in sorted(specs, key=lambda spec: not spec.held_out):
        retained = spec_by_hash.setdefault((spec.kind, read_asset_record(spec.folder).sha256), spec)
        name_mapping[spec.kind, spec.name] = retained.name
    return list(spec_by_hash.values()), name_mapping


def _rename_assets(shot: Shot, name_mapping: NameMapping) -> Shot:
    hdri = name_mapping.get(("hdri", shot.ambient.hdri), shot.ambient.hdri)
    return dataclasses.replace(
        shot,
        room=name_mapping.get(("room", shot.room), shot.room),
        mover=name_mapping.get((shot.kind, shot.mover), shot.mover),
        ambient=dataclasses.replace(shot.ambient, hdri=hdri),
    )
