"""Computes cache keys, and prepares the sources that are not cached in child Blender processes."""

import os
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

from lightdata.errors import LumifarmError
from lightdata.hashing import hash_json
from lightdata.records import AssetKind, Credit
from lightdata.schema import to_plain

from ..assets.credit_parser import read_credit
from ..assets.errors import AssetCacheError
from ..assets.hashing import hash_code
from ..assets.record import get_blender_version
from ..core.naming import fold_name
from ..fixtures.record import is_edited, is_prepared
from ..process.client import BlenderProcess, get_package_directory
from .cache import Cache, CacheEntry
from .eviction import measure_size, prune_cache, remove_path
from .integrity import validate_prepared_directory
from .machine_faults import create_machine_fault, raise_if_machine_fault, require_free_space
from .records import read_asset_record

TIMEOUT_SECONDS = {"room": 1200, "hdri": 600, "fixture": 300, "prop": 300}
_MAX_PROCESS_COUNT = 4
_MAX_STAGING_ATTEMPTS = 3
_STAGING_MARKER = ".staging"  # missing if the cache was deleted during a preparation
_SOURCES_PER_PROCESS = 8  # starting Blender costs about as much as preparing a few small models
# No other file can affect why a file of these types is rejected, so its error can be cached.
_SELF_CONTAINED_SUFFIXES = (".glb", ".usdz", ".fbx", ".hdr", ".exr")
# The code that determines a prepared asset's contents, relative to this add-on's package.
_ASSET_CODE = ("assets", "blender/compat.py", "core/naming.py", "library/preparation_worker.py")
_MOVER_CODE = ("fixtures", "core/geometry.py")


@dataclass(frozen=True)
class AssetSource:
    kind: AssetKind
    path: Path | None  # a file or a prepared directory; None for a built-in asset
    label: str  # "builtin:NAME", or the path relative to the recipe
    scale: float | None = None  # for a room: meters per unit
    credit: Credit | None = None  # for a fixture or prop: overrides the credit in the file
    name: str = ""  # for a fixture or prop: overrides the file's name


@dataclass(frozen=True)
class PreparationResult:
    directories: tuple[Path, ...] = ()
    dependencies: tuple[Path, ...] = ()  # including missing files
    error: str = ""


def prepare_source(
    source: AssetSource, cache: Cache, blender: BlenderProcess, timeout: float
) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    """Return the prepared directories and the dependencies of `source`, or raise LumifarmError."""
    lookup = _look_up_source(source, cache, get_blender_version())
    result = (
        _prepare_in_child(source, lookup, cache, blender, timeout)
        if isinstance(lookup, str)
        else lookup
    )
    if result.error:
        raise LumifarmError(result.error)
    return result.directories, result.dependencies


def prepare_sources(
    sources: Iterable[AssetSource], cache: Cache, log: Callable[[str], None]
) -> dict[AssetSource, PreparationResult]:
    """Prepare `sources` in parallel. A source that fails has an error in its result.

    A fault of the machine raises MachineFaultError instead.
    """
    results, missing_keys = {}, {}
    blender_version = get_blender_version()
    for source in sources:
        lookup = _look_up_source(source, cache, blender_version)
        if isinstance(lookup, str):
            missing_keys[source] = lookup
        else:
            results[source] = lookup
    prune_cache(cache.root)
    if missing_keys:
        results |= _prepare_in_parallel(missing_keys, cache, log)
        prune_cache(cache.root)
    return results


def _look_up_source(
    source: AssetSource, cache: Cache, blender_version: str
) -> PreparationResult | str:
    """Return the result for `source` if it needs no preparation, otherwise its cache key."""
    path = source.path
    try:
        if path and path.is_dir() and not _is_outdated(path):
            return PreparationResult((path,))
        key = _compute_key(source, cache, blender_version)
        cached = cache.find(key, path or cache.root)
    except LumifarmError as error:
        raise_if_machine_fault(f"{source.kind} {source.label}", error)
        return PreparationResult(error=str(error))
    except OSError as error:
        raise_if_machine_fault(f"{source.kind} {source.label}", error)
        return PreparationResult(error=f"cannot read {error.filename}: {error.strerror}")
    return _create_result(*cached) if cached else key


def _is_outdated(directory: Path) -> bool:
    """Return whether a prepared directory was edited, or predates geometry signatures."""
    record = read_asset_record(directory)
    lacks_signature = record.kind != "hdri" and not record.files
    return lacks_signature or (is_prepared(directory) and is_edited(directory))


