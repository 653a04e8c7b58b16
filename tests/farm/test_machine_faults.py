"""A real render on one machine, under deleted and truncated cache files, full disks and kills."""

import shutil
import subprocess
import sys

import pytest

from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset
from tests.support.commands import RunningCommand, read_pixels, render_serially, write_recipe

VIEW_COUNT = 32
MOUNT_SCRIPT = 'mount -t tmpfs -o size=128m tmpfs "$0" && exec "$@"'


def test_run_with_seeded_faults_equals_a_run_without_faults(room, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    prefix = ["unshare", "--mount", "sh", "-c", MOUNT_SCRIPT, disk]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("mounting a small file system in a private namespace needs root")
    shutil.copy(room, tmp_path)
    settings = {"fixtures": [], "props": ["builtin:crate"], "frames": 1, "bounces": 2}
    recipe = write_recipe(tmp_path, shots=2, cameras=VIEW_COUNT // 2, **settings)
    expected = render_serially(recipe, tmp_path / "reference")

    command = [*prefix, sys.executable, "-m", "tests.farm.machine_faults"]
    with RunningCommand([*command, recipe, tmp_path / "out", disk], tmp_path / "log") as run:
        assert run.wait_for_exit() == 0, run.output
    assert len(verify_dataset(LocalStore(tmp_path / "out")).done) == VIEW_COUNT
    assert read_pixels(tmp_path / "out") == expected
    output = "".join(path.read_text() for path in tmp_path.glob("run *.log"))
    assert "is full" in output or "No space left" in output
    assert "marked as failed" not in output
