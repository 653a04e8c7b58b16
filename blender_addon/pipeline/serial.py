"""Rendering a job in this Blender process, one view after another."""

import time
import traceback
from collections.abc import Callable
from typing import Any

from lightdata.commit import commit_failure
from lightdata.errors import LumifarmError
from lightdata.formatting import format_count
from lightdata.layout import ViewId
from lightdata.records import Shot
from lightdata.status import DatasetStatus, mark_view_started, read_status
from lightdata.storage.base import Store
from lightdata.storage.retry import RetryingStore, StoreUnavailableError

from ..core.recipe import Device
from ..gpu.errors import GpuError
from ..library import AssetCacheError
from ..process.usage import get_full_disk_message
from .asset_cache import AssetRebuildError
from .job import Job, claim_views
from .renderer import DatasetRenderer
from .views import render_and_commit_view
from .worker import Timeouts

Event = dict[str, Any]  # "event" is "notice", "error" (both with "text") or "progress"
_MAX_GPU_ATTEMPTS = 2  # per view; a GPU failure is seldom caused by the view


class EventListener:
    """A `Listener` that reports events. It reports progress only when a view has finished."""

    def __init__(self, on_event: Callable[[Event], None]) -> None:
        self._on_event, self._done = on_event, -1

    def log_message(self, text: str) -> None:
        self._on_event({"event": "notice", "text": text})

    def update(self, done: int, total: int, workers: int, seconds_left: float | None) -> None:
        # The panel shows notices, such as the one about compiling, until the first progress.
        has_started = workers > 0 or self._done >= 0 or done == total
        if has_started and done != self._done:
            self._done = done
            counts = {"done": done, "total": total, "seconds_left": seconds_left}
            self._on_event({"event": "progress", **counts})


def run_serial(
    job: Job,
    store: Store,
    device: Device,
    part: tuple[int, int],
    on_event: Callable[[Event], None],
    on_view: Callable[[ViewId], None] = lambda view: None,
) -> DatasetStatus:
    """Render a part's unfinished views. One that raises is marked as failed, and the rest go on."""
    listener, timeouts = EventListener(on_event), Timeouts()
    store = RetryingStore(
        store, timeouts.store_retry_timeout, timeouts.store_call_timeout, listener.log_message
    )
    views, status = claim_views(job.manifest, store, part)
    attempted = {*status.failed, *status.started}  # last, since one of them may crash Blender
    unfinished = sorted(status.unfinished, key=lambda view: view in attempted)
    if not unfinished:
        return status

    def open_renderer() -> DatasetRenderer:
        renderer = DatasetRenderer(job.manifest, job.get_asset_directory, device)
        if notice := renderer.get_compile_message():
            listener.log_message(notice)
        renderer.warm_up()
        return renderer

    renderer = open_renderer()
    if device == "auto" and renderer.device != "CPU":
        device = "gpu"  # so that a lost GPU ends the run, which would be far slower on the CPU
    listener.log_message(f"rendering {format_count(len(unfinished), 'view')} on {renderer.device}")
    done_count, start_time = len(views) - len(unfinished), time.monotonic()
    listener.update(done_count, len(views), 1, None)
    shot_cache: dict[int, Shot] = {}
    for count, view in enumerate(unfinished, 1):
        on_view(view)
        for _ in range(_MAX_GPU_ATTEMPTS):
            error = _try_view(job, renderer, store, view, shot_cache)
            if error is None:
                break
            listener.log_message(f"{view.key} failed: {error}")
            renderer = open_renderer()
            if not isinstance(error, GpuError):
                break
        seconds_left = (time.monotonic() - start_time) / count * (len(unfinished) - count)
        listener.update(done_count + count, len(views), 1, seconds_left)
    return read_status(store, views)


def _try_view(
    job: Job, renderer: DatasetRenderer, store: Store, view: ViewId, shot_cache: dict[int, Shot]
) -> Exception | None:
    """Return the exception if the view failed; its traceback is then in the failure log.

    A fault of the store, the cache or the temporary disk is raised instead.
    """
    mark_view_started(store, view)
    store.delete(view.failure_log)
    failure = None
    try:
        render_and_commit_view(renderer, store, view, shot_cache, job.rebuild_assets)
    except (StoreUnavailableError, AssetCacheError, AssetRebuildError):
        raise
    except Exception as error:
        if message := get_full_disk_message():
            raise LumifarmError(f"{message}, and run again to resume") from None
        commit_failure(store, view, traceback.format_exc())
        failure = error
    store.delete(view.start_marker)
    return failure
