"""The panel's tasks, which run in a child Blender and report through `process.protocol`."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lightdata.errors import LumifarmError
from lightdata.layout import FAILED
from lightdata.schema import from_plain, to_plain
from lightdata.storage.local import LocalStore

from ..assets.record import PreparedRecord
from ..core.recipe import Recipe
from ..library.records import read_asset_record
from ..library.resolver import PreparedAsset, resolve_assets
from ..pipeline.cli import render_recipe
from ..pipeline.serial import Event
from ..pipeline.supplied_shots import read_supplied_shots
from ..process.protocol import send_reply
from .asset_preparation import AssetPreparer, add_thumbnail, get_panel_cache_directory
from .messages import RECIPE_FILE, AssetSpec, TaskRequest, TaskResult
from .recipe_bundle import write_recipe_bundle


def run_task(task_name: str, plain_request: Any, task_directory: str) -> Any:
    """Run a handler, and then render the request's dataset, if it names one."""
    request, directory = from_plain(TaskRequest, plain_request, "the request"), Path(task_directory)
    try:
        result = _HANDLERS[task_name](request, directory)
    except OSError as error:
        raise LumifarmError(str(error)) from None
    if request.dataset_directory:
        _render_dataset(
            directory / request.recipe_directory / RECIPE_FILE,
            directory / request.dataset_directory,
        )
    return to_plain(result)


def _render_dataset(recipe_path: Path, dataset_directory: Path) -> None:
    try:
        render_recipe(recipe_path, str(dataset_directory), _send_event, use_pool_on_cpu=True)
    except (LumifarmError, OSError) as error:
        message, store = str(error), LocalStore(dataset_directory)
        if dataset_directory.is_dir() and (logs := store.list_sizes(FAILED)):
            # A preview's dataset is deleted, and its log with it.
            log = store.read(min(logs)).decode(errors="replace")
            message += "; a view failed with " + log.strip().rpartition("\n")[2]
        raise LumifarmError(message) from None


def _send_event(event: Event) -> None:
    if event["event"] == "progress":
        send_reply("progress", **{key: event[key] for key in ("done", "total", "seconds_left")})
    else:
        _send_log(event["text"])


def _send_log(text: str) -> None:
    send_reply("log", text=text)


def _prepare_assets(request: TaskRequest, directory: Path) -> TaskResult:
    """Prepare assets for the library. It is an error only if all of them fail."""
    preparer = AssetPreparer(
        request, request.items, directory, get_panel_cache_directory(), _send_log
    )
    prepared, errors = [], []
    for item in request.items:
        try:
            prepared += preparer.prepare_asset(item)
        except LumifarmError as error:
            errors.append(str(error))
    if errors and not prepared:
        raise LumifarmError(errors[0])
    records = [(item, read_asset_record(item.folder)) for item in prepared]
    warnings = [f"{i.name or record.name}: {n}" for i, record in records for n in record.notices]
    return TaskResult(_add_thumbnails(prepared), warnings=(*errors, *warnings))


def _load_recipe(request: TaskRequest, _: Path) -> TaskResult:
    base = Path(request.recipe_directory)
    library = resolve_assets(request.recipe, base, _send_log)
    assets = [prepared.asset for prepared in library.prepared]
    shots = read_supplied_shots(request.recipe, base, assets)
    items = [_create_asset_spec(prepared, request.recipe) for prepared in library.prepared]
    return TaskResult(_add_thumbnails(items), shots, library.notices)


def _package_recipe(request: TaskRequest, directory: Path) -> TaskResult:
    return TaskResult(warnings=tuple(write_recipe_bundle(request, directory, _send_log)))


def _add_thumbnails(items: Sequence[AssetSpec]) -> tuple[AssetSpec, ...]:
    results = []
    for number, item in enumerate(items, 1):
        _send_log(f"thumbnail {number} of {len(items)}")
        results.append(add_thumbnail(item))
    return tuple(results)


def _create_asset_spec(prepared: PreparedAsset, recipe: Recipe) -> AssetSpec:
    asset, record = prepared.asset, read_asset_record(prepared.directory)
    source = str(prepared.source_path or asset.source)
    item = AssetSpec(
        asset.kind, asset.name, source, held_out=asset.held_out, folder=str(prepared.directory)
    )
    if not isinstance(record, PreparedRecord):
        return dataclasses.replace(item, part=record.origin.index)
    is_scaled = asset.kind == "room" and recipe.room_scale
    return dataclasses.replace(item, scale=record.scale if is_scaled else None)


_HANDLERS: dict[str, Callable[[TaskRequest, Path], TaskResult]] = {
    "prepare": _prepare_assets,
    "load": _load_recipe,
    "package": _package_recipe,
    "resume": lambda request, directory: TaskResult(),
}
