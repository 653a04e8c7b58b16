"""How many render processes fit on one GPU."""

import os
import subprocess

# While one process traces, the others filter, encode and update their scenes on the host.
MAX_WORKERS_PER_GPU = 4
# Cycles sizes its pool of path states by the GPU, not by the image. A quarter of the pool
# halves the memory of a process.
CONCURRENT_STATES_FACTOR = "0.25"
# Each vendor's variable that restricts a process to some of the GPUs. Ray sets the same ones.
VISIBLE_DEVICES_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")

_BASE_BYTES = 2 << 30  # the context, the kernels and the path states
_BYTES_PER_ASSET_BYTE = 20  # decompressed textures, and meshes with their BVH
_BYTES_PER_PIXEL = 1024  # render passes and the denoiser's buffers
_USABLE_FRACTION = 0.85
_QUERY_TIMEOUT_SECONDS = 30


def estimate_gpu_memory(asset_bytes: int, resolution: int) -> int:
    """Peak GPU bytes of one worker, from the file size of the largest shot's prepared assets."""
    return _BASE_BYTES + asset_bytes * _BYTES_PER_ASSET_BYTE + resolution**2 * _BYTES_PER_PIXEL


def count_workers_per_gpu(free_bytes: int, worker_bytes: int) -> int:
    return min(max(int(free_bytes * _USABLE_FRACTION // worker_bytes), 1), MAX_WORKERS_PER_GPU)


def query_free_memory() -> int:
    """Free bytes on the fullest visible GPU; 0 if unknown, as for MIG or another vendor."""
    values = query_visible_gpus("memory.free")
    return min((int(value) << 20 if value.isdigit() else 0 for value in values), default=0)


def query_visible_gpus(field: str) -> list[str]:
    """One `nvidia-smi` field of each GPU in CUDA_VISIBLE_DEVICES; empty if the query fails."""
    command = ["nvidia-smi", f"--query-gpu=index,uuid,{field}", "--format=csv,noheader,nounits"]
    try:
        output = subprocess.check_output(
            command, stderr=subprocess.DEVNULL, text=True, timeout=_QUERY_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [row for line in output.splitlines() if len(row := line.split(", ")) == 3]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return [value for _, _, value in rows]
    identifiers = [identifier.strip() for identifier in visible.split(",")]
    uuid_prefixes = tuple(name for name in identifiers if name.startswith("GPU-"))
    return [value for i, uuid, value in rows if i in identifiers or uuid.startswith(uuid_prefixes)]
