"""Prepares models in the cache and copies them to an output directory. Does not import bpy."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from lightdata.errors import LumifarmError
from lightdata.filesystem import get_cache_directory, staging_directory
from lightdata.hashing import hash_bytes
from lightdata.outputs import protect_output
from lightdata.records import Credit, MoverKind

from ..assets.credit_parser import read_credit
from ..assets.errors import AssetCacheError
from ..assets.hashing import hash_model
from ..assets.path_resolution import PathResolver
from ..core.naming import BUILTIN_PREFIX, fold_name, make_unique_name
from ..fixtures.overrides import OVERRIDES_FILE, Overrides, read_overrides
from ..fixtures.record import (
    MODEL_FILE,
    RECORD_FILE,
    SHEET_FILE,
    is_edited,
    is_prepared,
    list_prepared_directories,
    read_fixture,
    update_prepared_directory,
    write_fixture,
)
from ..process.client import BlenderProcess
from . import preparation
from .cache import Cache
from .eviction import list_stale_staging, prune_cache, remove_path
from .integrity import validate_prepared_directory
from .json_index import JsonIndex
from .leases import Lease
from .machine_faults import raise_if_machine_fault

CONTACT_SHEET_FILE = "contact_sheet.png"
INDEX_FILE = "sources.json"
PREVIEW_SIZE = 256
DEFAULT_TIMEOUT = preparation.TIMEOUT_SECONDS["fixture"]
_MODELS_PER_PRUNE = 50


@dataclass(frozen=True)
class Source:
    model: str  # a model file, a prepared directory or "builtin:NAME"
    credit: Credit | None = None  # overrides the credit in the file
    name: str = ""  # of its directory; by default the file's name


@dataclass(frozen=True)
class Outcome:
    source: Source
    folders: tuple[Path, ...] = ()  # its prepared directories; the name is public API
    reason: str = ""  # why the source was skipped
    reused: bool = False  # nothing has changed since an earlier run


@dataclass(frozen=True)
class _IndexEntry:
    """A model's entry in `INDEX_FILE`. The field names are stored keys."""

    place: str  # a hash of the model's path
    sha256: str  # of the model file alone
    files: tuple[str, ...]  # its dependencies, relative to its directory
    whole_sha256: str  # of the model and its dependencies
    folders: tuple[str, ...]  # the names of its prepared directories
    has_unlisted_files: bool = False  # `files` omits paths that would disclose other directories


def prepare_files(
    sources: Iterable[Source],
    out: Path,
    kind: MoverKind = "fixture",
    on_outcome: Callable[[Outcome], None] = lambda outcome: None,
    picture_size: int = PREVIEW_SIZE,
    timeout: float = DEFAULT_TIMEOUT,
    overwrite: bool = False,
) -> list[Outcome]:
    """Create `out/NAME` for every fixture in `sources`, and a contact sheet of all of `out`.

    A model that fails is skipped, with a reason. A later run prepares only new or changed models,
    and keeps every edit to a fixture.toml. A `picture_size` of 0 renders no previews.
    `overwrite` allows replacing a contact sheet or a model.blend that Lumifarm did not write.
    """
    outcomes = []
    with Batch(out, kind, picture_size, timeout, overwrite) as batch:
        for source in sources:
            outcomes.append(batch.prepare(source))
            on_outcome(outcomes[-1])
        batch.write_contact_sheet()
    return outcomes


def claim_contact_sheet(output_directory: Path, overwrite: bool) -> None:
    """Raise LumifarmError if the contact sheet would replace a file that Lumifarm did not write."""
    path = output_directory / CONTACT_SHEET_FILE
    if path.exists():
        # Release 0.1.0 recorded no checksums, neither of its fixtures nor of its contact sheet.
        has_legacy_sheet = not any(output_directory.glob(f".{CONTACT_SHEET_FILE}.*")) and any(
            (directory / SHEET_FILE).exists() and not read_fixture(directory).files
            for directory in list_prepared_directories(output_directory)
        )
        with protect_output(path, overwrite or has_legacy_sheet):
            pass


