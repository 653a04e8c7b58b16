"""A worker: it keeps one child Blender running, and detects crashes, hangs and memory growth."""

import threading
import time
import traceback
from collections.abc import Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lightdata.hashing import hash_json
from lightdata.layout import ViewId
from lightdata.records import Manifest, Shot, ViewRecord
from lightdata.schema import from_plain, to_plain
from lightdata.version import VERSION

from ..assets.hashing import hash_code
from ..core.recipe import Device
from ..process.client import BlenderError, BlenderProcess, get_package_directory
from ..process.usage import get_full_disk_message, is_memory_low, read_process_usage
from .views import RenderedView

FailureCause = Literal["error", "killed", "memory", "gpu", "gpu_memory", "assets", "disk"]
# "module:function" and its leading arguments, which must be JSON values. The function runs in
# the child Blender, and has the remaining parameters of `renderer.open_renderer`.
RendererFactory = tuple[Any, ...]
DEFAULT_RENDERER_FACTORY: RendererFactory = ("blender_addon.pipeline.renderer:open_renderer",)

_POLL_SECONDS = 0.5
_START_TIMEOUT_SECONDS = 900
_MIN_STORE_CALL_SECONDS = 5
_MEMORY_GROWTH_MARGIN_BYTES = 1 << 30
_KILLED_EXIT_STATUSES = (-9, -15)
_CAUSE_BY_EXCEPTION: dict[str, FailureCause] = {
    "MemoryError": "memory",
    "GpuMemoryError": "gpu_memory",
    "GpuError": "gpu",
    "AssetCacheError": "assets",
}


@dataclass(frozen=True)
class Timeouts:
    """In seconds."""

    progress_timeout: float = 900  # for a Blender that reports no progress
    store_retry_timeout: float = 300  # for a store that keeps failing

    @property
    def idle_timeout(self) -> float:
        """For a Blender that uses no CPU time."""
        return min(self.progress_timeout, 60)

    @property
    def store_call_timeout(self) -> float:
        """For one store call that neither returns nor fails."""
        return max(self.store_retry_timeout or self.idle_timeout, _MIN_STORE_CALL_SECONDS)


@dataclass(frozen=True)
class WorkerConfig:
    manifest: Manifest
    device: Device
    timeouts: Timeouts = field(default_factory=Timeouts)
    renderer_factory: RendererFactory = DEFAULT_RENDERER_FACTORY
    threads: int = 0
    blender_version: str = "0"  # see `Job`


class WorkerError(Exception):
    """A worker's call failed. The first line of `log` is the reason."""

    def __init__(self, log: str, cause: FailureCause = "error") -> None:
        super().__init__(log, cause)
        self.log, self.cause = log, cause

    @property
    def reason(self) -> str:
        return self.log.partition("\n")[0]


class WorkerLostError(WorkerError):
    """The worker itself has died, not only its Blender."""


