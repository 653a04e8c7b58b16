"""The driver, workers and their child processes under faults, without Ray or Blender."""

import dataclasses
import errno
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psutil
import pytest

from blender_addon.pipeline.backend import IncompatibleNodeError
from blender_addon.pipeline.driver import Driver
from blender_addon.pipeline.resources import Node, ResourceRequest
from blender_addon.pipeline.worker import Timeouts, WorkerConfig, WorkerError
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId, list_views
from lightdata.status import read_status
from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset
from tests.conftest import REPO
from tests.support.fake_renderer import start_dataset

from .fault_injection import (
    FAULTY_RENDERER,
    FakeClusterBackend,
    FakeWorkerClient,
    count_attempts,
    read_lines,
)

FAULTY_VIEW = ViewId(0, 1)


def create_node(name, cpu_count=1):
    return Node(name, name, cpu_count, 0, 1 << 40)


class FakeJob:
    """A dataset of 6 views for `FaultyRenderer`. It is also the driver's `Listener`."""

    def __init__(self, directory):
        self.store, self.directory, self.notices = LocalStore(directory / "out"), directory, []
        self.manifest, self.assets = start_dataset(self.store, directory / "assets", 2, 3, rooms=2)
        self.views, self.rebuild_assets = list_views(self.manifest), mock.Mock()
        self.blender_version = "0"

    def inject_faults(self, view, faults):
        (self.directory / view.key).write_text(faults)

    def run_driver(self, backend=None, device="auto", workers=None, **timeouts):
        backend = backend or FakeClusterBackend(create_node("a"))
        backend.request = request = ResourceRequest(16, 1, device, workers)
        factory = FAULTY_RENDERER, str(self.directory)
        config = WorkerConfig(self.manifest, device, Timeouts(**timeouts), factory)
        config = dataclasses.replace(config, blender_version=self.blender_version)
        driver = Driver(
            backend, config, request, self.assets, self.store, self, self.rebuild_assets
        )
        driver.render_views(read_status(self.store, self.views).unfinished, len(self.views))
        return verify_dataset(self.store)

    def log_message(self, text):
        self.notices.append(text)

    def update(self, *_):
        pass

    def count_messages(self, text):
        return sum(text in notice for notice in self.notices)


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Also checks that no child process or temporary file is left."""
    (temporary_directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary_directory))
    monkeypatch.setenv("PYTHONPATH", str(REPO))
    children = set(psutil.Process().children())
    yield FakeJob(tmp_path)
    assert set(psutil.Process().children()) <= children
    assert not list(temporary_directory.iterdir())


@pytest.fixture
def shard_faults(job, monkeypatch):
    """From the third view on, shard writes fail in the worker, and in the driver with `.error`."""

    class ShardFaults:
        error, count, max_count = None, 0, float("inf")

    create = LocalStore.create

    def create_or_fail(store, name, data):
        if (
            ShardFaults.error
            and name.endswith(".tar")
            and ShardFaults.count < ShardFaults.max_count
        ):
            ShardFaults.count += 1
            raise ShardFaults.error
        return create(store, name, data)

    job.inject_faults(job.views[2], "fail_store")
    monkeypatch.setattr(LocalStore, "create", create_or_fail)
    return ShardFaults


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raise_error", "KeyError: 'no such socket'"),
        ("cause_segfault", "Blender crashed (exit status -11)"),
        ("kill_process", "Blender was killed"),
        ("exhaust_memory", "MemoryError"),
        ("suspend_process", "Blender hung: it used no CPU time"),
        ("loop_forever", "Blender hung: it reported no progress"),
    ],
)
def test_fault_retries_only_its_view(job, monkeypatch, fault, reason):
    job.inject_faults(FAULTY_VIEW, fault)
    if fault == "suspend_process":
        monkeypatch.setattr(Timeouts, "idle_timeout", 2)
    assert job.run_driver(progress_timeout=5 if fault == "loop_forever" else 900).done == job.views
    assert count_attempts(job.directory) == {v.key: 1 + (v == FAULTY_VIEW) for v in job.views}
    assert (
        job.count_messages(f"{FAULTY_VIEW.key} failed on a and will be tried again: {reason}") == 1
    )


def test_slow_view_that_reports_progress_does_not_time_out(job):
    job.inject_faults(FAULTY_VIEW, "render_slowly")
    assert job.run_driver(progress_timeout=5).done == job.views
    assert not job.count_messages("failed")


def test_view_that_keeps_failing_is_logged_and_retried_by_the_next_run(job):
    job.inject_faults(FAULTY_VIEW, "raise_error cause_segfault raise_error")
    status = job.run_driver()
    assert (status.failed, len(status.done)) == ([FAULTY_VIEW], 5)
    log = job.store.read(FAULTY_VIEW.failure_log).decode()
    for text in ("Attempt 3, on a", "about to cause_seg", "Segmentation fault", "raise KeyError"):
        assert text in log
    assert log.splitlines()[-1] == "KeyError: 'no such socket'"
    assert job.run_driver().done == job.views
    assert count_attempts(job.directory).total() == 5 + 4


def test_blender_is_restarted_after_memory_growth(job):
    job.inject_faults(FAULTY_VIEW, "leak_memory")
    assert job.run_driver().done == job.views
    first, second, *rest = (line.split()[1] for line in read_lines(job.directory / "attempts"))
    assert first == second and set(rest) == {rest[0]} != {first}
    assert not job.count_messages("failed")


def test_node_that_runs_out_of_memory_loses_one_worker(job):
    both_busy = threading.Barrier(2, timeout=120)

    def on_call(name, method, arguments):
        if method == "render_view" and not job.count_messages("failed"):
            both_busy.wait()
            raise WorkerError("Blender ran out of memory", "memory")

    backend = FakeClusterBackend(create_node("a", cpu_count=2), on_call=on_call)
    assert job.run_driver(backend).done == job.views
    assert job.count_messages("one worker fewer") == 1


def test_node_leaves_and_another_joins(job):
    def on_call(name, method, arguments):
        if (name, method) == ("a", "render_view") and arguments[1] == FAULTY_VIEW:
            backend.nodes = []
            threading.Timer(2.5, backend.nodes.append, [create_node("b")]).start()

    backend = FakeClusterBackend(create_node("a"), on_call=on_call)
    assert job.run_driver(backend).done == job.views
    assert job.count_messages("a has left") == 1 and not job.count_messages("excluded")
    assert set(count_attempts(job.directory).values()) == {1}


def test_incompatible_node_is_reported_once_and_gets_no_calls(job):
    def on_call(name, method, _):
        if name == "old":
            raise IncompatibleNodeError("has Lumifarm 9.9")

    backend = FakeClusterBackend(create_node("old", 2), create_node("new"), on_call=on_call)
    assert job.run_driver(backend).done == job.views
    assert job.count_messages("excluded: old has Lumifarm 9.9") == 1
    assert {name for name, _ in backend.calls} == {"new"}


def test_run_fails_when_every_node_is_rejected(job, monkeypatch):
    def on_call(name, method, _):
        if name == "bare":
            raise WorkerError("ModuleNotFoundError: No module named 'bpy'")

    monkeypatch.setenv("FAKE_BLENDER_VERSION", "3.6.0")
    job.blender_version = "4.5.0"
    with pytest.raises(LumifarmError) as error:
        job.run_driver(FakeClusterBackend(create_node("old"), create_node("bare"), on_call=on_call))
    assert "old has Blender 3.6.0, which cannot open assets prepared by 4.5.0" in str(error.value)
    assert "bare cannot start a worker: ModuleNotFoundError" in str(error.value)
    assert not count_attempts(job.directory)


def test_run_waits_for_a_node_with_a_gpu(job):
    backend = FakeClusterBackend(create_node("a"))
    threading.Timer(1.5, backend.nodes.append, [Node("b", "b", 1, 1, 1 << 40)]).start()
    assert job.run_driver(backend, device="cuda").done == job.views
    assert job.count_messages("the cluster has no node with a GPU") == 1


def test_store_outage_renders_nothing_twice(job, shard_faults):
    shard_faults.error, shard_faults.max_count = ConnectionError("lost"), 4
    assert job.run_driver().done == job.views
    assert count_attempts(job.directory).total() == 6
    assert job.count_messages("lost; trying again") == 1


@pytest.mark.parametrize(
    ("error", "retry_timeout"),
    [(OSError(errno.ENOSPC, "No space left"), 300), (ConnectionError("lost"), 0.5)],
)
def test_permanent_store_error_ends_the_run_and_keeps_finished_views(
    job, shard_faults, error, retry_timeout
):
    shard_faults.error = error
    with pytest.raises(LumifarmError, match=r"(No space left|lost)\. Finished views are kept"):
        job.run_driver(store_retry_timeout=retry_timeout)
    status = verify_dataset(job.store)
    assert (len(status.done), len(status.waiting)) == (2, 4)
    shard_faults.error = None
    assert job.run_driver().done == job.views
    assert count_attempts(job.directory).total() == 6 + 1


def test_blocked_store_ends_the_run_and_keeps_finished_views(job, monkeypatch):
    create, is_mounted = LocalStore.create, threading.Event()

    def create_or_block(store, name, data):
        if name == FAULTY_VIEW.shard:
            is_mounted.wait()
        return create(store, name, data)

    job.inject_faults(FAULTY_VIEW, "block_store")
    monkeypatch.setattr(LocalStore, "create", create_or_block)
    monkeypatch.setattr(Timeouts, "store_call_timeout", 3)
    monkeypatch.setattr(Timeouts, "idle_timeout", 1)  # waiting for the store is not a hang
    with pytest.raises(LumifarmError, match=r"no response in 3 s\. Finished views are kept"):
        job.run_driver(store_retry_timeout=0)
    assert verify_dataset(job.store).done == job.views[:1] and not job.count_messages("hung")
    is_mounted.set()  # the write that timed out now completes, during the next run
    assert job.run_driver().done == job.views


def test_removed_output_is_not_recreated(job):
    def on_call(name, method, arguments):
        if method == "render_view" and arguments[1] == FAULTY_VIEW:
            shutil.rmtree(job.store.root)

    with pytest.raises(LumifarmError, match="removed or unmounted"):
        job.run_driver(FakeClusterBackend(create_node("a"), on_call=on_call))
    assert not job.store.root.exists()


def test_two_drivers_share_one_output(job):
    same_view = threading.Barrier(2, timeout=120)

    def on_call(name, method, arguments):
        if method == "render_view" and arguments[1] == job.views[0]:
            same_view.wait()

    with ThreadPoolExecutor(2) as executor:
        backends = [FakeClusterBackend(create_node("a"), on_call=on_call) for _ in range(2)]
        for status in executor.map(job.run_driver, backends):
            assert status.done == job.views
    assert sorted(job.store.list_sizes("shards")) == [view.shard for view in job.views]
    assert count_attempts(job.directory)[job.views[0].key] == 2


def test_pending_worker_does_not_block_a_free_node(job):
    is_done = threading.Event()

    def on_call(name, method, arguments):
        if name == "full":
            is_done.wait(120)
        elif method == "render_view" and arguments[1] == job.views[-1]:
            is_done.set()

    backend = FakeClusterBackend(create_node("full", 8), create_node("free"), on_call=on_call)
    assert job.run_driver(backend, workers=1).done == job.views
    assert {name for name, _ in backend.calls} == {"free"}


def test_run_fails_when_no_worker_can_be_created(job, monkeypatch):
    def fail_to_connect(client):
        client.node = None
        raise WorkerError("runtime_env setup failed")

    monkeypatch.setattr(FakeWorkerClient, "connect", fail_to_connect)
    with pytest.raises(LumifarmError, match="no worker can be created: runtime_env setup failed"):
        job.run_driver(FakeClusterBackend(create_node("a", 4)))


def test_a_node_runs_no_more_cpu_workers_than_fit_in_its_memory(job):
    small_node = Node("a", "a", 4, 0, 1)
    backend = FakeClusterBackend(create_node("a", 4), reported_nodes={"a": small_node})
    assert job.run_driver(backend).done == job.views
    assert backend.calls.count(("a", "start")) == 1


def test_worker_may_have_another_blender_version_but_needs_the_denoiser(job, monkeypatch):
    monkeypatch.setenv("FAKE_BLENDER_VERSION", "4.5.1")
    monkeypatch.setenv("FAKE_DENOISER", "none")
    job.blender_version, undenoised = "4.5.18", job.manifest
    job.manifest = dataclasses.replace(undenoised, software={"blender": "4.2", "denoiser": "OIDN"})
    with pytest.raises(LumifarmError, match="a has a Blender with no denoiser"):
        job.run_driver()
    job.manifest = undenoised
    assert job.run_driver().done == job.views


def test_damaged_asset_is_rebuilt_and_transferred_again(job, monkeypatch):
    monkeypatch.setattr(FakeWorkerClient, "reset_transfers", reset_transfers := mock.Mock())
    job.inject_faults(FAULTY_VIEW, "report_damaged_asset " * 3)
    assert job.run_driver().done == job.views
    assert job.rebuild_assets.call_count == reset_transfers.call_count == 3
    assert not job.count_messages("failed")


@pytest.mark.parametrize("cause", ["assets", "disk"])
def test_fault_of_a_nodes_disk_marks_no_view(job, cause):
    def on_call(name, method, _):
        if (name, method) == ("faulty", "render_view"):
            raise WorkerError("its disk is faulty", cause)

    with pytest.raises(LumifarmError, match="faulty cannot render: its disk is faulty"):
        job.run_driver(FakeClusterBackend(create_node("faulty"), on_call=on_call))
    assert verify_dataset(job.store).waiting == job.views
    backend = FakeClusterBackend(create_node("faulty"), create_node("a"), on_call=on_call)
    assert job.run_driver(backend).done == job.views
