"""Workers as Ray actors. Import this only through `connection.open_ray_backend`.

Ray places the actors, restarts them and assigns their GPUs. Actors that wait for resources are
the demand that an autoscaler sees.
"""

import contextlib
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, OutOfMemoryError, RayActorError, RayError

from blender_addon.gpu.capacity import (
    MAX_WORKERS_PER_GPU,
    VISIBLE_DEVICES_VARIABLES,
    query_free_memory,
)
from blender_addon.pipeline.backend import IncompatibleNodeError
from blender_addon.pipeline.resources import (
    CORES_PER_GPU_WORKER,
    Node,
    ResourceRequest,
    WorkerResources,
    count_max_workers,
    count_workers_in_memory,
    plan_workers,
)
from blender_addon.pipeline.worker import Worker, WorkerError, WorkerLostError, get_code_version
from lightdata.errors import LumifarmError

from .asset_transfer import AssetManifest

_PACKAGES = ("lightdata", "scenes", "blender_addon", "farm")
_POLL_SECONDS = 0.5
_STOP_TIMEOUT_SECONDS = 2
_RESTART_TIMEOUT_SECONDS = 60  # Ray does not restart an actor that is unresponsive but alive
_GPU_PRIORITY_SECONDS = 30
_MIN_PENDING_LIMIT = 32  # the limit grows with the number of placed workers
_MAX_CACHED_FILES = 32  # in the object store
_GPU_RESOURCE_UNITS = 10_000  # Ray divides a GPU no finer


@dataclass(frozen=True)
class _ActorSpec:
    resources: WorkerResources
    num_cpus: int  # 0 on a GPU, so that a worker never waits for CPUs beside a free GPU
    num_gpus: float
    excluded_node_ids: tuple[str, ...]


class RayBackend:
    def __init__(self, request: ResourceRequest, view_count: int) -> None:
        self._request, self._max_count = request, min(request.workers or view_count, view_count)
        self._start_time = time.monotonic()
        self._clients: list[RayWorkerClient] = []
        self._excluded_node_ids: frozenset[str] = frozenset()
        self.actor_class = _create_actor_class()
        self.get_asset_manifest = cache(AssetManifest.from_directory)
        self.put_file = lru_cache(_MAX_CACHED_FILES)(lambda path: ray.put(path.read_bytes()))
        # Held during a transfer, so that an asset is sent to each node once.
        self.transfer_locks: dict[tuple[str, Path], threading.Lock] = defaultdict(threading.Lock)

    def list_nodes(self) -> list[Node]:
        return [node for node in _list_live_nodes() if count_max_workers(node, self._request)]

    def exclude_node(self, node: Node) -> None:
        self._excluded_node_ids |= {node.id}

    def request_workers(self, count: int) -> Sequence["RayWorkerClient"]:
        self._clients = [client for client in self._clients if not client.is_closed]
        pending = [client for client in self._clients if client.is_pending]
        count = min(count, max(len(self._clients) - len(pending), _MIN_PENDING_LIMIT))
        missing_counts = dict.fromkeys(self.plan_actors(_list_live_nodes()), count)
        for client in pending:
            if missing_counts.get(client.spec) and time.monotonic() < client.restart_deadline:
                missing_counts[client.spec] -= 1
            else:
                client.close()
        specs = (spec for spec, missing in missing_counts.items() for _ in range(missing))
        new_clients = [RayWorkerClient(self, spec) for spec in specs]
        self._clients += new_clients
        return new_clients

    def plan_actors(self, live_nodes: list[Node]) -> list[_ActorSpec]:
        """At most one spec for GPU nodes and one for CPU nodes."""
        request, excluded = self._request, self._excluded_node_ids
        nodes = [n for n in live_nodes if n.id not in excluded and count_max_workers(n, request)]
        gpu_nodes = [node for node in nodes if request.uses_gpu(node)]
        cpu_nodes = [node for node in nodes if not request.uses_gpu(node)]
        specs = []
        if gpu_nodes or request.device not in ("auto", "cpu"):
            heads = {node.id for node in live_nodes if node.gpu_count and not node.cpu_count}
            specs.append(self._plan_gpu_actor(gpu_nodes, tuple(sorted(excluded | heads))))
        # If GPUs can hold every worker, CPU nodes are used only when those stay occupied.
        gpu_capacity = sum(count_max_workers(node, request) for node in gpu_nodes)
        is_late = time.monotonic() - self._start_time > _GPU_PRIORITY_SECONDS
        if not specs or (cpu_nodes and (gpu_capacity < self._max_count or is_late)):
            excluded |= {node.id for node in gpu_nodes}
            specs.append(self._plan_cpu_actor(cpu_nodes, tuple(sorted(excluded))))
        return specs

    def _plan_gpu_actor(self, nodes: list[Node], excluded: tuple[str, ...]) -> _ActorSpec:
        """The driver retires the workers that a GPU turns out to have no memory for."""
        request, gpu_count = self._request, sum(node.gpu_count for node in nodes)
        max_per_gpu = math.ceil(self._max_count / max(gpu_count, 1))
        plans = [(n, plan_workers(n, request, max_per_gpu * n.gpu_count)) for n in nodes]
        per_gpu = max(
            (math.ceil(len(workers) / node.gpu_count) for node, workers in plans),
            default=request.workers_per_gpu or MAX_WORKERS_PER_GPU,
        )
        threads = min((workers[0].threads for _, workers in plans), default=CORES_PER_GPU_WORKER)
        fraction = _GPU_RESOURCE_UNITS // per_gpu / _GPU_RESOURCE_UNITS
        return _ActorSpec(WorkerResources(threads, uses_gpu=True), 0, fraction, excluded)

    def _plan_cpu_actor(self, nodes: list[Node], excluded: tuple[str, ...]) -> _ActorSpec:
        """It fits on the smallest node. With no nodes, it asks for one CPU, which any node has."""
        request, sizes = self._request, []
        for node in nodes:
            threads = plan_workers(node, request, math.ceil(self._max_count / len(nodes)))[
                0
            ].threads
            # Memory is reserved through CPUs, since an autoscaler may not know a node type's.
            min_cpus = math.ceil(node.cpu_count / count_workers_in_memory(node, request))
            sizes.append((threads if request.workers else max(threads, min_cpus), threads))
        num_cpus, threads = min(sizes, default=(1, 1))
        return _ActorSpec(WorkerResources(threads), num_cpus, 0, excluded)


