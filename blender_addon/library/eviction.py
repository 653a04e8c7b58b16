"""Measures the cache, and keeps it within its size limit."""

import contextlib
import math
import os
import re
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.filesystem import TEMPORARY_PREFIX

from .leases import LOCK_FILE, is_lease_expired, list_leases, read_leased_paths

LIMIT_VARIABLE = "LUMIFARM_CACHE_LIMIT_GB"
DEFAULT_LIMIT_GB = 20
BYTES_PER_GB = 10**9
ENTRY_PATTERNS = {
    "prepared assets": ("assets/*/*",),
    "assets from a driver": ("shipped/*",),
    "retrieval": ("retrieval/*/*", "retrieval/tables/*/*"),
    "add-on": ("panel/*", "panel/[!0-9a-f]*/*"),
    "file hashes": ("hashes/*",),
}
# Every entry is named by a hash. Other files in the cache directory are never removed.
_ENTRY_NAME = re.compile(r"[0-9a-f]{12,}(\.[\w.]+)?")
_STAGING_EXPIRY_SECONDS = 3600


@dataclass(frozen=True)
class EntryUsage:
    category: str
    path: Path
    byte_count: int
    last_used: float  # Unix time
    is_leased: bool


def get_cache_limit() -> int:
    """Return the size limit in bytes."""
    text = os.environ.get(LIMIT_VARIABLE, "").strip() or str(DEFAULT_LIMIT_GB)
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return round(float(text) * BYTES_PER_GB)
    raise LumifarmError(f"{LIMIT_VARIABLE} must be a non-negative number of GB, not {text!r}")


def list_entries(root: Path) -> list[EntryUsage]:
    """Return the entries of the cache in `root`, least recently used first."""
    leased_paths = read_leased_paths(root)
    # A lease on a prepared directory protects the entry that contains it.
    leased_ancestors = {parent for path in leased_paths for parent in path.parents}
    entries = []
    for category, patterns in ENTRY_PATTERNS.items():
        for path in {path for pattern in patterns for path in root.glob(pattern)}:
            if not _ENTRY_NAME.fullmatch(path.name):
                continue
            is_leased = path in leased_ancestors or bool(leased_paths & {path, *path.parents})
            with contextlib.suppress(OSError):  # another process removed it
                last_used = path.lstat().st_mtime
                entries.append(EntryUsage(category, path, measure_size(path), last_used, is_leased))
    return sorted(entries, key=lambda entry: entry.last_used)


def prune_cache(root: Path, limit: int | None = None) -> int:
    """Remove killed jobs' files, then the least recently used entries above `limit` bytes.

    Leased entries are kept, even above the limit. Return the number of bytes removed.
    """
    limit = get_cache_limit() if limit is None else limit
    removed_bytes = sum(map(remove_path, list_abandoned_directories(root)))
    entries = list_entries(root)
    excess_bytes = sum(entry.byte_count for entry in entries) - limit
    for entry in entries:
        if excess_bytes <= 0:
            break
        with contextlib.suppress(OSError):
            # A job that has leased the entry since it was listed has also updated its mtime.
            if not entry.is_leased and entry.path.lstat().st_mtime == entry.last_used:
                byte_count = remove_path(entry.path)
                removed_bytes, excess_bytes = removed_bytes + byte_count, excess_bytes - byte_count
                if _ENTRY_NAME.fullmatch(entry.path.parent.name):
                    entry.path.parent.rmdir()
    return removed_bytes


def list_abandoned_directories(root: Path) -> list[Path]:
    """Return the directories of killed jobs, in the cache and in the temporary directory."""
    directories = list_leases(root)
    with contextlib.suppress(OSError):
        for lock_path in Path(tempfile.gettempdir()).glob(f"lumifarm-*/{LOCK_FILE}"):
            is_own = os.name != "posix" or lock_path.parent.lstat().st_uid == os.getuid()
            if is_own and lock_path.stat().st_size:
                directories.append(lock_path.parent)
    return [*filter(is_lease_expired, directories), *list_stale_staging(root / "assets")]


def list_stale_staging(parent: Path) -> list[Path]:
    """Return the staging directories in `parent` that are too old to belong to a running job."""
    paths = []
    for path in parent.glob(TEMPORARY_PREFIX + "[0-9a-f]" * 32):
        with contextlib.suppress(OSError):
            if time.time() - path.lstat().st_mtime > _STAGING_EXPIRY_SECONDS:
                paths.append(path)
    return paths


def measure_size(path: Path) -> int:
    """Return the bytes in a file or directory tree, without following symbolic links."""
    byte_count = 0
    with contextlib.suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            return path.lstat().st_size
        for child in path.iterdir():
            byte_count += measure_size(child)
    return byte_count


def remove_path(path: Path) -> int:
    """Return the number of bytes removed. Needs no free disk space, and ignores errors."""
    byte_count = measure_size(path)
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        path.unlink()
    return byte_count - measure_size(path)
