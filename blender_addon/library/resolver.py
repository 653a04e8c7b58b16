"""Resolves every room, fixture, prop and HDRI of a recipe to a self-contained directory."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from lightdata.errors import LumifarmError
from lightdata.filesystem import get_cache_directory
from lightdata.records import Asset, AssetKind
from lightdata.redaction import redact_shared_text
from lightdata.schema import format_suggestion
from scenes import catalog

from ..assets.credit_parser import add_directory_license
from ..assets.errors import AssetCacheError
from ..assets.hdri import BUILTIN_HDRIS
from ..assets.record import PreparedRecord, get_blender_version
from ..core.naming import BUILTIN_PREFIX, fold_name, make_unique_name, sanitize_name
from ..core.recipe import Recipe
from .cache import Cache
from .integrity import validate_prepared_directory
from .machine_faults import raise_if_machine_fault
from .patterns import match_builtins, match_files
from .preparation import AssetSource, PreparationResult, prepare_sources
from .records import read_asset_record

_MAX_RETRIES = 2


@dataclass(frozen=True)
class PreparedAsset:
    asset: Asset
    directory: Path
    notices: tuple[str, ...] = ()
    source_path: Path | None = None  # None for a built-in; `asset.source` may be only its name


@dataclass(frozen=True)
class Library:
    prepared: tuple[PreparedAsset, ...]  # by kind, then name
    notices: tuple[str, ...]


@dataclass(frozen=True)
class _RecipeEntry:
    key: str
    text: str
    sources: list[AssetSource]


def resolve_assets(
    recipe: Recipe, base: Path, log: Callable[[str], None], cache: Path | None = None
) -> Library:
    """Prepare uncached assets in child processes. Relative paths start at `base`."""
    entries = _apply_room_scales(list(_match_entries(recipe, base)), recipe.room_scale)
    asset_cache = Cache(cache or get_cache_directory())
    for _ in range(_MAX_RETRIES):  # an entry may be damaged while others are being prepared
        with contextlib.suppress(AssetCacheError):
            return _create_library(entries, asset_cache, log)
    return _create_library(entries, asset_cache, log)


def _create_library(
    entries: list[_RecipeEntry], cache: Cache, log: Callable[[str], None]
) -> Library:
    sources = dict.fromkeys(source for entry in entries for source in entry.sources)
    results = prepare_sources(sources, cache, log)
    unique: dict[tuple[str, str], PreparedAsset] = {}
    skipped: list[str] = []
    for entry in entries:
        for candidate in _read_entry_assets(entry, results, skipped):
            identity = candidate.asset.kind, candidate.asset.sha256
            if identity not in unique or candidate.asset.held_out > unique[identity].asset.held_out:
                unique[identity] = candidate
    prepared = sorted(
        _make_names_unique(unique.values()), key=lambda item: (item.asset.kind, item.asset.name)
    )
    warnings = [
        f"{item.asset.kind} {item.asset.source}: {redact_shared_text(line)}"
        for item in prepared
        for line in item.notices
    ]
    return Library(tuple(prepared), tuple(dict.fromkeys(skipped + warnings)))


def _match_entries(recipe: Recipe, base: Path) -> Iterator[_RecipeEntry]:
    for kind in get_args(AssetKind):
        builtins = BUILTIN_HDRIS if kind == "hdri" else catalog.list_names(kind)
        for key in (f"{kind}s", f"test_{kind}s"):
            for text in getattr(recipe, key, ()):
                if names := match_builtins(text, builtins, key):
                    sources = [AssetSource(kind, None, BUILTIN_PREFIX + name) for name in names]
                else:
                    paths = match_files(text, base, key)
                    sources = [
                        AssetSource(kind, path, _format_label(path, base, text)) for path in paths
                    ]
                yield _RecipeEntry(key, text.strip(), sources)


def _format_label(path: Path, base: Path, text: str) -> str:
    if text.strip().startswith("~") and path.is_relative_to(Path.home()):
        return f"~/{path.relative_to(Path.home()).as_posix()}"
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()


def _redact_label(label: str) -> str:
    """Reduce a path that is not relative to the recipe to its file name, for the manifest."""
    return Path(label).name if label.startswith("~/") or Path(label).anchor else label


def _apply_room_scales(entries: list[_RecipeEntry], scales: dict[str, float]) -> list[_RecipeEntry]:
    """A `room_scale` key is a room's name, file name or path, or an entire recipe entry."""

    def normalize_key(text: str) -> str:
        return fold_name(text.strip().replace("\\", "/")).removeprefix("./")

    requested = {normalize_key(key): scale for key, scale in scales.items()}
    known: dict[str, None] = {}
    source_scales: dict[AssetSource, float] = {}
    for entry in entries:
        for source in (candidate for candidate in entry.sources if candidate.kind == "room"):
            file = Path(source.label.removeprefix(BUILTIN_PREFIX))
            names = [
                normalize_key(name) for name in (source.label, file.name, file.stem, entry.text)
            ]
            known |= dict.fromkeys(names)
            if matched := [requested[name] for name in names if name in requested]:
                source_scales.setdefault(source, matched[0])
    for key in scales:
        if normalize_key(key) not in known:
            hint = format_suggestion(normalize_key(key), known)
            raise LumifarmError(f"room_scale names {key!r}, which is not one of the rooms; {hint}")
    return [
        _RecipeEntry(
            e.key, e.text, [dataclasses.replace(s, scale=source_scales.get(s)) for s in e.sources]
        )
        for e in entries
    ]


