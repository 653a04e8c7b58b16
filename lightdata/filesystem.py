"""Temporary directories, atomically published directories, and the user's cache directory."""

import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY_PREFIX = ".tmp-"


@contextmanager
def temporary_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="lumifarm-", ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a new hidden directory in `parent`, for `publish_directory`, and then remove it."""
    path = _get_temporary_path(parent)
    path.mkdir(parents=True)  # unlike `mkdtemp`, with the user's default permissions
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def publish_directory(staged: Path, target: Path, *, overwrite: bool = False) -> None:
    """Rename `staged` to `target`. Without `overwrite`, a non-empty `target` raises OSError."""
    if overwrite and target.exists():
        remove_directory(target)
    elif target.is_dir():
        target.rmdir()  # Windows cannot rename onto an empty directory
    staged.rename(target)


@contextmanager
def atomic_directory(target: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty directory that becomes `target` if the block raises no exception."""
    with staging_directory(target.parent) as staged:
        yield staged
        publish_directory(staged, target, overwrite=overwrite)


def remove_directory(path: Path) -> None:
    """Remove `path`. An interruption never leaves part of its contents under its name."""
    shutil.rmtree(path.rename(_get_temporary_path(path.parent)))


def _get_temporary_path(parent: Path) -> Path:
    return parent / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"


def get_cache_directory() -> Path:
    if configured := os.environ.get("LUMIFARM_CACHE", "").strip():
        return Path(configured).expanduser().absolute()
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "lumifarm", "cache")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "lumifarm"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lumifarm")
