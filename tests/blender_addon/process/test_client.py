import os
import subprocess
import sys

import pytest

from blender_addon.process import client
from blender_addon.process.client import BlenderError, BlenderProcess
from tests.conftest import REPO

FUNCTIONS = """
import os, tempfile, time
from blender_addon.process.protocol import send_reply

def get_pid(): print("no newline", end=""); return os.getpid()
def get_cores(): return sorted(os.sched_getaffinity(0))
def get_directory(): return tempfile.gettempdir()
def send_messages(): send_reply("progress", done=1); send_reply("log", text="é"); return 2
def raise_error(): raise KeyError("first\\nsecond")
def exit_process(): print("last output", flush=True); os._exit(11)
def sleep_forever(): time.sleep(600)
"""
SERVER = """
import sys, blender_addon
from blender_addon.process.server import serve_requests

blender_addon.__path__.append(sys.argv[1])
serve_requests()
"""


@pytest.fixture
def child_functions(tmp_path, monkeypatch):
    """Gives the child a module `functions`."""
    (tmp_path / "functions.py").write_text(FUNCTIONS, encoding="utf-8")
    command = [sys.executable, "-c", SERVER, tmp_path]
    monkeypatch.setenv("PYTHONPATH", str(REPO))
    monkeypatch.setattr(client, "build_blender_command", lambda *_: command)


def test_exception_crash_or_hang_fails_only_one_call(child_functions):
    with BlenderProcess() as process:
        first = process.call("functions:get_pid")
        with pytest.raises(BlenderError, match=r"\AKeyError: [^\n]+\Z") as error:
            process.call("functions:raise_error")
        assert "LookupError" in error.value.exception_types and "Traceback" in error.value.log
        assert process.call("functions:get_pid") == first
        with pytest.raises(BlenderError, match=r"crashed \(exit status 11\)") as error:
            process.call("functions:exit_process")
        assert error.value.log.endswith("last output\n")
        second = process.call("functions:get_pid")
        with pytest.raises(BlenderError, match=r"did not finish in 0\.2 s"):
            process.call("functions:sleep_forever", timeout=0.2)
        assert len({first, second, process.call("functions:get_pid")}) == 3


def test_messages_arrive_in_order(child_functions):
    with BlenderProcess() as process:
        process.send_request("functions:send_messages")
        assert [process.receive_message(60) for _ in range(3)] == [
            {"type": "progress", "done": 1},
            {"type": "log", "text": "é"},
            {"type": "result", "value": 2},
        ]
        assert process.receive_message(0) is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_affinity_applies_only_to_the_child(child_functions):
    cores = sorted(os.sched_getaffinity(0))
    with BlenderProcess(cores=cores[-1:]) as process:
        assert process.call("functions:get_cores") == cores[-1:]
    assert sorted(os.sched_getaffinity(0)) == cores


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_temporary_directories_are_private_and_abandoned_ones_are_removed(
    child_functions, tmp_path, monkeypatch
):
    root = tmp_path / "temporary"
    abandoned, unrelated = root / "lumifarm-killed", root / "lumifarm-checkout"
    for directory in (abandoned, unrelated):
        directory.mkdir(parents=True)
    (abandoned / "owner.lock").write_text("locked")
    monkeypatch.setattr("tempfile.tempdir", str(root))
    with BlenderProcess() as first, BlenderProcess() as second:
        directories = {root / child.call("functions:get_directory") for child in (first, second)}
        assert set(root.iterdir()) == {*directories, unrelated}
        assert {directory.stat().st_mode & 0o777 for directory in directories} == {0o700}
    assert list(root.iterdir()) == [unrelated]


def test_real_child_reports_an_exception():
    pytest.importorskip("bpy")
    with BlenderProcess() as process, pytest.raises(BlenderError, match="AttributeError"):
        process.call("assets.credit_parser:read_credit", ["not a path"])


def test_blender_program_prepares_assets_under_another_package_name(blender_program, tmp_path):
    script = f"""
import importlib, importlib.util, pathlib, sys
for name, directory in [("lightdata",) * 2, ("scenes",) * 2, ("extension", "blender_addon")]:
    init = {str(REPO)!r} + f"/{{directory}}/__init__.py"
    spec = importlib.util.spec_from_file_location(name, init)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
import bpy
bpy.data.objects["Cube"].scale = (2, 2, 1.4)
bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / "pièce.blend")!r})
from extension.core.recipe import Recipe
from extension.library.resolver import resolve_assets
recipe = Recipe(rooms=("*.blend",), hdris=("builtin:city",))
library = resolve_assets(recipe, pathlib.Path({str(tmp_path)!r}), print)
print("found", *(prepared.asset.name for prepared in library.prepared), len(bpy.data.objects))
"""
    command = [blender_program, "-b", "--factory-startup", "--python-expr", script]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "found floor_lamp city pièce 3" in result.stdout, result.stderr
