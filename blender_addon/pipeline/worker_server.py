"""The functions that a `Worker` calls in its child Blender."""

import faulthandler
import importlib
import math
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from lightdata.records import Manifest, Shot
from lightdata.schema import from_plain, to_plain
from lightdata.storage.base import Store, open_store
from lightdata.storage.retry import MIN_BYTES_PER_SECOND, RetryingStore

from ..process.protocol import send_reply
from .views import commit_to_existing_dataset

_MIN_PROGRESS_INTERVAL_SECONDS = 0.2
# Cycles' status while it loads or compiles kernels. It reports nothing more until that ends.
_COMPILE_STATUS = "may take a few minutes the first time"
_COMPILE_TIMEOUT_SECONDS = 4 * 3600  # only for a deadlocked GPU driver: compiling takes minutes
_STORE_TIMEOUT_FACTOR = 4  # a commit is several store calls, each with its own timeout

_renderer: Any = None
_asset_directories: dict[str, str] = {}  # by `Asset.sha256`
_last_progress_time = -math.inf


def open_renderer(
    factory: list[Any], manifest: Any, device: str, threads: int
) -> tuple[dict[str, str], str]:
    """Return the software versions and the device's name. See `WorkerConfig.renderer_factory`."""
    global _renderer

    def report_status(status: str = "") -> None:
        is_compiling = device != "cpu" and _COMPILE_STATUS in status
        _send_progress(_COMPILE_TIMEOUT_SECONDS if is_compiling else None)

    module, name = factory[0].split(":")
    _renderer, software = getattr(importlib.import_module(module), name)(
        *factory[1:],
        from_plain(Manifest, manifest, "the manifest"),
        lambda asset: Path(_asset_directories[asset.sha256]),
        device,
        threads,
        report_status,
    )
    faulthandler.enable()  # after Blender, whose own handler would log a crash to another file
    return software, _renderer.device


def get_compile_message() -> str | None:
    return _renderer.get_compile_message()


def warm_up() -> None:
    """Compile the GPU kernels, or wait while another process does."""
    _send_progress(_COMPILE_TIMEOUT_SECONDS)
    _renderer.warm_up()


def can_share_store(location: str, call_timeout: float, probe_name: str) -> bool:
    """Return True if this process can read and delete the driver's probe file."""
    _send_progress(_STORE_TIMEOUT_FACTOR * call_timeout)
    try:
        store = _open_store(location, call_timeout)
        store.read(probe_name)
        store.delete(probe_name)
    except (OSError, LumifarmError):
        return False
    return True


def sample_shot(index: int, asset_directories: dict[str, str]) -> Any:
    _asset_directories.update(asset_directories)
    return to_plain(_renderer.sample_shot(index))


def render_view(
    shot: Any,
    view: tuple[int, int],
    asset_directories: dict[str, str],
    location: str | None,
    call_timeout: float,
) -> dict[str, Any] | None:
    """Commit the view to `location` and return None, or else return it for the driver to commit."""
    _asset_directories.update(asset_directories)
    record, shard = _renderer.render_view(from_plain(Shot, shot, "the shot"), ViewId(*view))
    has_timed_out = False
    if location:
        upload_seconds = len(shard or b"") / MIN_BYTES_PER_SECOND
        _send_progress(_STORE_TIMEOUT_FACTOR * (call_timeout + upload_seconds))
        try:
            commit_to_existing_dataset(_open_store(location, call_timeout), (record, shard))
            return None
        except (OSError, LumifarmError) as error:  # the driver retries, and reports it
            has_timed_out = isinstance(error.__cause__, TimeoutError)
    path = None
    if shard is not None:
        path = Path(tempfile.gettempdir(), "shard.tar")
        path.write_bytes(shard)
    return {"record": to_plain(record), "shard_path": path, "store_timed_out": has_timed_out}


@cache
def _open_store(location: str, call_timeout: float) -> Store:
    return RetryingStore(open_store(location, call_timeout), 0, call_timeout)


def _send_progress(timeout: float | None) -> None:
    """A `timeout` replaces the parent's hang timeouts until the next progress message."""
    global _last_progress_time
    now = time.monotonic()
    if timeout or now - _last_progress_time > _MIN_PROGRESS_INTERVAL_SECONDS:
        _last_progress_time = -math.inf if timeout else now
        send_reply("progress", timeout=timeout)