class RayWorkerClient:
    def __init__(self, backend: RayBackend, spec: _ActorSpec) -> None:
        self._backend, self.spec, self.resources = backend, spec, spec.resources
        self.node: Node | None = None
        self.gpu_id, self.is_pending, self.is_closed = "", True, False
        self.restart_deadline = math.inf
        self._asset_directories: dict[Path, Path] = {}  # on the node, by the driver's directory
        excluded = ",".join(spec.excluded_node_ids)
        self._actor = backend.actor_class.options(
            num_cpus=spec.num_cpus,
            num_gpus=spec.num_gpus,
            label_selector={"ray.io/node-id": f"!in({excluded})"} if excluded else None,
        ).remote()

    def connect(self) -> None:
        if self.node:
            self.restart_deadline = time.monotonic() + _RESTART_TIMEOUT_SECONDS
        self.is_pending, self.node, self._asset_directories = True, None, {}
        # Unlike the other calls, this one waits while Ray restarts the actor.
        node_id = self._wait_for_result(
            self._actor.get_node_id.options(max_task_retries=-1).remote()
        )
        self.is_pending, nodes = False, _list_live_nodes()
        self.node = next((node for node in nodes if node.id == node_id), None)
        if self.node is None or self.spec not in self._backend.plan_actors(nodes):
            raise CancelledError  # the nodes have changed since this actor was requested
        version, expected = (
            self._run_function(get_code_version, _PACKAGES),
            get_code_version(_PACKAGES),
        )
        if version != expected:
            raise IncompatibleNodeError(
                f"has Lumifarm {version}, but this run has {expected}; install the same there"
            )
        if self.resources.uses_gpu:
            self.gpu_id, free_bytes = self._run_function(_query_gpu)
            self.node = replace(self.node, gpu_memory=free_bytes)

    def call(self, method: str, *arguments: Any) -> Any:
        result = self._run_function(_call_worker, method, *arguments)
        if isinstance(result, WorkerError):
            raise result
        return result

    def transfer_asset(self, directory: Path) -> Path:
        assert self.node
        if directory not in self._asset_directories:
            try:
                self._asset_directories[directory] = self._send_missing_files(self.node, directory)
            except FileNotFoundError as error:
                raise WorkerError(f"{error.filename} was deleted", "assets") from None
        return self._asset_directories[directory]

    def reset_transfers(self) -> None:
        self._asset_directories = {}
        self._backend.get_asset_manifest.cache_clear()
        self._backend.put_file.cache_clear()

    def _send_missing_files(self, node: Node, directory: Path) -> Path:
        manifest = self._backend.get_asset_manifest(directory)
        with self._backend.transfer_locks[node.id, directory]:
            node_directory = self._run_function(manifest.lease_directory)
            missing = self._run_function(manifest.find_missing_files)
            for name in missing:
                data = self._backend.put_file(directory / name)
                self._run_function(manifest.save_file, name, data)
            if missing and self._run_function(manifest.find_missing_files):
                raise WorkerError(f"{directory} changed while it was transferred", "assets")
        return node_directory

    def stop_blender(self) -> None:
        with contextlib.suppress(RayError):
            ray.get(self._actor.run_function.remote(_stop_worker), timeout=_STOP_TIMEOUT_SECONDS)

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            if not self.is_pending:
                self.stop_blender()  # removes its temporary files
            ray.kill(self._actor)

    def _run_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._wait_for_result(self._actor.run_function.remote(function, *arguments))

    def _wait_for_result(self, reference: Any) -> Any:
        while not self.is_closed:
            try:
                return ray.get(reference, timeout=_POLL_SECONDS)
            except GetTimeoutError:
                continue
            except RayError as error:
                if not self.is_closed:
                    raise _convert_error(error) from None
        raise CancelledError


