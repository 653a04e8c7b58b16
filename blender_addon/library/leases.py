"""Leases: locked directories that list the cache entries in use and hold staging directories.

The operating system releases the lock when its process exits, so a killed job holds no lease.
"""

import atexit
import contextlib
import os
import shutil
import threading
import time
import uuid
from functools import cache
from pathlib import Path
from typing import BinaryIO, Self

from ..core.file_lock import try_lock_file
from ..process.client import LOCK_FILE

_LEASES_DIRECTORY = "leases"
_PATHS_FILE = "paths.txt"
_UNLOCKED_EXPIRY_SECONDS = 24 * 3600  # for file systems without locks


class Lease:
    def __init__(self, cache_root: Path) -> None:
        self._root = cache_root
        self._directory = cache_root / _LEASES_DIRECTORY / uuid.uuid4().hex
        self._paths: set[str] = set()
        self._lock_file: BinaryIO | None = None
        self._mutex = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def add_path(self, path: Path) -> None:
        """Protect `path` from eviction, and update its time of last use.

        Does nothing if `path` is outside the cache, or if the cache is not writable.
        """
        if not path.is_relative_to(self._root):
            return
        name = path.relative_to(self._root).as_posix()
        with self._mutex, contextlib.suppress(OSError):
            directory = self.ensure_directory()
            if name not in self._paths:
                with (directory / _PATHS_FILE).open("a", encoding="utf-8") as file:
                    file.write(f"{name}\n")
                self._paths.add(name)
            os.utime(directory)
            os.utime(path)

    def ensure_directory(self) -> Path:
        """Return the lease's directory. It is created again if the cache was deleted."""
        with self._mutex:
            if self._lock_file is None or not (self._directory / LOCK_FILE).exists():
                self._close_lock_file()
                self._directory.mkdir(parents=True, exist_ok=True)
                self._lock_file = (self._directory / LOCK_FILE).open("wb", 0)
                with contextlib.suppress(OSError):  # a file system without locks
                    if try_lock_file(self._lock_file.fileno()):
                        self._lock_file.write(b"locked")
                lines = "".join(f"{name}\n" for name in self._paths)
                (self._directory / _PATHS_FILE).write_text(lines, "utf-8")
            return self._directory

    def release(self) -> None:
        """Release all paths. The lease can be used again."""
        with self._mutex:
            self._close_lock_file()
            self._paths.clear()
            shutil.rmtree(self._directory, ignore_errors=True)

    def _close_lock_file(self) -> None:
        if self._lock_file:
            self._lock_file.close()
        self._lock_file = None


@cache
def get_process_lease(cache_root: Path) -> Lease:
    """Return the lease that lasts until this process exits."""
    lease = Lease(cache_root)
    atexit.register(lease.release)
    return lease


def list_leases(cache_root: Path) -> list[Path]:
    return list(cache_root.glob(f"{_LEASES_DIRECTORY}/{'[0-9a-f]' * 32}"))


def read_leased_paths(cache_root: Path) -> set[Path]:
    paths: set[Path] = set()
    for directory in list_leases(cache_root):
        with contextlib.suppress(OSError):
            if not is_lease_expired(directory):
                names = (directory / _PATHS_FILE).read_text("utf-8", "replace").splitlines()
                paths.update(cache_root / name for name in names)
    return paths


def is_lease_expired(directory: Path) -> bool:
    """Return whether the process that locked `directory` has exited."""
    with contextlib.suppress(OSError), (directory / LOCK_FILE).open("r+b") as file:
        if os.fstat(file.fileno()).st_size:  # the owner writes only after it has taken the lock
            return try_lock_file(file.fileno())
    with contextlib.suppress(OSError):
        return time.time() - directory.stat().st_mtime > _UNLOCKED_EXPIRY_SECONDS
    return False
