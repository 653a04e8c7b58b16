"""The driver: one loop over futures that starts workers, assigns views and handles failures.

Blocking calls run in threads. Only the loop's thread reads or changes the scheduler.
"""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Literal, Protocol

from lightdata.commit import commit_failure
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from lightdata.records import Shot
from lightdata.storage.base import Store
from lightdata.storage.retry import RetryingStore
from lightdata.storage.temporary_names import create_temporary_name

from ..core.identity import is_denoised
from ..core.plan import Plan, ShotPlan
from ..library import AssetCacheError
from .asset_cache import list_shot_assets
from .backend import Backend, IncompatibleNodeError, WorkerClient
from .resources import Node, ResourceRequest, count_max_workers, count_workers_in_memory
from .scheduler import Scheduler
from .views import RenderedView, render_and_commit_view
from .worker import WorkerConfig, WorkerError, WorkerLostError

_UPDATE_SECONDS = 0.5
_MAX_THREADS = 1 << 16  # they start on demand, about one for each worker
_MAX_START_ATTEMPTS = 3
_WAIT_MESSAGE_SECONDS = 30
_PLACEMENT_GRACE_SECONDS = 10
# A view is seldom the cause of a kill, and fewer workers may fix a lack of memory.
_ATTEMPTS_BY_CAUSE = {"error": 1.0, "killed": 0.5, "memory": 0.5, "gpu": 0.5, "gpu_memory": 0.5}


class Listener(Protocol):
    def log_message(self, text: str) -> None:
        """Show a message. Any thread may call this."""

    def update(self, done: int, total: int, workers: int, seconds_left: float | None) -> None: ...


class _WorkerHandle:
    """The driver's state of one worker. It is also the `Renderer` that calls that worker."""

    def __init__(
        self,
        client: WorkerClient,
        config: WorkerConfig,
        plan: Plan,
        asset_directories: dict[str, Path],
    ) -> None:
        device = config.device if client.resources.uses_gpu else "cpu"
        self.client = client
        self.config = replace(config, device=device, threads=client.resources.threads)
        # "pending" has no node yet. "retired" only holds its resources.
        self.state: Literal["pending", "active", "retired"] = "pending"
        self.failed_start_count = 0
        self.shot_cache: dict[int, Shot] = {}
        self._plan, self._asset_directories = plan, asset_directories

    @property
    def node(self) -> Node:
        assert self.client.node
        return self.client.node

    @property
    def gpu_key(self) -> tuple[str, str] | None:
        return (self.node.id, self.client.gpu_id) if self.client.resources.uses_gpu else None

    def sample_shot(self, index: int) -> Shot:
        return self._call_with_assets(self._plan.get_shot_plan(index), "sample_shot", index)

    def render_view(self, shot: Shot, view: ViewId) -> RenderedView | None:
        return self._call_with_assets(shot, "render_view", shot, view)

    def _call_with_assets(self, shot: Shot | ShotPlan, method: str, *arguments: Any) -> Any:
        try:
            directories = {
                asset.sha256: self.client.transfer_asset(self._asset_directories[asset.sha256])
                for asset in list_shot_assets(self.config.manifest, shot)
            }
            return self.client.call(method, *arguments, directories)
        except WorkerError as error:
            if error.cause == "assets":
                raise AssetCacheError(error.reason) from None
            raise