class Worker:
    """Runs in a thread of the driver, or in a Ray actor. Only `stop` may overlap another call."""

    def __init__(self, cores: Iterable[int] = (), variables: dict[str, str] | None = None) -> None:
        """`cores` and `variables` are the child's CPU affinity and extra environment."""
        self._cores = list(cores)
        self._process = BlenderProcess(cores=self._cores, variables=variables, preload_bpy=False)
        self._config: WorkerConfig | None = None
        self._store_location: str | None = None
        self._lock, self._is_stopped = threading.Lock(), False

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method. Raises WorkerError, or CancelledError after `stop`."""
        with self._lock:
            if self._is_stopped:
                raise CancelledError
            if self._config is None and method != "start":
                raise WorkerLostError("its worker or node died", "killed")  # Ray restarted it
            try:
                return getattr(self, method)(*arguments)
            except Exception as error:
                full_disk_message = get_full_disk_message()  # before `close` deletes files
                self._process.close()  # its state is unknown; the next call restarts it
                if full_disk_message and not isinstance(error, CancelledError):
                    raise WorkerError(full_disk_message, "disk") from None
                if isinstance(error, WorkerError | CancelledError):
                    raise
                log = f"{type(error).__name__}: {error}\n{traceback.format_exc()}"
                raise WorkerError(log) from None

    def stop(self) -> None:
        """Kill Blender and remove its temporary files. The worker cannot be used again."""
        self._is_stopped = True
        self._process.abort()
        with self._lock:
            self._process.close()

    def start(self, config: WorkerConfig) -> tuple[dict[str, str], str]:
        """Start Blender. Return its software versions and the name of its device."""
        self._config, self._device, self._timeouts = config, config.device, config.timeouts
        self._process.close()
        software, device_name = self._start_blender()
        if self._device == "auto" and device_name != "CPU":
            self._device = "gpu"  # so that a restart after a lost GPU does not select the CPU
        return software, device_name

    def get_compile_message(self) -> str | None:
        return self._call_blender("get_compile_message")

    def warm_up(self) -> None:
        self._call_blender("warm_up")

    def connect_store(self, location: str, probe_name: str) -> bool:
        """Commit views from Blender, if `location` is the same store there as in the driver."""
        timeout = self._timeouts.store_call_timeout
        is_shared = self._call_blender("can_share_store", location, timeout, probe_name)
        self._store_location = location if is_shared else None
        return is_shared

    def sample_shot(self, index: int, asset_directories: dict[str, Path]) -> Shot:
        shot = self._call_blender("sample_shot", index, asset_directories)
        return from_plain(Shot, shot, f"shot {index}")

    def render_view(
        self, shot: Shot, view: ViewId, asset_directories: dict[str, Path]
    ) -> RenderedView | None:
        """Return None if Blender has committed the view."""
        store = self._store_location, self._timeouts.store_call_timeout
        result = self._call_blender("render_view", to_plain(shot), view, asset_directories, *store)
        rendered = None
        if result:
            shard = Path(result["shard_path"]).read_bytes() if result["shard_path"] else None
            rendered = from_plain(ViewRecord, result["record"], view.key), shard
            if result["store_timed_out"]:  # so that no later view waits as long
                self._store_location = None
        if self._exceeds_memory_limit():
            self._process.close()
        return rendered

    def _start_blender(self) -> tuple[dict[str, str], str]:
        assert self._config
        self._initial_memory = 0
        threads = 0 if self._cores else self._config.threads
        manifest = to_plain(self._config.manifest)
        arguments = self._config.renderer_factory, manifest, self._device, threads
        return self._run_request("open_renderer", arguments, _START_TIMEOUT_SECONDS)

    def _call_blender(self, function: str, *arguments: Any) -> Any:
        timeout = self._timeouts.progress_timeout
        if self._process.pid is None:
            self._start_blender()
            if self._device != "cpu":
                self._run_request("warm_up", (), timeout)
        return self._run_request(function, arguments, timeout)

    def _run_request(self, function: str, arguments: tuple[Any, ...], timeout: float) -> Any:
        """Raise WorkerError if Blender reports no progress for `timeout` seconds."""
        self._process.send_request(f"pipeline.worker_server:{function}", *arguments)
        # Polls are counted, not timed, so that a suspended machine does not look like a hang.
        silent_seconds = idle_seconds = 0.0
        requested_timeout, usage, was_memory_low = None, None, False
        next_memory_check = time.monotonic() + _POLL_SECONDS / 2
        while not self._is_stopped:
            try:
                message = self._process.receive_message(_POLL_SECONDS)
            except BlenderError as error:
                if self._is_stopped:
                    break
                raise _convert_error(error, was_memory_low) from None
            if message and message["type"] == "result":
                return message["value"]
            if time.monotonic() >= next_memory_check:
                was_memory_low = is_memory_low()
                next_memory_check = time.monotonic() + _POLL_SECONDS / 2
            if message:
                requested_timeout, silent_seconds, idle_seconds = message.get("timeout"), 0, 0
                continue
            previous_usage, usage = usage, read_process_usage(self._process.pid)
            is_idle = usage and previous_usage and usage[0] == previous_usage[0]
            silent_seconds += _POLL_SECONDS
            idle_seconds = idle_seconds + _POLL_SECONDS if is_idle else 0
            # A GPU driver may compile its kernels in another process, while this one waits.
            may_be_idle = requested_timeout or self._device != "cpu"
            if idle_seconds >= self._timeouts.idle_timeout and not may_be_idle:
                raise self._create_hang_error(f"it used no CPU time for {idle_seconds:g} s")
            if silent_seconds >= (requested_timeout or timeout):
                raise self._create_hang_error(f"it reported no progress for {silent_seconds:g} s")
        raise CancelledError

    def _create_hang_error(self, reason: str) -> WorkerError:
        return WorkerError(f"Blender hung: {reason}\n{self._process.read_log()}")

    def _exceeds_memory_limit(self) -> bool:
        """The limit follows from Blender's resident size after its first view."""
        _, memory = read_process_usage(self._process.pid) or (0, 0)
        self._initial_memory = self._initial_memory or memory
        return memory > 2 * self._initial_memory + _MEMORY_GROWTH_MARGIN_BYTES


def get_code_version(packages: Iterable[str]) -> str:
    """Includes a hash of the code, since two checkouts can have the same version number."""
    code_hash = hash_json([hash_code(get_package_directory(name)) for name in packages])
    return f"{VERSION} (code {code_hash[:8]})"


def _convert_error(error: BlenderError, was_memory_low: bool) -> WorkerError:
    if error.exit_status not in _KILLED_EXIT_STATUSES:
        causes = filter(None, map(_CAUSE_BY_EXCEPTION.get, error.exception_types))
        return WorkerError(f"{error}\n{error.log}", next(causes, "error"))
    if was_memory_low:
        return WorkerError(f"Blender ran out of memory\n{error.log}", "memory")
    return WorkerError(f"Blender was killed, perhaps for lack of memory\n{error.log}", "killed")
