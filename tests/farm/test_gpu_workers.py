"""Workers that share a GPU, with a fake `nvidia-smi` and a fake renderer."""

import shutil
import sys
import threading

import pytest

from blender_addon.pipeline.backend import get_local_node
from blender_addon.pipeline.resources import Node, ResourceRequest, plan_local_workers
from blender_addon.pipeline.scheduler import Scheduler
from blender_addon.pipeline.worker import WorkerError
from lightdata.errors import LumifarmError
from tests.support.commands import RunningCommand, write_recipe
from tests.support.gpu import install_fake_nvidia_smi

from .fault_injection import FakeClusterBackend, count_attempts, read_lines
from .test_driver import FAULTY_VIEW, job  # noqa: F401

# ruff: noqa: F811

GB = 1 << 30
CLI_WITH_TWO_GPUS = """
import runpy
from blender_addon.pipeline import pool

pool.find_gpus = lambda device: ["Fake 9000"] * 2
runpy.run_module("tests.farm.faulty_cli", run_name="__main__")
"""


def create_node(cpu_count=32, gpu_count=1, memory=256, gpu_memory=80):
    return Node("a", "a", cpu_count, gpu_count, memory * GB, gpu_memory and gpu_memory * GB)


@pytest.mark.parametrize(
    ("node", "options", "expected_count"),
    [
        (create_node(), {}, 4),
        (create_node(gpu_count=2, gpu_memory=8), {}, 6),
        (create_node(gpu_memory=8), {"asset_bytes": 100 << 20}, 1),
        (create_node(gpu_memory=0), {}, 1),
        (create_node(cpu_count=4), {}, 2),
        (create_node(cpu_count=2, gpu_count=2), {}, 2),
        (create_node(memory=3), {}, 2),
        (create_node(gpu_count=4), {"workers": 9}, 8),
        (create_node(cpu_count=2, memory=1, gpu_memory=0), {"workers_per_gpu": 5}, 5),
        (create_node(), {"device": "cpu"}, 0),
    ],
)
def test_gpu_worker_count(node, options, expected_count):
    workers = plan_local_workers(node, ResourceRequest(512, GB, **options), 100)
    assert sum(worker.uses_gpu for worker in workers) == expected_count


def test_local_gpu_memory_comes_from_nvidia_smi(tmp_path, monkeypatch):
    install_fake_nvidia_smi(tmp_path, monkeypatch, [9000, 6000])
    assert get_local_node(2).gpu_memory == 6000 << 20


def test_visible_gpus_get_equal_numbers_of_workers(room, tmp_path):
    shutil.copy(room, tmp_path)
    (tmp_path / "min_worker_count").write_text("4")
    arguments = ["render", write_recipe(tmp_path, device="gpu"), "--out", "out"]
    command = [
        sys.executable,
        "-c",
        CLI_WITH_TWO_GPUS,
        tmp_path,
        *arguments,
        "--workers-per-gpu",
        2,
    ]
    with RunningCommand(command, tmp_path / "log", CUDA_VISIBLE_DEVICES="98,99") as run:
        assert run.wait_for_exit() == 0, run.output
    assert sorted(read_lines(tmp_path / "workers")) == ["'98'", "'98'", "'99'", "'99'"]
    assert run.output.count("compiling GPU kernels") == 1


def test_cluster_starts_only_the_workers_that_fit(job):
    reported_nodes = {"a": create_node(gpu_memory=6)}
    backend = FakeClusterBackend(create_node(gpu_memory=None), reported_nodes=reported_nodes)
    assert job.run_driver(backend).done == job.views
    assert backend.calls.count(("a", "start")) == 2
    assert job.count_messages("a is compiling") == 1


def test_out_of_memory_removes_a_worker_and_uses_no_attempt(job, monkeypatch):
    both_busy, first_views = threading.Barrier(2, timeout=120), []

    def on_call(name, method, arguments):
        if method == "render_view" and len(first_views) < 2:
            first_views.append(arguments[1])
            both_busy.wait()
            if arguments[1] == first_views[0]:
                raise WorkerError("the GPU ran out of memory", "gpu_memory")

    monkeypatch.setattr("blender_addon.pipeline.scheduler.MAX_ATTEMPTS", 0.5)
    monkeypatch.setattr(Scheduler, "_is_permanent_failure", lambda *_: True)
    assert job.run_driver(FakeClusterBackend(create_node(4), on_call=on_call)).done == job.views
    assert job.count_messages("one worker fewer") == 1


def test_worker_whose_gpu_is_lost_does_not_restart_on_the_cpu(job):
    def on_call(name, method, arguments):
        if method == "render_view":
            raise WorkerError("the GPU failed", "gpu")
        if method == "start" and arguments[0].device == "gpu":
            raise WorkerError("Cycles finds no such GPU")

    with pytest.raises(LumifarmError, match="cannot start a worker: Cycles finds no such GPU"):
        job.run_driver(FakeClusterBackend(create_node(1), on_call=on_call))
    assert not job.store.list_sizes("records") and not job.store.list_sizes("failed")


def test_view_too_large_for_an_unshared_gpu_is_marked_as_failed(job):
    job.inject_faults(FAULTY_VIEW, "exhaust_gpu " * 9)
    status = job.run_driver(FakeClusterBackend(create_node(1)))
    assert (status.failed, count_attempts(job.directory)[FAULTY_VIEW.key]) == ([FAULTY_VIEW], 6)
    assert "GpuMemoryError" in job.store.read(FAULTY_VIEW.failure_log).decode()


def test_crash_log_includes_the_captured_output(job):
    job.inject_faults(FAULTY_VIEW, "crash_on_gpu " * 3)
    job.run_driver(FakeClusterBackend(create_node(1)))
    assert "Segmentation fault" in job.store.read(FAULTY_VIEW.failure_log).decode()


def test_compiling_is_not_a_hang_but_a_later_stall_is(job):
    (job.directory / "warm_up_seconds").write_text("3")
    job.inject_faults(job.views[0], "compile_kernels")
    job.inject_faults(job.views[-1], "stall_after_compiling")
    assert job.run_driver(FakeClusterBackend(create_node(1)), progress_timeout=2).done == job.views
    assert job.count_messages("failed") == job.count_messages(f"{job.views[-1].key} failed") == 1
