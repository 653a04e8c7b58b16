"""The GPU logic with a fake device list. Cycles itself still renders on the CPU."""

import ctypes
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import bpy
import pytest

from blender_addon.blender import devices
from blender_addon.blender.gpu_output import detect_gpu_errors
from blender_addon.core.recipe import Recipe
from blender_addon.gpu.capacity import query_free_memory
from blender_addon.gpu.errors import GpuError, GpuMemoryError
from blender_addon.gpu.kernel_cache import KernelCache, configure_kernel_cache
from blender_addon.pipeline import estimate as estimation
from blender_addon.pipeline.serial import run_serial
from blender_addon.render.view import ViewRejectedError, ViewRenderer
from lightdata import Dataset
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from tests.support.gpu import install_fake_nvidia_smi
from tests.support.rendering import RenderSession

DEVICE_NAME = "Fake 9000 (CUDA)"
TINY = {"resolution": 16, "quality": "draft", "shots": 1, "frames": 1}
TINY |= {"fixtures": (), "props": ("builtin:crate",), "hdris": ("builtin:city",)}


@pytest.fixture(autouse=True)
def kernel_directory(tmp_path):
    with mock.patch.dict(os.environ, CUDA_CACHE_PATH=str(tmp_path / "kernels")):
        yield tmp_path / "kernels"


@pytest.fixture
def device_list(monkeypatch):
    """What Cycles lists for CUDA, in the layout of `_cycles.available_devices`."""
    entries = [("Fake 9000", "CUDA", "CUDA_Fake_0", False, False, False, False, True, True, False)]
    monkeypatch.setattr("_cycles.available_devices", lambda kind: entries * (kind == "CUDA"))
    yield entries
    bpy.context.preferences.addons["cycles"].preferences.compute_device_type = "NONE"


def inject_faults(monkeypatch, *faults):
    """Call one of `faults` at the start of each of the next views."""
    pending, render = list(faults), ViewRenderer.render

    def render_with_fault(*arguments):
        if pending:
            pending.pop(0)()
        return render(*arguments)

    monkeypatch.setattr(ViewRenderer, "render", render_with_fault)


def log_out_of_memory():
    os.write(2, b"System is out of GPU memory\n")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("System is out of GPU and shared host memory", GpuMemoryError),
        ("Failed to retain CUDA context (Out of memory)", GpuMemoryError),
        ("00:01 cycles | ERROR Out of memory in CUDA queue enqueue (shade)", GpuMemoryError),
        ("Out of memory in hipDrvMemcpy2DUnaligned(&param) (device_impl.cpp:789)", GpuMemoryError),
        ("Illegal address in CUDA queue copy_from_device (shade)", GpuError),
        ("Launch failed in cuCtxSynchronize() (queue.cpp:78)", GpuError),
        ("Failed to load OptiX kernel from 'kernel_optix.ptx.zst'", GpuError),
    ],
)
def test_logged_or_raised_device_errors_are_classified(line, expected):
    def raise_error():
        raise RuntimeError(line)

    for report in (
        lambda: os.write(2, line.encode()),
        lambda: ctypes.CDLL(None).printf(line.encode()),  # buffered, on standard output
        raise_error,
    ):
        with pytest.raises(GpuError) as error, detect_gpu_errors():
            report()
        assert error.type is expected and line in str(error.value)


def test_other_output_and_errors_are_not_gpu_errors(capfd):
    with pytest.raises(KeyError), detect_gpu_errors():
        os.write(2, b"OptiX initialization failed with error code 7804\nMem:8.3M | Sample 1/1\n")
        raise KeyError("socket")
    os.write(2, b"restored")
    assert capfd.readouterr().err == "restored"


@pytest.mark.parametrize(
    ("visible", "expected"), [(None, 100), ("1", 200), ("GPU-1a", 200), ("2", 0), ("MIG-1", 0)]
)
def test_free_memory_is_that_of_the_visible_gpu(tmp_path, monkeypatch, visible, expected):
    install_fake_nvidia_smi(tmp_path, monkeypatch, [100, 200] + ["[N/A]"] * (visible == "2"))
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert query_free_memory() == expected << 20


