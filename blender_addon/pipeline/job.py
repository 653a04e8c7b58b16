"""A job: a validated recipe with its prepared assets, ready to render or resume."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lightdata.card import write_card
from lightdata.commit import commit_manifest, grow_manifest, read_intact, replace_manifest
from lightdata.errors import LumifarmError
from lightdata.formatting import format_unfinished_error
from lightdata.layout import MANIFEST, ViewId, list_views
from lightdata.records import Asset, Manifest
from lightdata.redaction import redact_location
from lightdata.schema import to_plain
from lightdata.status import DatasetStatus, discard_view, read_status, remove_temporary_files
from lightdata.storage.base import Store

from ..assets.record import PreparedRecord
from ..blender.build_info import check_color_space, get_software_versions, require_denoiser
from ..core.identity import compute_identity, format_versions, list_differences
from ..core.plan import select_test_assets
from ..core.recipe import Recipe
from ..library.records import has_record, read_asset_record
from ..library.resolver import PreparedAsset, resolve_assets
from .asset_cache import AssetDirectories, AssetRebuilder
from .recipe_index import get_relative_directory, redact_manifest, save_recipe_location
from .supplied_shots import read_supplied_shots

LogMessage = Callable[[str], None]
_MIN_SHOTS_PER_PART = 8  # with fewer, dividing by shot would make the parts uneven
_MAX_LISTED_REASONS = 3


@dataclass(frozen=True)
class Job:
    manifest: Manifest
    asset_directories: AssetDirectories
    rebuild_assets: Callable[[], None] = field(default=lambda: None, compare=False)
    blender_version: str = "0"  # of this process; an older major version cannot open the assets

    def get_asset_directory(self, asset: Asset) -> Path:
        return self.asset_directories[asset.sha256]


def prepare_job(
    recipe: Recipe, base: Path, log_message: LogMessage, is_resuming: bool = False
) -> Job:
    """Find and prepare a recipe's assets, whose paths are relative to `base`. Writes no dataset."""
    check_color_space()
    require_denoiser(recipe.denoise)
    library = resolve_assets(recipe, base, log_message)
    resolved_assets = [_measure_asset(prepared) for prepared in library.prepared]
    supplied_shots = read_supplied_shots(recipe, base, resolved_assets)
    # A stored split is kept, so duplicate geometry that it ignores must not be an error.
    candidates = [
        dataclasses.replace(a, geometry="") if is_resuming else a for a in resolved_assets
    ]
    selected, split_warnings = select_test_assets(candidates, recipe, supplied_shots)
    assets = tuple(
        dataclasses.replace(asset, held_out=selection.held_out)
        for asset, selection in zip(resolved_assets, selected, strict=True)
    )
    software = get_software_versions() | ({} if recipe.denoise else {"denoiser": "none"})
    notices = [*library.notices, *split_warnings]
    if not recipe.denoise:
        notices.append("the recipe sets denoise = false, so the passes are not denoised")
    recipe = dataclasses.replace(recipe, shots=max(recipe.shots, len(supplied_shots)))
    manifest = Manifest(
        to_plain(recipe), assets, software, "", supplied_shots, notices=tuple(notices)
    )
    for notice in notices:
        log_message(notice)
    directories = {prepared.asset.sha256: prepared.directory for prepared in library.prepared}
    rebuilder = AssetRebuilder(
        assets, directories, lambda: resolve_asset_directories(recipe, base, log_message)
    )
    manifest = dataclasses.replace(manifest, identity=compute_identity(manifest))
    return Job(manifest, directories, rebuilder.rebuild_assets, software["blender"])


def resolve_asset_directories(
    recipe: Recipe, base: Path, log_message: LogMessage
) -> AssetDirectories:
    library = resolve_assets(recipe, base, log_message)
    return {prepared.asset.sha256: prepared.directory for prepared in library.prepared}


