"""Where workers run: the driver's interface to them, and its implementation for one machine."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from ..gpu.capacity import VISIBLE_DEVICES_VARIABLES, query_free_memory
from ..process.usage import count_available_cpus, get_available_memory, list_allowed_cores
from .resources import Node, WorkerResources
from .worker import Worker


class IncompatibleNodeError(Exception):
    """The software of a worker's node differs from the driver's."""


class WorkerClient(Protocol):
    """The driver's handle on one Worker.

    The blocking methods raise WorkerError, or CancelledError after `close`.
    """

    resources: WorkerResources
    node: Node | None  # set by `connect`
    gpu_id: str  # set by `connect`; unique on the node

    def connect(self) -> None:
        """Block until the worker is placed on a node. Called again after WorkerLostError."""

    def call(self, method: str, *arguments: Any) -> Any:
        """Block on `Worker.call`."""

    def transfer_asset(self, directory: Path) -> Path:
        """Block until the worker's node has a prepared asset. Return its directory there."""

    def reset_transfers(self) -> None:
        """Make `transfer_asset` compare the node's files with the driver's again."""

    def stop_blender(self) -> None:
        """Stop the worker, but keep its resources, so that no other worker is placed on them."""

    def close(self) -> None:
        """Stop the worker and release its resources."""


class Backend(Protocol):
    def list_nodes(self) -> list[Node]:
        """The nodes that can render on the requested device."""

    def request_workers(self, count: int) -> Sequence[WorkerClient]:
        """Set the number of workers that wait for a node, and return those that are new."""

    def exclude_node(self, node: Node) -> None:
        """Place no more workers on `node`."""


class LocalBackend:
    """A fixed pool of child processes on this machine."""

    def __init__(self, node: Node, workers: Sequence[WorkerResources]) -> None:
        self._node = node
        self._new_clients = [LocalWorkerClient(node, *entry) for entry in enumerate(workers)]

    def list_nodes(self) -> list[Node]:
        return [self._node]

    def request_workers(self, count: int) -> Sequence[WorkerClient]:
        clients, self._new_clients = self._new_clients, []
        return clients

    def exclude_node(self, node: Node) -> None:
        pass


class LocalWorkerClient:
    def __init__(self, node: Node, index: int, resources: WorkerResources) -> None:
        self.node: Node | None = node
        self.resources, self.gpu_id, variables = resources, "", {}
        if resources.uses_gpu and node.gpu_count > 1:
            self.gpu_id = str(index % node.gpu_count)
            variables = _create_gpu_variables(index % node.gpu_count)
        allowed = list_allowed_cores()
        # Under a CPU quota, the container has no particular cores to divide.
        cores = resources.cores if len(allowed) == node.cpu_count else None
        self._worker = Worker([allowed[core] for core in cores or ()], variables)

    def connect(self) -> None:
        pass

    def call(self, method: str, *arguments: Any) -> Any:
        return self._worker.call(method, *arguments)

    def transfer_asset(self, directory: Path) -> Path:
        return directory

    def reset_transfers(self) -> None:
        pass

    def stop_blender(self) -> None:
        self._worker.stop()

    def close(self) -> None:
        self._worker.stop()


def get_local_node(gpu_count: int) -> Node:
    gpu_memory = query_free_memory() if gpu_count else 0
    memory = get_available_memory()
    return Node("local", "this machine", count_available_cpus(), gpu_count, memory, gpu_memory)


def _create_gpu_variables(index: int) -> dict[str, str]:
    """Environment variables that hide all but one of this process's visible GPUs."""
    variables = {}
    for name in VISIBLE_DEVICES_VARIABLES:
        visible = os.environ[name].split(",") if name in os.environ else None
        if visible is None or index < len(visible):
            variables[name] = visible[index].strip() if visible else str(index)
    return variables