def _compute_key(source: AssetSource, cache: Cache, blender_version: str) -> str:
    package, path = Path(__file__).parent.parent, source.path
    code = [package / name for name in _ASSET_CODE]
    code.append(get_package_directory("lightdata") / "geometry_signature.py")
    if source.kind in ("fixture", "prop"):
        code += [package / name for name in _MOVER_CODE]
    if path is None:
        contents = source.label
        code.append(get_package_directory("scenes"))
    elif path.is_dir():
        files = (file for pattern in ("*.json", "*.toml", "*.blend") for file in path.glob(pattern))
        contents = hash_json([cache.hash_file(file) for file in sorted(files)])
    else:  # the path determines which textures are found
        credit = to_plain(read_credit(path))
        contents = hash_json(str(path.absolute()), cache.hash_file(path), credit)
    options = source.kind, source.scale, to_plain(source.credit), source.name
    return hash_json(options, contents, blender_version, list(map(hash_code, code)))[:24]


def _create_result(directory: Path, entry: CacheEntry) -> PreparationResult:
    directories = tuple(directory / name for name in entry.directories)
    return PreparationResult(directories, tuple(map(Path, entry.dependencies)), entry.error)


def _prepare_in_parallel(
    keys: dict[AssetSource, str], cache: Cache, log: Callable[[str], None]
) -> dict[AssetSource, PreparationResult]:
    count = min(_MAX_PROCESS_COUNT, os.cpu_count() or 1, 1 + len(keys) // _SOURCES_PER_PROCESS)
    idle: SimpleQueue[BlenderProcess] = SimpleQueue()

    def prepare_in_idle_process(source: AssetSource) -> PreparationResult:
        blender, timeout = idle.get(), TIMEOUT_SECONDS[source.kind]
        try:
            return _prepare_in_child(source, keys[source], cache, blender, timeout)
        finally:
            idle.put(blender)

    results = {}
    with ExitStack() as stack:
        processes = [stack.enter_context(BlenderProcess()) for _ in range(count)]
        pool = stack.enter_context(ThreadPoolExecutor(count))
        for blender in processes:
            idle.put(blender)
            stack.callback(blender.abort)  # so that Ctrl+C does not wait for a slow import
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        log(f"preparing {len(keys)} new or changed asset{'s' * (len(keys) > 1)}")
        futures = {pool.submit(prepare_in_idle_process, source): source for source in keys}
        for done_count, future in enumerate(as_completed(futures), 1):
            source = futures[future]
            results[source] = future.result()
            if not results[source].error:
                log(f"prepared {source.kind} {source.label} ({done_count} of {len(keys)})")
    return results


def _prepare_in_child(
    source: AssetSource, key: str, cache: Cache, blender: BlenderProcess, timeout: float
) -> PreparationResult:
    for _ in range(_MAX_STAGING_ATTEMPTS):
        with cache.stage_entry() as staged, suppress(FileNotFoundError, AssetCacheError):
            (staged / _STAGING_MARKER).touch()
            try:
                return _fill_entry(source, key, cache, blender, timeout, staged)
            except LumifarmError:
                if (staged / _STAGING_MARKER).exists():
                    raise
    cause = (
        f"the cache {cache.root} was deleted or modified during {_MAX_STAGING_ATTEMPTS} attempts"
    )
    raise create_machine_fault(f"{source.kind} {source.label}", cause)


def _fill_entry(
    source: AssetSource,
    key: str,
    cache: Cache,
    blender: BlenderProcess,
    timeout: float,
    staged: Path,
) -> PreparationResult:
    """Raises FileNotFoundError or LumifarmError if `staged` is deleted or modified meanwhile."""
    path, subject = source.path and source.path.absolute(), f"{source.kind} {source.label}"
    options = source.scale, to_plain(source.credit), source.name
    arguments = source.kind, path or source.label, staged, *options
    reply, failure = None, ""
    try:
        reply = blender.call(
            "library.preparation_worker:prepare_asset", *arguments, timeout=timeout
        )
        failure = reply["error"]
        raise_if_machine_fault(subject, failure + (blender.read_log() if blender.pid else ""))
    except OSError as error:
        raise create_machine_fault(subject, f"cannot run Blender: {error}") from None
    except LumifarmError as error:
        raise_if_machine_fault(subject, error)
        failure = str(error)
    temporary_root = Path(tempfile.gettempdir())
    for directory in (temporary_root, staged) if failure else (temporary_root,):
        require_free_space(subject, directory, measure_size(path) if path else 0)
    (staged / _STAGING_MARKER).stat()
    is_self_contained = path and fold_name(path.suffix) in _SELF_CONTAINED_SUFFIXES
    if reply is None or (failure and not is_self_contained):
        return PreparationResult(error=failure)
    directory, entry = cache.publish_entry(key, path or cache.root, staged, **reply)
    try:
        for name in entry.directories:
            validate_prepared_directory(directory / name)
    except AssetCacheError:  # the entry's own hashes are those of the damaged files
        remove_path(directory)
        raise
    return _create_result(directory, entry)
