"""`farm/render.py`, as an installed copy and when it is interrupted."""

import io
import os
import shutil
import sys
from pathlib import Path

from blender_addon.blender.redirect_io import suppress_blender_stdout
from lightdata.layout import ViewId
from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset
from tests.conftest import REPO
from tests.support.commands import RunningCommand, write_recipe

# Ctrl-C inside a callback of Cycles, once the first view is done.
INTERRUPT_SCRIPT = """
import os, runpy, signal, sys
import bpy, cycles

render = cycles.engine.render

def interrupt_and_render(*arguments):
    if os.path.exists("out/records"):
        signal.raise_signal(signal.SIGINT)
    render(*arguments)

cycles.engine.render = interrupt_and_render
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def test_ctrl_c_inside_cycles_exits_cleanly_and_marks_no_view_as_failed(room, tmp_path):
    shutil.copy(room, tmp_path)
    installed, temporary = tmp_path / "site-packages", tmp_path / "temporary"
    for package in ("lightdata", "scenes", "blender_addon", "farm"):
        shutil.copytree(REPO / package, installed / package)
    (installed / "tarfile.py").write_text("raise SystemExit('another package was imported')")
    temporary.mkdir()
    script = [sys.executable, "-c", INTERRUPT_SCRIPT, installed / "farm" / "render.py"]
    command = [*script, "--", write_recipe(tmp_path, shots=1, frames=1), "--out", "out"]
    with RunningCommand(command, tmp_path / "log", TMPDIR=str(temporary), PYTHONPATH="") as run:
        assert run.wait_for_exit() == 130, run.output
    assert run.output.splitlines()[-1].startswith("error: interrupted")
    status = verify_dataset(LocalStore(tmp_path / "out"))
    assert (status.done, status.waiting) == ([ViewId(0, 0)], [ViewId(0, 1)])
    assert not list(temporary.glob("lumifarm-*"))


def test_blenders_buffered_output_does_not_follow_the_summary(tmp_path):
    script = """
import ctypes
from blender_addon.blender.redirect_io import suppress_blender_stdout
with suppress_blender_stdout() as output:
    ctypes.CDLL(None).printf(b"buffered")
    print("summary", file=output)
"""
    with RunningCommand(
        [sys.executable, "-c", script], tmp_path / "log", PYTHONUNBUFFERED=""
    ) as run:
        assert (run.wait_for_exit(), run.output) == (0, "summary\n")


def test_sys_stdout_is_not_written_while_its_descriptor_is_redirected(monkeypatch):
    """A Windows console stream raises OSError then."""

    class ConsoleStream(io.StringIO):
        def write(self, text):
            if os.path.samestat(os.fstat(1), Path(os.devnull).stat()):
                raise OSError(6, "The handle is invalid")
            return super().write(text)

    monkeypatch.setattr(sys, "stdout", console := ConsoleStream())
    with suppress_blender_stdout():
        print("suppressed")
    print("shown")
    assert console.getvalue() == "shown\n"