class Driver:
    def __init__(
        self,
        backend: Backend,
        config: WorkerConfig,
        request: ResourceRequest,
        asset_directories: dict[str, Path],
        store: Store,
        listener: Listener,
        rebuild_assets: Callable[[], None] = lambda: None,
    ) -> None:
        """`rebuild_assets` prepares damaged assets again, and updates `asset_directories`."""
        self._rebuild_assets = rebuild_assets
        self._backend, self._config, self._request = backend, config, request
        self._asset_directories, self._listener = asset_directories, listener
        self._plan, self._cancelled = Plan(config.manifest), threading.Event()
        timeouts = config.timeouts.store_retry_timeout, config.timeouts.store_call_timeout
        self._store = RetryingStore(store, *timeouts, listener.log_message, self._cancelled)
        self._executor = ThreadPoolExecutor(_MAX_THREADS)
        self._callbacks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._workers: set[_WorkerHandle] = set()
        self._idle_workers: list[_WorkerHandle] = []
        self._nodes: dict[str, Node] = {}
        self._rejections: dict[str, str] = {}  # the last reason, by node ID
        self._max_workers_by_gpu: dict[tuple[str, str], int] = {}
        self._failure_logs: dict[ViewId, list[str]] = defaultdict(list)
        self._logged_messages: set[str] = set()
        self._message_lock = threading.Lock()
        self._last_active_time = time.monotonic()
        self._creation_failure_count = 0  # of workers that never reached a node, since a start

    def render_views(self, views: list[ViewId], total: int) -> None:
        """Return when each of `views` is committed or marked as failed. Call it only once.

        `total` includes the views that are already done, for the progress display.
        """
        scheduler = self._scheduler = Scheduler(
            views, lambda index: self._plan.get_shot_plan(index).room
        )
        next_update_time = 0.0
        try:
            while scheduler.unfinished_count:
                if (now := time.monotonic()) >= next_update_time:
                    next_update_time = now + _UPDATE_SECONDS
                    self._reconcile_workers()
                    done = total - scheduler.unfinished_count
                    seconds_left = scheduler.estimate_seconds_left(now)
                    self._listener.update(done, total, scheduler.worker_count, seconds_left)
                try:
                    callback = self._callbacks.get(timeout=_UPDATE_SECONDS)
                except Empty:
                    continue
                callback()
                self._assign_views()
        finally:
            self._cancelled.set()
            for worker in self._workers:
                self._executor.submit(worker.client.close)
            self._executor.shutdown()
        self._listener.update(total, total, 0, 0)

    def _submit_call(self, call: Callable[[], Any], on_done: Callable[[Future[Any]], None]) -> None:
        """Run `call` in a thread, and then `on_done` in the loop."""
        future = self._executor.submit(call)
        future.add_done_callback(lambda _: self._callbacks.put(partial(on_done, future)))

    def _log_once(self, text: str) -> None:
        with self._message_lock:
            if text not in self._logged_messages:
                self._logged_messages.add(text)
                self._listener.log_message(text)

    def _list_active_workers(self) -> list[_WorkerHandle]:
        return [worker for worker in self._workers if worker.state == "active"]

    def _count_missing_workers(self) -> int:
        unfinished_count = self._scheduler.unfinished_count
        max_count = min(self._request.workers or unfinished_count, unfinished_count)
        return max(max_count - len(self._list_active_workers()), 0)

    def _reconcile_workers(self) -> None:
        previous_nodes = self._nodes
        self._nodes = {node.id: node for node in self._backend.list_nodes()}
        for node_id in previous_nodes.keys() - self._nodes.keys():
            self._listener.log_message(f"{previous_nodes[node_id].name} has left the cluster")
        for worker in [w for w in self._workers if w.state == "retired"]:
            if worker.node.id not in self._nodes:
                self._close_worker(worker)
        for client in self._backend.request_workers(self._count_missing_workers()):
            worker = _WorkerHandle(client, self._config, self._plan, self._asset_directories)
            self._workers.add(worker)
            self._connect_worker(worker)
        if self._list_active_workers():
            self._last_active_time = time.monotonic()
        else:
            self._check_inactivity(time.monotonic() - self._last_active_time)

    def _check_inactivity(self, seconds: float) -> None:
        """Raise if no worker can start. Otherwise say what the run is waiting for."""
        is_pending = any(worker.state == "pending" for worker in self._workers)
        if self._nodes and self._nodes.keys() <= self._rejections.keys():
            if not is_pending or seconds > _PLACEMENT_GRACE_SECONDS:
                reasons = "; ".join(self._rejections[node_id] for node_id in self._nodes)
                raise LumifarmError(f"no worker can render: {reasons}")
        elif not self._nodes:
            kind = "CPUs" if self._request.device in ("auto", "cpu") else "a GPU"
            self._log_once(f"the cluster has no node with {kind}; waiting for one to join")
        elif seconds > _WAIT_MESSAGE_SECONDS:
            self._log_once("waiting for free CPUs or GPUs on the cluster; see `ray status`")

    def _connect_worker(self, worker: _WorkerHandle) -> None:
        def connect_after_backoff() -> None:
            self._cancelled.wait(worker.failed_start_count / 2)
            worker.client.connect()

        self._scheduler.remove_worker(worker)  # no view must wait for a worker that may not return
        worker.state = "pending"
        self._submit_call(connect_after_backoff, partial(self._on_connected, worker))

    def _on_connected(self, worker: _WorkerHandle, future: Future[None]) -> None:
        if error := future.exception():
            self._handle_start_error(worker, error)
        elif not self._count_missing_workers():
            self._close_worker(worker)
        elif self._is_gpu_full(worker) or self._is_memory_full(worker):
            self._retire_worker(worker)
        else:
            worker.state = "active"
            start = partial(self._start_worker, worker)
            self._submit_call(start, partial(self._on_started, worker))

    def _is_gpu_full(self, worker: _WorkerHandle) -> bool:
        """A GPU's first worker sets its limit: later ones see the memory that the others left."""
        if worker.gpu_key is None:
            return False
        limit = math.ceil(count_max_workers(worker.node, self._request) / worker.node.gpu_count)
        limit = self._max_workers_by_gpu.setdefault(worker.gpu_key, limit)
        return self._count_gpu_workers(worker) >= limit

    def _is_memory_full(self, worker: _WorkerHandle) -> bool:
        """On a cluster of unequal nodes, a node's CPUs can admit more workers than its memory."""
        if worker.gpu_key or self._request.workers:
            return False
        return self._count_node_workers(worker.node) >= count_workers_in_memory(
            worker.node, self._request
        )

    def _count_node_workers(self, node: Node) -> int:
        return sum(worker.node.id == node.id for worker in self._list_active_workers())

    def _count_gpu_workers(self, worker: _WorkerHandle) -> int:
        return sum(other.gpu_key == worker.gpu_key for other in self._list_active_workers())

    def _start_worker(self, worker: _WorkerHandle) -> None:
        """Runs in a thread."""
        client, name = worker.client, worker.node.name
        software, device_name = client.call("start", worker.config)
        if worker.config.device == "auto" and device_name != "CPU":
            worker.config = replace(worker.config, device="gpu")  # no CPU fallback on a restart
        _validate_software(software, self._config)
        self._log_once(f"{name} renders on {device_name}")
        if client.resources.uses_gpu:
            if message := client.call("get_compile_message"):
                self._log_once(f"{name} is {message}")
            client.call("warm_up")
        # Twice, since the first attempt may coincide with an outage.
        if not (self._connect_store(client) or self._connect_store(client)):
            self._log_once(
                f"{name} cannot write to {self._store.location}, "
                "so its views come back through the driver"
            )

    def _connect_store(self, client: WorkerClient) -> bool:
        probe_name = create_temporary_name()
        self._store.write(probe_name, b"probe")
        try:
            return client.call("connect_store", self._store.url, probe_name)
        finally:
            self._store.delete(probe_name)

    def _on_started(self, worker: _WorkerHandle, future: Future[None]) -> None:
        if error := future.exception():
            self._handle_start_error(worker, error)
        else:
            worker.failed_start_count = self._creation_failure_count = 0
            self._scheduler.add_worker(worker, worker.node.id)
            self._idle_workers.append(worker)

    def _handle_start_error(self, worker: _WorkerHandle, error: BaseException) -> None:
        if isinstance(error, CancelledError):  # the backend has withdrawn the request
            self._close_worker(worker)
        elif isinstance(error, IncompatibleNodeError):
            self._record_rejection(worker.node, str(error))
            self._backend.exclude_node(worker.node)
            self._close_worker(worker)
        elif isinstance(error, WorkerError):
            worker.failed_start_count += 1
            if worker.failed_start_count < _MAX_START_ATTEMPTS:
                self._connect_worker(worker)
            elif worker.client.node is None:
                self._log_once(f"a worker did not start: {error.reason}")
                self._close_worker(worker)
                self._creation_failure_count += 1
                is_persistent = self._creation_failure_count >= _MAX_START_ATTEMPTS
                if is_persistent and not self._list_active_workers():
                    raise LumifarmError(f"no worker can be created: {error.reason}")
            else:  # another GPU of the node may still work
                self._record_rejection(worker.node, f"cannot start a worker: {error.reason}")
                self._retire_worker(worker)
        else:
            raise error

    def _record_rejection(self, node: Node, reason: str) -> None:
        self._rejections[node.id] = f"{node.name} {reason}"
        self._log_once(f"excluded: {node.name} {reason}")

    def _retire_worker(self, worker: _WorkerHandle) -> None:
        self._scheduler.remove_worker(worker)
        worker.state = "retired"
        self._executor.submit(worker.client.stop_blender)

    def _close_worker(self, worker: _WorkerHandle) -> None:
        self._workers.remove(worker)
        self._executor.submit(worker.client.close)

    def _assign_views(self) -> None:
        workers, self._idle_workers = self._idle_workers, []
        for worker in workers:
            if view := self._scheduler.assign_view(worker, time.monotonic()):
                call = partial(self._render_view, worker, view)
                self._submit_call(call, partial(self._on_view_done, worker, view))
            else:
                self._idle_workers.append(worker)

    def _render_view(self, worker: _WorkerHandle, view: ViewId) -> bool:
        """Runs in a thread."""

        def restore_assets() -> None:
            self._rebuild_assets()
            worker.client.reset_transfers()

        try:
            return render_and_commit_view(
                worker, self._store, view, worker.shot_cache, restore_assets
            )
        except AssetCacheError as error:
            raise WorkerError(str(error), "assets") from None

    def _on_view_done(self, worker: _WorkerHandle, view: ViewId, future: Future[bool]) -> None:
        try:
            self._scheduler.finish_view(worker, time.monotonic(), was_rendered=future.result())
        except WorkerError as error:
            self._handle_view_error(worker, view, error)
        else:
            self._failure_logs.pop(view, None)
            self._idle_workers.append(worker)

    def _handle_view_error(self, worker: _WorkerHandle, view: ViewId, error: WorkerError) -> None:
        node, gpu_key = worker.node, worker.gpu_key
        if error.cause in ("assets", "disk"):  # a fault of the node, not of the view
            self._scheduler.fail_view(worker, attempts=0)
            self._record_rejection(node, f"cannot render: {error.reason}")
            self._retire_worker(worker)
            return
        if error.cause == "gpu_memory" and gpu_key and self._count_gpu_workers(worker) > 1:
            self._fail_view(worker, view, error, attempts=0)
            self._retire_worker(worker)
            self._max_workers_by_gpu[gpu_key] = self._count_gpu_workers(worker)
            self._listener.log_message(f"a GPU of {node.name} is full: one worker fewer")
            return
        self._fail_view(worker, view, error, _ATTEMPTS_BY_CAUSE[error.cause])
        if error.cause == "memory" and self._count_node_workers(node) > 1:
            self._retire_worker(worker)
            self._listener.log_message(f"{node.name} is short of memory: one worker fewer")
        elif isinstance(error, WorkerLostError) or error.cause == "gpu":
            self._connect_worker(worker)  # if its GPU is lost, it fails to start
        else:
            self._idle_workers.append(worker)

    def _fail_view(
        self, worker: _WorkerHandle, view: ViewId, error: WorkerError, attempts: float
    ) -> None:
        logs, name = self._failure_logs[view], worker.node.name
        logs.append(f"Attempt {len(logs) + 1}, on {name}: {error.log}")
        is_permanent = self._scheduler.fail_view(worker, attempts)
        outcome = "is marked as failed" if is_permanent else "will be tried again"
        self._listener.log_message(f"{view.key} failed on {name} and {outcome}: {error.reason}")
        if is_permanent:
            log = "\n".join([*self._failure_logs.pop(view), error.reason])
            commit_failure(self._store, view, log)


def _validate_software(software: dict[str, str], config: WorkerConfig) -> None:
    """A worker may have any Blender that opens the prepared assets and denoises as required."""
    major, required_major = (
        int(version.partition(".")[0]) for version in (software["blender"], config.blender_version)
    )
    if major < required_major:
        raise IncompatibleNodeError(
            f"has Blender {software['blender']}, which cannot open assets prepared by "
            f"{config.blender_version}; install Blender {required_major} or later there"
        )
    if is_denoised(config.manifest) and software["denoiser"] == "none":
        raise IncompatibleNodeError(
            "has a Blender with no denoiser, but the dataset is denoised; install another there"
        )
