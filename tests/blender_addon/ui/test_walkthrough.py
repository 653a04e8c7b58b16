"""The guide's six steps, in the bpy wheel and in a Blender executable with only the built zip."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lightdata import Dataset
from lightdata.version import VERSION
from tests.conftest import REPO
from tests.support import commands

pytest.importorskip("bpy")

from . import walkthrough

EXTENSION_SCRIPT = """
import pathlib, runpy, sys, types
import addon_utils, bpy

name = "bl_ext.user_default.lumifarm"
assert not addon_utils._extensions_warnings_get()
assert ".local" in sys.modules["lightdata"].__file__
steps = sys.modules["steps"] = types.ModuleType("steps")
steps.__path__ = ["steps"]
runpy.run_module("steps.walkthrough")["run_walkthrough"](pathlib.Path.cwd(), denoise=False)
assert not addon_utils._extensions_warnings_get()
bpy.ops.preferences.addon_disable(module=name)
assert not hasattr(bpy.types.Scene, "lumifarm")
"""


def run_command(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, timeout=1500, **options)
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    return process.stdout + process.stderr


def check_results(directory, render_command):
    bundle = (directory / "farm").rename(directory / "elsewhere")
    for name in ("recipe.toml", "shots/shot_000.json", "rooms/flat/prepared.json"):
        assert (directory / "farm again" / name).read_text() == (bundle / name).read_text()
    environment = commands.create_environment(LUMIFARM_CACHE=str(directory / "another cache"))
    run_command(
        *render_command,
        bundle / "recipe.toml",
        "--out",
        directory / "cli",
        env=environment,
        cwd=directory,
    )

    panel, cli = Dataset(directory / "out" / "dataset_001"), Dataset(directory / "cli")
    assert len(panel) == len(cli) == 2  # the edited shot and a sampled one
    for panel_view, cli_view in zip(panel, cli, strict=True):
        for panel_frame, cli_frame in zip(
            [panel_view.plate, *panel_view.frames], [cli_view.plate, *cli_view.frames], strict=True
        ):
            assert np.array_equal(panel_frame.ambient(), cli_frame.ambient())
            assert np.array_equal(panel_frame.direct(), cli_frame.direct())

    edited = cli[0]
    assert np.allclose(
        [frame.record.pose.location for frame in edited.frames], walkthrough.DRAWN_PATH
    )
    assert np.allclose(edited.record.camera.pose.location, walkthrough.CAMERA_LOCATION)
    assert edited.record.camera.fov == pytest.approx(60)
    wall, floor = edited.plate.ambient()[5, 12], edited.plate.ambient()[22, 12]
    assert wall[0] > 10 * wall[1], "the wall was painted red, and its image was never saved"
    assert floor[1] > 3 * floor[0], "the floor's texture is green"
    lamp = json.loads((bundle / "fixtures" / "Lamp" / "fixture.json").read_text())
    assert lamp["bounds"][1][2] == pytest.approx(1.25, abs=1e-3)
    return bundle


def test_six_steps_in_the_bpy_wheel(addon, tmp_path):
    walkthrough.run_walkthrough(tmp_path, denoise=True)
    bundle = check_results(
        tmp_path, [*commands.get_isolation_prefix(), *commands.LUMIFARM, "render", "--workers", "1"]
    )

    with addon.data.libraries.load(str(bundle / "rooms" / "flat" / "room.blend")) as (data_from, _):
        names = set(data_from.objects)
    slabs = {"Floor", "Ceiling", "West", "East", "South", "North"}
    assert names == slabs | {"Downlight", "Top", "Unsaved"}


def test_six_steps_in_the_installed_extension(blender_program, tmp_path):
    run_command(sys.executable, REPO / "tools" / "build_addon.py", "--out", tmp_path)
    archive = tmp_path / f"lumifarm-{VERSION}.zip"
    shutil.copytree(Path(__file__).parent, tmp_path / "steps")
    environment = {key: value for key, value in os.environ.items() if "PYTHON" not in key}
    run_options = {"env": environment | {"BLENDER_USER_RESOURCES": str(tmp_path / "profile")}}
    extension = (blender_program, "--command", "extension")
    run_command(*extension, "validate", archive, **run_options)
    run_command(
        *extension, "install-file", "--repo", "user_default", "--enable", archive, **run_options
    )
    script = ("--python-exit-code", "1", "--python-expr", EXTENSION_SCRIPT)
    output = run_command(blender_program, "--background", *script, cwd=tmp_path, **run_options)
    assert "Traceback" not in output
    render = ("--background", "--factory-startup", "--python", REPO / "farm" / "render.py", "--")
    check_results(tmp_path, [blender_program, *render])
