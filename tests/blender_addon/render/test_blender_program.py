"""`blender -b -P farm/render.py`, in a real Blender with nothing installed."""

import os
import subprocess

import pytest

from lightdata import Dataset
from lightdata.verify import verify_dataset
from tests.conftest import REPO

RECIPE = """shots = 1
cameras = 2
frames = 2
resolution = 32
quality = "draft"
hdris = "builtin:city"
denoise = false  # Debian's Blender has no denoiser
"""


@pytest.fixture
def run_script(blender_program, tmp_path):
    directory = tmp_path / "mes données"
    directory.mkdir()

    def run_script(recipe, *options):
        (directory / "r é.toml").write_text(recipe)
        command = [blender_program, "-b", "-P", REPO / "farm" / "render.py", "--", "r é.toml"]
        profile = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path / "profile")}
        return subprocess.run(
            [*command, *options],
            cwd=directory,
            env=profile,
            capture_output=True,
            text=True,
            check=False,
        )

    return run_script


def test_parts_add_up_to_a_dataset_that_verifies(run_script, tmp_path):
    out = tmp_path / "out"
    for part in (1, 0):
        result = run_script(RECIPE, "--out", out, "--part", f"{part}/2")
        assert result.returncode == 0, result.stderr
        assert "rendering 1 view on CPU" in result.stdout
    dataset = Dataset(out)
    assert len(verify_dataset(dataset.store).done) == 2
    assert not dataset[0].record.denoised and "not denoised" in result.stdout
    assert all(frame.direct().mean() > 0.01 for view in dataset for frame in view.frames)
    mismatch = run_script(RECIPE.replace("frames = 2", "frames = 3"), "--out", out)
    assert mismatch.returncode == 1
    assert "frames was 2, now 3" in mismatch.stderr


def test_failures_exit_non_zero(run_script, tmp_path):
    result = run_script("shot = 1", "--out", tmp_path / "out")
    assert result.returncode == 1
    assert "unknown key 'shot'; did you mean 'shots'?" in result.stderr
    assert not (tmp_path / "out").exists()
    assert run_script(RECIPE, "--out", "x", "--part", "2/2").returncode == 2


def test_workers_are_child_processes_of_the_program(run_script, tmp_path):
    result = run_script(RECIPE, "--out", tmp_path / "out", "--workers", "2")
    assert result.returncode == 0, result.stderr
    assert "rendering 2 views with 2 workers" in result.stdout
    assert len(verify_dataset(Dataset(tmp_path / "out").store).done) == 2
