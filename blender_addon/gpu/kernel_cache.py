"""A persistent cache of the kernels that the GPU driver compiles, filled by one process."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from lightdata.filesystem import get_cache_directory
from lightdata.hashing import hash_json

from ..core.file_lock import try_lock_file
from .capacity import query_visible_gpus

_MAX_CUDA_CACHE_BYTES = 4 << 30  # the largest value that the driver accepts
_LOCK_POLL_SECONDS = 0.5


def configure_kernel_cache() -> None:
    """Set the cache variables that the user has not. Call it before CUDA is initialized."""
    for variable, name in (("CUDA_CACHE_PATH", "cuda"), ("OPTIX_CACHE_PATH", "optix")):
        if not os.environ.get(variable):
            directory = get_cache_directory() / "kernels" / name
            with contextlib.suppress(OSError):  # a read-only cache leaves the driver's default
                directory.mkdir(parents=True, exist_ok=True)
                os.environ[variable] = str(directory)
    os.environ.setdefault("CUDA_CACHE_MAXSIZE", str(_MAX_CUDA_CACHE_BYTES))


class KernelCache:
    """The cache's state for one Blender build, GPU model, backend and driver version."""

    def __init__(self, device_name: str, blender_build: str) -> None:
        self._device_name = device_name
        # The marker is stored with the kernels, so that deleting them deletes it too.
        self._directory = Path(os.environ.get("CUDA_CACHE_PATH") or get_cache_directory())
        drivers = sorted(set(query_visible_gpus("driver_version")))
        key = hash_json(device_name, blender_build, drivers, os.environ.get("OPTIX_CACHE_PATH"))
        self._marker_path = self._directory / f"lumifarm-{key[:16]}.compiled"

    def get_compile_message(self) -> str | None:
        """A message for the user, or None if the kernels are already compiled."""
        if self._marker_path.exists():
            return None
        return (
            f"compiling GPU kernels for {self._device_name}; this can take 20 minutes, "
            f"and later runs load them from {self._directory}"
        )

    @contextlib.contextmanager
    def lock_until_compiled(self) -> Iterator[None]:
        """Run the block in one process at a time, until one has completed it without an error."""
        if not self._marker_path.exists():
            with _lock_file(self._marker_path.with_suffix(".lock")):
                if not self._marker_path.exists():
                    yield
                    with contextlib.suppress(OSError):
                        self._marker_path.touch()
                    return
        yield


@contextlib.contextmanager
def _lock_file(path: Path) -> Iterator[None]:
    """An exclusive lock that ends with its process. A no-op if `path` cannot be locked."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = stack.enter_context(path.open("ab")).fileno()
            while not try_lock_file(descriptor):
                time.sleep(_LOCK_POLL_SECONDS)
        yield
