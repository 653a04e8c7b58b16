"""The on-disk cache of prepared assets, keyed by the contents of their sources."""

import contextlib
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.filesystem import publish_directory, staging_directory
from lightdata.hashing import hash_file, hash_json
from lightdata.schema import from_plain, parse_intact_json, to_json
from lightdata.storage.local import LocalStore

from ..assets.errors import MachineFaultError
from ..assets.path_resolution import PathResolver
from .eviction import remove_path
from .leases import Lease, get_process_lease

_ENTRY_FILE = "entry.json"
_MIN_MEMOIZED_BYTES = 1 << 20  # smaller files are hashed every time
_MTIME_RESOLUTION_SECONDS = 2  # on some file systems, two writes this close get the same mtime


@dataclass(frozen=True)
class CacheEntry:
    """The result of preparing one source."""

    directories: tuple[str, ...]  # relative to the entry
    dependencies: dict[str, str]  # from path to hash; "" for a missing file
    contents: dict[str, str]  # from path to hash, for every file in `directories`
    error: str = ""
    format: int = 2
    checksum: str = field(default="", compare=False, repr=False)  # filled in by `to_json`


class Cache:
    """A key has one entry for each state of its model's dependencies.

    Entries are published atomically and never change, so any number of jobs can share a cache.
    """

    def __init__(self, root: Path, lease: Lease | None = None) -> None:
        """`lease` protects the entries that are used; by default, until this process exits."""
        self.root = root.absolute()
        self.lease = lease or get_process_lease(self.root)

    def hash_file(self, path: Path) -> str:
        """Return the file's hash. A large file is reread only if its size or timestamps changed."""
        stat = path.stat()
        is_recent = time.time() - stat.st_mtime < _MTIME_RESOLUTION_SECONDS
        if stat.st_size < _MIN_MEMOIZED_BYTES or is_recent:
            return hash_file(path)
        stat_key = hash_json(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        return _hash_memoized(path, self.root / "hashes", stat_key)

    def has_hash(self, path: Path, expected: str) -> bool:
        """A mismatch is confirmed by reading the file, since a memoized hash can be damaged too."""
        return path.is_file() and (self.hash_file(path) == expected or hash_file(path) == expected)

    def find(self, key: str, model: Path) -> tuple[Path, CacheEntry] | None:
        """Return the intact entry for the current dependencies. A damaged entry is removed."""
        resolver = PathResolver(model)
        for directory in sorted((self.root / "assets" / key).glob("[!.]*")):
            entry = _read_entry(directory)
            if entry:
                if self._hash_dependencies(entry.dependencies, resolver) != entry.dependencies:
                    continue
                self.lease.add_path(directory)
                if self._is_intact(directory, entry):
                    return directory, entry
            # Another job may have replaced the damaged entry in the meantime.
            if _read_entry(directory) == entry:
                remove_path(directory)
        return None

    @contextlib.contextmanager
    def stage_entry(self) -> Iterator[Path]:
        """Yield an empty directory for `publish_entry`. Pruning removes that of a killed job."""
        try:
            with staging_directory(self.lease.ensure_directory()) as staged:
                yield staged
        except OSError as error:
            raise MachineFaultError(
                f"cannot write to the cache {self.root}: {error.strerror}; "
                "run `lumifarm cache prune --limit-gb 0`, "
                "or set LUMIFARM_CACHE to another directory"
            ) from None

    def publish_entry(
        self,
        key: str,
        model: Path,
        staged: Path,
        directories: Sequence[str],
        dependencies: Sequence[str],
        error: str,
    ) -> tuple[Path, CacheEntry]:
        hashes = self._hash_dependencies(dependencies, PathResolver(model))
        files = sorted(staged.glob("*/*.*"))
        contents = {file.relative_to(staged).as_posix(): hash_file(file) for file in files}
        entry = CacheEntry(tuple(directories), hashes, contents, error)
        (staged / _ENTRY_FILE).write_bytes(to_json(entry))
        target = self.root / "assets" / key / hash_json(hashes)[:12]
        self.lease.add_path(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            publish_directory(staged, target)
        except OSError:  # another job published the same entry first
            existing = _read_entry(target)
            if not (existing and self._is_intact(target, existing)):
                remove_path(target)
                publish_directory(staged, target)
        return target, entry

    def _is_intact(self, directory: Path, entry: CacheEntry) -> bool:
        try:
            return all(self.has_hash(directory / name, h) for name, h in entry.contents.items())
        except (LumifarmError, OSError):
            return False

    def _hash_dependencies(self, paths: Iterable[str], resolver: PathResolver) -> dict[str, str]:
        resolved = {path: resolver.find(Path(path)) for path in paths}
        return {path: self.hash_file(file) if file else "" for path, file in resolved.items()}


def _read_entry(directory: Path) -> CacheEntry | None:
    with contextlib.suppress(LumifarmError, OSError):
        plain = parse_intact_json((directory / _ENTRY_FILE).read_bytes())
        return from_plain(CacheEntry, plain, _ENTRY_FILE)
    return None


@lru_cache(maxsize=4096)
def _hash_memoized(path: Path, memo_directory: Path, stat_key: str) -> str:
    hashes = LocalStore(memo_directory)
    with contextlib.suppress(OSError):
        if re.fullmatch(rb"[0-9a-f]{64}", stored := hashes.read(stat_key)):
            return stored.decode()
    sha256 = hash_file(path)
    with contextlib.suppress(OSError):
        hashes.write(stat_key, sha256.encode())
    return sha256
