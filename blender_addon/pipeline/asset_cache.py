"""Detecting prepared assets that are lost or damaged during a run, and preparing them again."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.records import Asset, Manifest, Shot

from ..core.plan import ShotPlan
from ..library import AssetCacheError, validate_prepared_directory

AssetDirectories = dict[str, Path]  # prepared assets, by `Asset.sha256`
_RESUME_HINT = "Finished views are kept; run again to resume"


class AssetRebuildError(LumifarmError):
    """A damaged asset cannot be prepared again, which ends the run."""


def list_shot_assets(manifest: Manifest, shot: Shot | ShotPlan) -> list[Asset]:
    names = {("room", shot.room), (shot.kind, shot.mover), ("hdri", shot.ambient.hdri)}
    return [asset for asset in manifest.assets if (asset.kind, asset.name) in names]


@contextlib.contextmanager
def check_asset_files(directories: Sequence[Path]) -> Iterator[None]:
    """Raise AssetCacheError unless `directories` are valid throughout the block.

    That error replaces any exception of the block, since a damaged file can cause one.
    """
    stats = [_read_file_stats(directory) for directory in directories]
    for directory in directories:
        validate_prepared_directory(directory)
    try:
        yield
    finally:
        # Another process may have rebuilt a directory, so it is not enough that it is valid now.
        for directory, expected in zip(directories, stats, strict=True):
            if _read_file_stats(directory) != expected:
                raise AssetCacheError(f"the prepared asset {directory} changed while it was in use")


def _read_file_stats(directory: Path) -> dict[Path, tuple[int, ...]]:
    stats: dict[Path, tuple[int, ...]] = {}
    with contextlib.suppress(OSError):
        for path in directory.glob("[!.]*"):
            stat = path.stat()
            stats[path] = stat.st_ino, stat.st_size, stat.st_mtime_ns
    return stats


class AssetRebuilder:
    """Prepares a job's damaged assets again, and updates `directories`. Any thread may call it."""

    def __init__(
        self,
        assets: Sequence[Asset],
        directories: AssetDirectories,
        prepare_assets: Callable[[], AssetDirectories],
    ) -> None:
        self._assets, self._directories, self._prepare_assets = assets, directories, prepare_assets
        self._lock = threading.Lock()

    def rebuild_assets(self) -> None:
        with self._lock:
            damaged = [a for a in self._assets if not _is_valid(self._directories[a.sha256])]
            try:
                prepared = self._prepare_assets() if damaged else {}
            except (LumifarmError, OSError) as error:
                raise AssetRebuildError(f"{error}. {_RESUME_HINT}") from None
            for asset in damaged:
                if asset.sha256 not in prepared:
                    raise AssetRebuildError(
                        f"{asset.kind} {asset.source} cannot be prepared again: its source has "
                        f"changed or is unreadable. {_RESUME_HINT}"
                    )
                self._directories[asset.sha256] = prepared[asset.sha256]


def _is_valid(directory: Path) -> bool:
    try:
        validate_prepared_directory(directory)
    except AssetCacheError:
        return False
    return True
