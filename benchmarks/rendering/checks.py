"""Pass-or-fail checks of a device, each through the project's own commands."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from lightdata.reader import Dataset
from lightdata.schema import to_toml

from .cases import REPOSITORY, get_assets_directory
from .settings import Settings

_ROOM = "rooms/white_room.blend"
_OUTPUT_TAIL_LENGTH = 2000
_INTERRUPT_TIMEOUT = 15
_NO_TESTS_COLLECTED = 5  # pytest's exit code


@dataclass(frozen=True)
class Check:
    status: Literal["passed", "failed", "skipped"]
    output: str
    details: dict[str, object] = field(default_factory=dict)


def run_gpu_tests(deadline: float) -> Check:
    """Run the tests marked `gpu`. The check is skipped unless at least one of them runs."""
    with tempfile.TemporaryDirectory() as directory:
        report_path = Path(directory, "report.xml")
        arguments = ["pytest", "-q", "-m", "gpu", f"--junitxml={report_path}"]
        # Only the files with the marker are collected: the trainer's tests import torch.
        paths = [
            str(path)
            for path in sorted((REPOSITORY / "tests").rglob("test_*.py"))
            if "mark.gpu" in (source := path.read_text()) and "trainer" not in source
        ]
        if not paths:
            return Check("skipped", "no test is marked gpu")
        exit_code, output = _run_module([*arguments, *paths], deadline)
        if exit_code not in (0, _NO_TESTS_COLLECTED):
            return Check("failed", output)
        suite = next(ElementTree.parse(report_path).iter("testsuite"))
    skipped_count = int(suite.attrib["skipped"])
    passed_count = int(suite.attrib["tests"]) - skipped_count
    details: dict[str, object] = {"passed": passed_count, "skipped": skipped_count}
    return Check("passed" if passed_count else "skipped", output, details)


def render_and_verify(settings: Settings, expect_gpu: bool, deadline: float) -> Check:
    """Run `lumifarm render` and `lumifarm verify` on two views of The White Room."""
    room_path = get_assets_directory() / _ROOM
    if not room_path.is_file():
        return Check("skipped", f"LUMIFARM_ASSETS has no {_ROOM}")
    recipe = {"rooms": [str(room_path)], "hdris": ["builtin:city"], "shots": 1, "cameras": 2}
    recipe |= {"frames": settings.frame_count, "resolution": settings.resolution}
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as directory:
        recipe_path, dataset = Path(directory, "recipe.toml"), str(Path(directory, "dataset"))
        recipe_path.write_text(to_toml(recipe))
        outputs = ""
        for arguments in (
            ["render", str(recipe_path), "--out", dataset, "--device", settings.device],
            ["verify", dataset],
        ):
            exit_code, output = _run_module(["farm", *arguments], deadline)
            outputs += output
            if exit_code:
                return Check("failed", outputs)
        devices = [view.record.device for view in Dataset(dataset)]
    is_valid = bool(devices) and all((device != "CPU") == expect_gpu for device in devices)
    details = {"view_devices": devices, "wall_seconds": time.monotonic() - start}
    return Check("passed" if is_valid else "failed", outputs, details)


def _run_module(arguments: list[str], deadline: float) -> tuple[int, str]:
    """Return the exit code and the output's tail. `deadline` is on the `time.monotonic` clock."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        command = [sys.executable, "-m", *arguments]
        process = subprocess.Popen(command, cwd=REPOSITORY, stdout=log, stderr=log)
        try:
            exit_code, notice = process.wait(max(deadline - time.monotonic(), 0)), ""
        except subprocess.TimeoutExpired:
            exit_code, notice = 1, f"\n{arguments[0]} timed out"
            _stop_process(process)
        log.seek(0)
        return exit_code, log.read()[-_OUTPUT_TAIL_LENGTH:] + notice


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    """Interrupt it first, so that it stops its own workers."""
    process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
    try:
        process.wait(_INTERRUPT_TIMEOUT)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