def test_cache_variables_default_to_lumifarms_cache(tmp_path, monkeypatch, kernel_directory):
    monkeypatch.setenv("LUMIFARM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("OPTIX_CACHE_PATH", raising=False)
    configure_kernel_cache()
    assert os.environ["CUDA_CACHE_PATH"] == str(kernel_directory)
    assert os.environ["OPTIX_CACHE_PATH"] == str(tmp_path / "cache" / "kernels" / "optix")


def test_one_process_compiles_and_the_others_then_load_concurrently(tmp_path, monkeypatch):
    install_fake_nvidia_smi(tmp_path, monkeypatch, [100])
    cache, loading = KernelCache(DEVICE_NAME, "4.5"), threading.Barrier(2, timeout=60)
    with pytest.raises(GpuError), cache.lock_until_compiled():
        raise GpuError("a failed compilation leaves no marker")

    def warm_up(_):
        with cache.lock_until_compiled():
            if compiles := bool(cache.get_compile_message()):
                threading.Event().wait(0.3)
            else:
                loading.wait()
            return compiles

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(warm_up, range(3))) == 1
    install_fake_nvidia_smi(tmp_path, monkeypatch, [100], driver_version="580.2")
    assert "compiling GPU kernels" in KernelCache(DEVICE_NAME, "4.5").get_compile_message()


def test_gpu_with_an_unsupported_driver_is_not_selected(monkeypatch):
    entry = SimpleNamespace(id="0", name="Old", type="CUDA", meets_driver_requirement=False)
    preferences = SimpleNamespace(
        get_device_types=lambda _: [("CUDA",)], get_devices_for_type=lambda _: [entry]
    )
    monkeypatch.setattr(devices, "_get_preferences", lambda: preferences)
    assert devices.enable_gpu("auto") is None
    with pytest.raises(LumifarmError, match="supported driver"):
        devices.find_gpus("gpu")
    entry.meets_driver_requirement = True
    assert devices.find_gpus("gpu") == ["Old"]


def test_serial_run_warms_up_once_and_retries_after_a_gpu_error(
    device_list, room, tmp_path, monkeypatch
):
    session, events = RenderSession(tmp_path / "out", room, **TINY), []
    inject_faults(monkeypatch, log_out_of_memory)
    status = run_serial(session.job, session.store, "auto", (0, 1), events.append)
    notices = [event["text"] for event in events if event["event"] == "notice"]
    assert status.done == [ViewId(0, 0)]
    assert [view.record.device for view in Dataset(tmp_path / "out")] == [DEVICE_NAME]
    assert sum("compiling GPU kernels" in notice for notice in notices) == 1
    assert sum("ran out of memory" in notice for notice in notices) == 1


def test_serial_run_ends_when_the_gpu_is_lost(device_list, room, tmp_path, monkeypatch):
    session = RenderSession(tmp_path / "out", room, **TINY)
    inject_faults(monkeypatch, device_list.clear)
    with pytest.raises(LumifarmError, match="finds no such GPU"):
        run_serial(session.job, session.store, "auto", (0, 1), lambda event: None)
    assert not session.store.list_sizes("records")


def test_black_plate_after_a_gpu_error_is_not_a_rejection(device_list, room, tmp_path, monkeypatch):
    def reject_view():
        log_out_of_memory()
        raise ViewRejectedError("the plate is nearly black")

    session = RenderSession(tmp_path / "out", room, device="gpu", **TINY)
    inject_faults(monkeypatch, reject_view)
    with pytest.raises(GpuMemoryError):
        session.render(session.shot("prop", frames=1))


def test_estimate_excludes_compilation_time(device_list, room, monkeypatch):
    offset, monotonic, render = [0], time.monotonic, ViewRenderer.render

    def compile_then_render(*arguments):
        offset[0] = 10_000
        return render(*arguments)

    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + offset[0])
    monkeypatch.setattr(ViewRenderer, "render", compile_then_render)
    result = estimation.estimate_job(Recipe(rooms=(room.name,), **TINY), room.parent, print)
    assert offset[0] and 0 < result.seconds < 1000
    assert result.device == f"{DEVICE_NAME}, with 1 worker on 1 GPU"


@pytest.mark.parametrize(("worker_count", "expected_seconds"), [(1, 50), (2, 25), (4, 15)])
def test_estimate_overlaps_host_time_but_not_gpu_time(
    device_list, room, monkeypatch, worker_count, expected_seconds
):
    notices = []

    def measure_costs(job, recipe, count, sizes):
        assert sizes == (256, 512) and "compiling GPU kernels" in notices[-1]
        return DEVICE_NAME, (0, 10, 3, 1)

    monkeypatch.setattr(estimation, "_measure_costs", measure_costs)
    recipe = Recipe(rooms=(room.name,), cameras=5, **TINY)
    result = estimation.estimate_job(recipe, room.parent, notices.append, lambda *_: worker_count)
    assert result.seconds == expected_seconds
