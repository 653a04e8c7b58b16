"""Rendering on a real GPU. `test_physics.py` also has `gpu` tests."""

import subprocess
import sys

import pytest

from lightdata.commit import commit_shot
from lightdata.verify import verify_dataset
from tests.conftest import REPO
from tests.support.commands import LUMIFARM, RunningCommand, get_isolation_prefix, write_recipe
from tests.support.gpu import get_gpu_environment
from tests.support.rendering import RenderSession

FIND_GPUS = """
import os
from blender_addon.blender.devices import find_gpus
os._exit(0 if find_gpus("auto") else 77)
"""


def test_gpu_tests_pass_in_their_own_process():
    options = {"cwd": REPO, "env": get_gpu_environment(), "capture_output": True, "text": True}
    if subprocess.run([sys.executable, "-c", FIND_GPUS], **options).returncode == 77:
        pytest.skip("Cycles finds no GPU")
    command = [sys.executable, "-m", "pytest", "-m", "gpu", "tests/blender_addon/render"]
    result = subprocess.run(command, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.gpu
def test_gpu_view_records_its_device_and_matches_the_cpu(room, tmp_path):
    from blender_addon.blender.devices import find_gpus

    views = {}
    for device in ("cpu", "gpu"):
        session = RenderSession(tmp_path / device, room, device=device)
        views[device] = session.render(commit_shot(session.store, 0, session.shot(frames=2)))
    assert views["cpu"].record.device == "CPU"
    assert find_gpus("gpu")[0] in views["gpu"].record.device
    for expected, actual in zip(views["cpu"].frames, views["gpu"].frames, strict=True):
        assert (actual.mask() != expected.mask()).mean() < 0.01
        for name in ("ambient", "direct"):
            pixels = [frame.layer(name)[~expected.mask()] for frame in (actual, expected)]
            assert pixels[0].mean() == pytest.approx(pixels[1].mean(), rel=0.03)


@pytest.mark.gpu
def test_two_workers_share_a_gpu(room, tmp_path):
    from lightdata import Dataset
    from lightdata.storage.local import LocalStore

    recipe = write_recipe(tmp_path, rooms=[str(room)], device="gpu")
    command = [*LUMIFARM, "render", recipe, "--out", "out", "--workers-per-gpu", 2]
    with RunningCommand([*get_isolation_prefix(), *command], tmp_path / "log") as run:
        assert run.wait_for_exit() == 0, run.output
    assert not verify_dataset(LocalStore(tmp_path / "out")).unfinished
    assert "CPU" not in {view.record.device for view in Dataset(tmp_path / "out")}