def _read_entry_assets(
    entry: _RecipeEntry, results: dict[AssetSource, PreparationResult], skipped: list[str]
) -> list[PreparedAsset]:
    """Return the assets of `entry`. Some files of a pattern may fail, but no built-in may."""
    usable, failures = [], []
    for source in entry.sources:
        try:
            if message := results[source].error:
                raise LumifarmError(message)
            held_out = entry.key.startswith("test_")
            usable += [
                _read_asset(source, directory, held_out)
                for directory in results[source].directories
            ]
        except AssetCacheError as error:  # skipping it would change the dataset's assets
            raise AssetCacheError(
                f"{error}; restore it, or prepare {source.kind} {source.label} again"
            ) from None
        except LumifarmError as error:
            raise_if_machine_fault(f"{source.kind} {source.label}", error)
            failures.append(f"{source.kind} {source.label}: {error}")
            reason = redact_shared_text(str(error))
            skipped.append(f"skipped {source.kind} {_redact_label(source.label)}: {reason}")
    if failures and (len(entry.sources) == 1 or entry.sources[0].path is None):
        raise LumifarmError(f"cannot use {failures[0]}")
    if not usable:
        raise LumifarmError(
            f"{entry.key}: none of the {len(failures)} files of {entry.text!r} can be used; "
            f"the first is {failures[0]}"
        )
    return usable


def _read_asset(source: AssetSource, directory: Path, held_out: bool) -> PreparedAsset:
    validate_prepared_directory(directory)
    record = read_asset_record(directory)
    if record.kind != source.kind:
        raise LumifarmError(f"it was prepared as a {record.kind}, not as a {source.kind}")
    if int(record.blender.partition(".")[0]) > int(get_blender_version().partition(".")[0]):
        raise LumifarmError(
            f"it was prepared by Blender {record.blender}, newer than this one "
            f"({get_blender_version()}); prepare it again"
        )
    if isinstance(record, PreparedRecord) and source.scale not in (None, record.scale):
        raise LumifarmError(
            f"it was prepared at scale {record.scale:g}, which cannot be changed "
            f"to {source.scale:g}"
        )
    name = source.path.name if source.path and source.path.is_dir() else record.name
    mount = getattr(record, "mount", None)
    name = sanitize_name(name if name not in ("", "..") else record.name)
    credit = record.credit
    if source.path and source.path.is_dir():
        credit = add_directory_license(credit, source.path)
    asset = Asset(
        source.kind, name, source.label, record.sha256, mount, held_out, credit, record.geometry
    )
    return PreparedAsset(asset, directory.absolute(), record.notices, source.path)


def _make_names_unique(assets: Iterable[PreparedAsset]) -> Iterator[PreparedAsset]:
    """Number assets that share a name in the order of their sources, built-ins first.

    The order depends on the full paths, so `Asset.source` is redacted only here.
    """
    taken: dict[str, set[str]] = {kind: set() for kind in get_args(AssetKind)}
    for prepared in sorted(
        assets,
        key=lambda item: (not item.asset.source.startswith(BUILTIN_PREFIX), item.asset.source),
    ):
        name = make_unique_name(prepared.asset.name, taken[prepared.asset.kind])
        taken[prepared.asset.kind].add(fold_name(name))
        source = _redact_label(prepared.asset.source)
        asset = dataclasses.replace(prepared.asset, name=name, source=source)
        yield dataclasses.replace(prepared, asset=asset)