class Batch:
    """`prepare_files`, one model at a time."""

    def __init__(
        self,
        out: Path,
        kind: MoverKind,
        picture_size: int,
        timeout: float = DEFAULT_TIMEOUT,
        overwrite: bool = False,
    ) -> None:
        self._output_directory, self._kind = out.absolute(), kind
        self._picture_size, self._timeout, self._overwrite = picture_size, timeout, overwrite
        self._cache = Cache(get_cache_directory(), Lease(get_cache_directory()))
        self._blender, self._prepared_count = BlenderProcess(), 0
        if picture_size and not is_prepared(out):
            claim_contact_sheet(out, overwrite)
        for path in list_stale_staging(out):
            remove_path(path)
        try:
            out.mkdir(parents=True, exist_ok=True)
            self._index = JsonIndex[_IndexEntry](
                self._output_directory / INDEX_FILE,
                "entries",
                _IndexEntry,
                lambda entry: entry.place,
            )
        except OSError as error:
            raise LumifarmError(f"cannot use {out} as a directory: {error.strerror}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._blender.close()
        prune_cache(self._cache.root)

    def prepare(self, source: Source) -> Outcome:
        try:
            directories, reused = self._ensure_directories(source)
            for directory in directories:
                if is_edited(directory):
                    self._require_replaceable(directory)
                    (cached,), _ = self._prepare_in_cache(Source(str(directory)))
                    with update_prepared_directory(directory) as staged:
                        shutil.copytree(cached, staged, dirs_exist_ok=True)
                    reused = False
                if self._picture_size and not (directory / SHEET_FILE).exists():
                    self._render("write_previews", directory, self._picture_size)
            return Outcome(source, directories, reused=reused)
        except LumifarmError as error:
            raise_if_machine_fault(source.model, error)
            return Outcome(source, reason=str(error))
        except OSError as error:
            raise_if_machine_fault(source.model, error)
            path = error.filename or self._output_directory
            return Outcome(source, reason=f"{path}: {error.strerror}")
        finally:
            self._cache.lease.release()

    def write_contact_sheet(self) -> None:
        directories = [
            path
            for path in list_prepared_directories(self._output_directory)
            if (path / SHEET_FILE).exists()
        ]
        if directories and self._picture_size and not is_prepared(self._output_directory):
            path = self._output_directory / CONTACT_SHEET_FILE
            with protect_output(path, self._overwrite):
                self._render("write_contact_sheet", directories, path)

    def _ensure_directories(self, source: Source) -> tuple[tuple[Path, ...], bool]:
        """Return the output directories of `source`, and whether they were already up to date."""
        path = Path(source.model).resolve()
        if is_prepared(path) and self._output_directory.resolve() in (path, path.parent):
            if not is_edited(path):
                validate_prepared_directory(path)
            return (path,), True
        is_builtin = source.model.startswith(BUILTIN_PREFIX)
        path_hash = hash_bytes(os.fsencode(source.model if is_builtin else path))
        main_file = path / RECORD_FILE if is_prepared(path) else path

        def hash_contents(files: Iterable[str]) -> str:
            paths = (path.parent / file for file in files)
            return path_hash if is_builtin else hash_model(main_file, paths)

        def find_unchanged(files: Sequence[str] | None) -> tuple[tuple[Path, ...], bool] | None:
            """`files` are the model's dependencies; with None, those that each entry lists."""
            for entry in self._index:
                if entry.sha256 != sha256 or (files is None and entry.has_unlisted_files):
                    continue
                directories = tuple(self._output_directory / name for name in entry.folders)
                whole_sha256 = hash_contents(entry.files if files is None else files)
                if entry.whole_sha256 == whole_sha256 and all(map(self._is_complete, directories)):
                    if is_builtin or path.is_dir():
                        return directories, True
                    credit = source.credit or read_credit(Path(source.model).absolute())
                    updates = [
                        _update_credit(directory, credit, entry.place == path_hash)
                        for directory in directories
                    ]
                    return directories, not any(updates)
            return None

        sha256 = hash_contents(())
        if unchanged := find_unchanged(None):
            return unchanged
        if is_prepared(path):
            validate_prepared_directory(path)
        prepared, dependencies = (
            ([path], [path / OVERRIDES_FILE])
            if is_prepared(path)
            else self._prepare_in_cache(source)
        )
        files = [_make_relative(file, path.parent) for file in dependencies]
        listed_files = tuple(filter(_is_nearby, files))
        has_unlisted_files = len(listed_files) < len(files)
        if has_unlisted_files and (unchanged := find_unchanged(files)):
            return unchanged
        names = self._assign_names(prepared, path_hash)
        if any(entry.place == path_hash and entry.whole_sha256 for entry in self._index):
            for name in names:
                self._require_replaceable(self._output_directory / name)
        entry = _IndexEntry(
            path_hash, sha256, listed_files, hash_contents(files), names, has_unlisted_files
        )
        # Reserve the names first, so that a run interrupted here copies the model again.
        self._index.put(replace(entry, whole_sha256=""))
        for directory, name in zip(prepared, names, strict=True):
            _copy_fixture(directory, self._output_directory / name)
        self._index.put(entry)
        return tuple(self._output_directory / name for name in names), False

    def _prepare_in_cache(self, source: Source) -> tuple[Sequence[Path], Sequence[Path]]:
        """Return the cached directories of `source`, and the paths of its dependencies."""
        path = None if source.model.startswith(BUILTIN_PREFIX) else Path(source.model).absolute()
        if self._prepared_count % _MODELS_PER_PRUNE == 0:
            prune_cache(self._cache.root)
        self._prepared_count += 1
        directories, files = preparation.prepare_source(
            preparation.AssetSource(
                self._kind, path, source.model, None, source.credit, source.name
            ),
            self._cache,
            self._blender,
            self._timeout,
        )
        # A cache entry stays valid if a dependency moves, so add where each one is now.
        resolved = filter(None, map(PathResolver(path).find, files)) if path else ()
        return directories, sorted({*files, *resolved})

    def _is_complete(self, directory: Path) -> bool:
        try:
            validate_prepared_directory(directory)
        except AssetCacheError:
            return False
        return read_fixture(directory).kind == self._kind

    def _require_replaceable(self, directory: Path) -> None:
        """A model.blend that does not match its record may contain the user's edits."""
        if not self._overwrite and (directory / MODEL_FILE).exists() and is_prepared(directory):
            try:
                validate_prepared_directory(directory)
            except AssetCacheError as error:
                raise LumifarmError(f"{error}; pass --overwrite to replace it") from None

    def _assign_names(self, prepared: Sequence[Path], path_hash: str) -> tuple[str, ...]:
        """A changed model keeps its directory names. Any other model gets unused names."""
        previous = next((entry.folders for entry in self._index if entry.place == path_hash), ())
        names = list(previous[: len(prepared)])
        taken = {fold_name(path.name) for path in self._output_directory.iterdir()}
        taken |= {fold_name(name) for entry in self._index for name in entry.folders}
        for directory in prepared[len(names) :]:
            names.append(make_unique_name(directory.name, taken))
            taken.add(fold_name(names[-1]))
        return tuple(names)

    def _render(self, function: str, *arguments: object) -> None:
        self._blender.call(f"fixtures.previews:{function}", *arguments, timeout=self._timeout)


def _copy_fixture(source: Path, target: Path) -> None:
    """Copy a prepared directory under the name of `target`, and keep an edited fixture.toml."""
    with update_prepared_directory(target) as staged:
        shutil.copytree(source, staged, dirs_exist_ok=True)
        write_fixture(staged, replace(read_fixture(staged), name=target.name))
        if read_overrides(target) != Overrides():
            (staged / OVERRIDES_FILE).unlink(missing_ok=True)


def _update_credit(directory: Path, credit: Credit, is_same_path: bool) -> bool:
    """Store the source's current `credit` without preparing it again. Return whether it changed.

    A copy of the model at another path can only add a missing license.
    """
    record = read_fixture(directory)
    adds_license = credit.licence and not record.origin.credit.licence
    if credit == record.origin.credit or not (is_same_path or adds_license):
        return False
    origin, credit = replace(record.origin, credit=credit), record.overrides.credit or credit
    values = replace(record.values, credit=credit)
    with staging_directory(directory.parent) as staged:
        write_fixture(staged, replace(record, origin=origin, credit=credit, values=values))
        (staged / RECORD_FILE).replace(directory / RECORD_FILE)
    return True


def _is_nearby(relative_path: str) -> bool:
    """Accept a path under the model's directory, or directly in one of its siblings."""
    path = Path(relative_path)
    return not path.anchor and (
        ".." not in path.parts[1:] and (path.parts[:1] != ("..",) or len(path.parts) <= 3)
    )


def _make_relative(file: Path, start: Path) -> str:
    return os.path.relpath(file, start) if file.drive == start.drive else str(file)