def open_job(recipe: Recipe, base: Path, store: Store, log_message: LogMessage) -> Job:
    """Start the dataset in `store`, or check that the recipe continues the existing one."""
    with _convert_store_errors(store):
        is_resuming = read_intact(store, MANIFEST, Manifest) is not None
    job = prepare_job(recipe, base, log_message, is_resuming)
    expected = redact_manifest(
        dataclasses.replace(job.manifest, recipe_folder=get_relative_directory(base, store))
    )
    with _convert_store_errors(store):
        stored = commit_manifest(store, expected)
        _validate_resume(store.location, redact_manifest(stored), expected, log_message)
        stored = grow_manifest(store, expected.shots)
    save_recipe_location(stored.identity, recipe, base)
    manifest = _update_manifest(stored, expected)
    try:
        if manifest != stored:
            replace_manifest(store, manifest)
        write_card(store, manifest)
    except OSError as error:  # no reason to stop a render; the next run tries again
        reason = error.strerror or error
        log_message(f"cannot update the manifest and card of {store.location}: {reason}")
    return dataclasses.replace(job, manifest=manifest)


def require_usable_result(location: str, status: DatasetStatus) -> None:
    """Raise LumifarmError if a run left a view unfinished, or if every view was rejected."""
    if status.unfinished:
        raise LumifarmError(format_unfinished_error(redact_location(location), status))
    if status.rejected and not status.done:
        counts = Counter(status.rejected.values()).most_common(_MAX_LISTED_REASONS)
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in counts)
        raise LumifarmError(f"every view was rejected: {reasons}")


def claim_views(
    manifest: Manifest, store: Store, part: tuple[int, int] = (0, 1)
) -> tuple[list[ViewId], DatasetStatus]:
    """The views of part I of N and their status. Damaged views are deleted, to render again."""
    index, count = part
    views = list_views(manifest)
    if manifest.shots >= _MIN_SHOTS_PER_PART * count:  # a shot's views share its loading and baking
        views = [view for view in views if view.shot % count == index]
    else:
        views = views[index::count]
    status = read_status(store, views)
    remove_temporary_files(store)
    for view in status.damaged:
        discard_view(store, view)
    return views, status


@contextlib.contextmanager
def _convert_store_errors(store: Store) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise LumifarmError(f"cannot write to {store.location}: {reason}") from None


def _measure_asset(prepared: PreparedAsset) -> Asset:
    if not has_record(prepared.directory):
        return prepared.asset
    record = read_asset_record(prepared.directory)
    if isinstance(record, PreparedRecord):
        return dataclasses.replace(prepared.asset, measurements=(record.scale,))
    measurements = tuple(round(value, 4) for value in (*record.size, *(record.bulb or ())))
    return dataclasses.replace(prepared.asset, measurements=measurements)


def _validate_resume(
    location: str, stored: Manifest, expected: Manifest, log_message: LogMessage
) -> None:
    old_versions, new_versions = (format_versions(m.software) for m in (stored, expected))
    if differences := list_differences(stored, expected):
        remedy = "Undo that, "
        if old_versions != new_versions:
            remedy += f"use {old_versions} if the upgrade caused it, "
        raise LumifarmError(
            f"{location} was started from something else: {'; '.join(differences)}. "
            f"{remedy}or render to a new directory"
        )
    if old_versions != new_versions:
        log_message(f"{location} was started with {old_versions}; resuming with {new_versions}")


def _update_manifest(stored: Manifest, expected: Manifest) -> Manifest:
    """Return `stored` with the current credits, and with the fields that an older release lacks."""
    current_assets = {(asset.kind, asset.sha256): asset for asset in expected.assets}
    assets = []
    for asset in stored.assets:
        current = current_assets[asset.kind, asset.sha256]
        assets.append(
            dataclasses.replace(
                asset,
                credit=current.credit,
                geometry=asset.geometry or current.geometry,
                measurements=asset.measurements or current.measurements,
            )
        )
    recipe = stored.recipe | {"denoise": expected.recipe["denoise"]}
    return redact_manifest(dataclasses.replace(stored, recipe=recipe, assets=tuple(assets)))
