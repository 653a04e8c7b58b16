"""How many workers a node runs, and with which cores and GPUs."""

from dataclasses import dataclass

from ..core.recipe import Device
from ..gpu.capacity import MAX_WORKERS_PER_GPU, count_workers_per_gpu, estimate_gpu_memory

_PIXELS_PER_THREAD = 128 * 128
_MAX_DEFAULT_THREADS = 8
_WORKERS_PER_CORE_GROUP = 4
_BLENDER_BYTES = 900 << 20  # with the denoiser and a plain room
_BYTES_PER_ASSET_BYTE = 20  # decompressed textures, and meshes with their BVH
_BYTES_PER_FRAME_PIXEL = 150  # all passes of a view stay in memory until it is packed
_FRAMES_PER_PLATE = 4  # with the partial renders that each frame is compared to
_USABLE_MEMORY_FRACTION = 0.85
CORES_PER_GPU_WORKER = 2


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpu_count: int
    gpu_count: int
    memory: int  # bytes
    gpu_memory: int | None = None  # free bytes per GPU; None until a worker there reports it


@dataclass(frozen=True)
class ResourceRequest:
    """A job's needs, and the options that override the defaults."""

    resolution: int
    worker_memory: int  # bytes
    device: Device = "auto"
    workers: int | None = None
    threads: int | None = None
    workers_per_gpu: int | None = None
    asset_bytes: int = 0  # of the largest shot's prepared assets

    def uses_gpu(self, node: Node) -> bool:
        return node.gpu_count > 0 and self.device != "cpu"


@dataclass(frozen=True)
class WorkerResources:
    threads: int
    uses_gpu: bool = False
    # Indices into the node's cores. A group of workers shares them, so that no core is idle
    # while one worker loads a room or has no view left.
    cores: range | None = None


def estimate_worker_memory(asset_bytes: int, resolution: int, frame_count: int) -> int:
    """Peak bytes of one worker, from the file size of the largest shot's prepared assets."""
    passes = resolution**2 * (frame_count + _FRAMES_PER_PLATE) * _BYTES_PER_FRAME_PIXEL
    return _BLENDER_BYTES + asset_bytes * _BYTES_PER_ASSET_BYTE + passes


def count_workers_in_memory(node: Node, request: ResourceRequest) -> int:
    return max(int(node.memory * _USABLE_MEMORY_FRACTION // request.worker_memory), 1)


def count_max_workers(node: Node, request: ResourceRequest) -> int:
    """The capacity of `node`; 0 if it cannot render on `request.device`."""
    if not node.cpu_count:  # how a cluster keeps work off its head
        return 0
    memory_limit = count_workers_in_memory(node, request)
    if request.uses_gpu(node):
        if request.workers_per_gpu:
            return node.gpu_count * request.workers_per_gpu
        per_gpu = MAX_WORKERS_PER_GPU
        if node.gpu_memory is not None:
            worker_bytes = estimate_gpu_memory(request.asset_bytes, request.resolution)
            per_gpu = count_workers_per_gpu(node.gpu_memory, worker_bytes)
        core_limit = node.cpu_count // (request.threads or CORES_PER_GPU_WORKER)
        memory_limit = max(memory_limit, min(request.workers or 0, node.gpu_count))
        return min(node.gpu_count * per_gpu, max(core_limit, node.gpu_count), memory_limit)
    if request.device not in ("auto", "cpu"):
        return 0
    if request.workers or request.threads:
        core_limit = max(node.cpu_count // (request.threads or 1), 1)
        return min(core_limit, request.workers or memory_limit)
    # Small images keep few threads busy, and a second worker uses the first one's idle time.
    threads = min(max(request.resolution**2 // _PIXELS_PER_THREAD, 1), _MAX_DEFAULT_THREADS)
    return min(max(node.cpu_count // threads, min(node.cpu_count, 2)), memory_limit)


def plan_workers(node: Node, request: ResourceRequest, max_count: int) -> list[WorkerResources]:
    """Divide `node` among at most `max_count` workers. Its GPUs get equal numbers."""
    count = min(max_count, count_max_workers(node, request))
    if request.uses_gpu(node) and count > node.gpu_count:
        count -= count % node.gpu_count
    return _divide_cores(node, request, count)


def plan_local_workers(
    node: Node, request: ResourceRequest, view_count: int
) -> list[WorkerResources]:
    """As `plan_workers`, but `request.workers` may exceed the number of cores."""
    max_count = min(request.workers or view_count, view_count)
    if request.workers and not request.uses_gpu(node):
        return _divide_cores(node, request, max_count)
    return plan_workers(node, request, max_count)


def _divide_cores(node: Node, request: ResourceRequest, count: int) -> list[WorkerResources]:
    def get_first_core(index: int) -> int:
        return min(index, count) * node.cpu_count // count

    workers = []
    for index in range(count):
        core_count = max(get_first_core(index + 1) - get_first_core(index), 1)
        threads = min(request.threads or core_count, core_count)
        group = index - index % _WORKERS_PER_CORE_GROUP
        cores = range(get_first_core(group), get_first_core(group + _WORKERS_PER_CORE_GROUP))
        shared_cores = None if request.threads else cores or None
        workers.append(WorkerResources(threads, request.uses_gpu(node), shared_cores))
    return workers
