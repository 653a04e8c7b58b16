"""Renders a recipe under seeded faults: python -m tests.farm.machine_faults RECIPE OUT DISK

DISK is a small file system that holds the cache and the temporary directory.
"""

import contextlib
import random
import shutil
import signal
import sys
import time
from pathlib import Path

import psutil

from tests.conftest import REPO
from tests.support.commands import BLENDER_SCRIPT, RunningCommand, filter_processes

FAULTS = ("delete cache", "truncate file", "truncate file", "fill disk", "kill blender", "kill run")
_MAX_RUN_COUNT = 12


def fill_file(file):
    with contextlib.suppress(OSError):
        while file.write(bytes(1 << 20)):
            pass


def send_signal(processes, signal_number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(signal_number)


class FaultInjector:
    """Injects a fault after each new record, and restarts the run whenever it has ended."""

    def __init__(self, recipe, output_directory, disk):
        self.recipe, self.output_directory, self.disk = recipe, output_directory, disk
        self.rng, self.run_count = random.Random(15), 0
        (disk / "temporary").mkdir()
        self.start_run()

    def start_run(self):
        """Runs alternate between a pool and the serial loop."""
        self.run_count += 1
        assert self.run_count <= _MAX_RUN_COUNT
        command = [sys.executable, REPO / "farm" / "render.py", "--", self.recipe]
        command += ["--out", self.output_directory, "--workers", 1 + self.run_count % 2]
        variables = {"TMPDIR": self.disk / "temporary", "LUMIFARM_CACHE": self.disk / "cache"}
        log = self.recipe.with_name(f"run {self.run_count}.log")
        self.run = RunningCommand(command, log, **{k: str(v) for k, v in variables.items()})

    def count_records(self):
        return len(list(self.output_directory.glob("records/*.json")))

    def wait_for_record(self):
        count = self.count_records()
        while self.count_records() == count:
            if not self.run.is_running():
                assert self.run.process.returncode, "the dataset was finished before the last fault"
                self.start_run()
            time.sleep(0.02)

    def inject_fault(self, fault):
        time.sleep(self.rng.uniform(0, 0.1))
        if fault == "delete cache":
            shutil.rmtree(self.disk / "cache", ignore_errors=True)
        elif fault == "truncate file":
            name = self.rng.choice(["hdri.exr", "room.blend"])
            for path in self.disk.glob(f"cache/**/{name}"):
                path.write_bytes(path.read_bytes()[:1000])
        elif fault == "fill disk":
            with (self.disk / "filler").open("wb", 0) as file:
                # Suspended, the run cannot finish its views while the disk is still filling.
                processes = [
                    psutil.Process(self.run.process.pid),
                    *self.run.list_live_descendants(),
                ]
                send_signal(processes, signal.SIGSTOP)
                # A worker can reuse the space of its own files, but rebuilding the cache cannot.
                shutil.rmtree(self.disk / "cache", ignore_errors=True)
                fill_file(file)
                send_signal(processes, signal.SIGCONT)
                while self.run.process.poll() is None and "is full" not in self.run.output:
                    fill_file(file)
                    time.sleep(0.001)  # the run frees space whenever it deletes a file
            (self.disk / "filler").unlink()
        else:
            children = filter_processes(self.run.list_live_descendants(), BLENDER_SCRIPT)
            with contextlib.suppress(psutil.NoSuchProcess):
                (children[0] if children and fault == "kill blender" else self.run.process).kill()


def main(recipe, output_directory, disk):
    injector = FaultInjector(recipe, output_directory, disk)
    try:
        for fault in injector.rng.sample(FAULTS, len(FAULTS)):
            injector.wait_for_record()
            print(f"{fault} in run {injector.run_count}, at {injector.count_records()} records")
            injector.inject_fault(fault)
        while injector.run.wait_for_exit():
            injector.start_run()
    finally:
        injector.run.__exit__()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