def _create_actor_class() -> Any:
    """A local class is pickled by value, so that a node without Lumifarm can still be named."""

    class WorkerActor:
        def get_node_id(self) -> str:
            return ray.get_runtime_context().get_node_id()

        def run_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
            return function(*arguments)

    options = {"max_restarts": -1, "scheduling_strategy": "SPREAD", "enable_task_events": False}
    return ray.remote(max_concurrency=2, **options)(WorkerActor)  # one thread is for `stop`


@cache
def _get_worker() -> Worker:
    """The Worker of this actor's process."""
    return Worker()


def _call_worker(method: str, *arguments: Any) -> Any:
    """A WorkerError is returned, since Ray would wrap it in another type."""
    try:
        return _get_worker().call(method, *arguments)
    except WorkerError as error:
        return error


def _stop_worker() -> None:
    _get_worker().stop()


def _query_gpu() -> tuple[str, int]:
    """The ID of the GPU that Ray assigned to this actor, and its free bytes (0 if unknown)."""
    gpu_id = "/".join(os.environ.get(name, "") for name in VISIBLE_DEVICES_VARIABLES)
    return gpu_id, query_free_memory()


def _list_live_nodes() -> list[Node]:
    try:
        entries = [entry for entry in ray.nodes() if entry["Alive"]]
    except RayError:
        raise LumifarmError("the Ray cluster's head is unreachable; run again to resume") from None
    return [
        Node(
            entry["NodeID"],
            f"{entry['NodeManagerHostname']} ({entry['NodeManagerAddress']})",
            int(entry["Resources"].get("CPU", 0)),
            int(entry["Resources"].get("GPU", 0)),
            int(entry["Resources"].get("memory", 0)),
        )
        for entry in entries
    ]


def _convert_error(error: RayError) -> WorkerError:
    if isinstance(error, OutOfMemoryError):
        return WorkerLostError(f"its worker ran out of memory\n{error}", "memory")
    if isinstance(error, RayActorError):
        return WorkerLostError(f"its worker or node died\n{error}", "killed")
    last_line = str(error).strip().rpartition("\n")[2]  # of the remote traceback
    return WorkerError(f"{last_line}\n{error}")
