"""A renderer with scripted faults, for a real child process, and a cluster backend without Ray."""

import ctypes
import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import CancelledError
from pathlib import Path

from blender_addon.blender.gpu_output import detect_gpu_errors
from blender_addon.library import AssetCacheError
from blender_addon.pipeline.backend import LocalWorkerClient
from blender_addon.pipeline.resources import count_max_workers, plan_workers
from blender_addon.pipeline.worker import WorkerLostError
from lightdata.storage.local import LocalStore
from tests.support.fake_renderer import FakeRenderer

FAULTY_RENDERER = "tests.farm.fault_injection:open_faulty_renderer"
COMPILE_STATUS = "Scene | Loading render kernels (may take a few minutes the first time)"


class FaultyRenderer(FakeRenderer):
    """Files in `control_directory` configure it, and record what it did.

    VIEW_KEY          the method to call at each attempt at that view
    min_worker_count  no view is rendered until so many workers have started
    attempts          a line for each attempt: the view's key and the process ID
    workers           a line for each started worker: its visible GPUs
    """

    def __init__(self, manifest, control_directory, get_asset_directory, on_status):
        super().__init__(manifest)
        self._directory, self._on_status = control_directory, on_status
        self._get_asset_directory = get_asset_directory
        self._append_line("workers", repr(os.environ.get("CUDA_VISIBLE_DEVICES")))

    def render_view(self, shot, view):
        assert any(self._get_asset_directory(self._manifest.get_asset("room", shot.room)).iterdir())
        if (path := self._directory / "min_worker_count").exists():
            while len(read_lines(self._directory / "workers")) < int(path.read_text()):
                time.sleep(0.1)
                self._on_status()
        self._append_line("attempts", f"{view.key} {os.getpid()}")
        path = self._directory / view.key
        if path.exists() and (faults := path.read_text().split()):
            path.write_text(" ".join(faults[1:]))
            print(f"about to {faults[0]}", flush=True)
            getattr(self, faults[0])()
        return super().render_view(shot, view)

    def _append_line(self, name, line):
        with (self._directory / name).open("a") as file:
            file.write(f"{line}\n")

    def get_compile_message(self):
        return "compiling GPU kernels"

    def warm_up(self):
        if (path := self._directory / "warm_up_seconds").exists():
            time.sleep(float(path.read_text()))
            path.unlink()

    def compile_kernels(self):
        self._on_status(COMPILE_STATUS)
        time.sleep(3)

    def stall_after_compiling(self):
        self._on_status(COMPILE_STATUS)
        self._on_status("Sample 0/1")
        self.loop_forever()

    def exhaust_gpu(self):
        with detect_gpu_errors():
            os.write(2, b"System is out of GPU memory\n")

    def crash_on_gpu(self):
        with detect_gpu_errors():
            self.cause_segfault()

    def raise_error(self):
        raise KeyError("no such socket")

    def report_damaged_asset(self):
        raise AssetCacheError("hdri.exr is truncated")

    def cause_segfault(self):
        ctypes.string_at(0)

    def kill_process(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def exhaust_memory(self):
        raise MemoryError

    def suspend_process(self):
        os.kill(os.getpid(), signal.SIGSTOP)

    def suspend_parent(self):
        os.kill(os.getppid(), signal.SIGSTOP)
        self.render_forever()

    def loop_forever(self):
        while True:
            sum(range(300_000))
            time.sleep(0.02)

    def render_slowly(self):
        for _ in range(60):
            time.sleep(0.1)
            self._on_status()

    def render_forever(self):
        while True:
            self.render_slowly()

    def leak_memory(self):
        self._leaked = b"x" * (1200 << 20)

    def fail_store(self):
        def raise_connection_error(*_):
            raise ConnectionError("lost")

        LocalStore.create = raise_connection_error

    def block_store(self):
        LocalStore.create = lambda *_: threading.Event().wait()


def open_faulty_renderer(directory, manifest, get_asset_directory, device, threads, on_status):
    software = dict(manifest.software)
    software["blender"] = os.environ.get("FAKE_BLENDER_VERSION", software["blender"])
    software["denoiser"] = os.environ.get("FAKE_DENOISER", software["denoiser"])
    return FaultyRenderer(manifest, Path(directory), get_asset_directory, on_status), software


def read_lines(path):
    return path.read_text().splitlines() if path.exists() else []


def count_attempts(control_directory):
    return Counter(line.split()[0] for line in read_lines(control_directory / "attempts"))


class FakeClusterBackend:
    """Fills each of `nodes` with local workers. `on_call(node_name, method, arguments)` may raise.

    `reported_nodes` replaces a node, by name, with what its workers report after `connect`.
    """

    def __init__(self, *nodes, on_call=lambda *_: None, reported_nodes=()):
        self.nodes, self.on_call, self.calls = list(nodes), on_call, []
        self.reported_nodes, self.request = dict(reported_nodes), None
        self._filled_nodes = set()

    def list_nodes(self):
        return [node for node in self.nodes if count_max_workers(node, self.request)]

    def request_workers(self, count):
        nodes = [node for node in self.list_nodes() if node not in self._filled_nodes]
        self._filled_nodes.update(nodes)
        return [
            FakeWorkerClient(self, node, index, resources)
            for node in nodes
            for index, resources in enumerate(plan_workers(node, self.request, count))
        ]

    def exclude_node(self, node):
        pass


class FakeWorkerClient(LocalWorkerClient):
    def __init__(self, backend, node, index, resources):
        super().__init__(backend.reported_nodes.get(node.name, node), index, resources)
        self._backend, self._listed_node = backend, node

    def connect(self):
        if self._listed_node not in self._backend.nodes:
            raise CancelledError
        self._backend.on_call(self.node.name, "connect", ())

    def call(self, method, *arguments):
        self._backend.calls.append((self.node.name, method))
        self._backend.on_call(self.node.name, method, arguments)
        if self._listed_node not in self._backend.nodes:
            raise WorkerLostError("its worker or node died", "killed")
        return super().call(method, *arguments)
