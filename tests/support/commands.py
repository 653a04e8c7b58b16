"""Running the real command on a tiny recipe, and tracking its processes."""

import contextlib
import functools
import os
import subprocess
import sys
import time

import psutil

from lightdata import Dataset
from tests.conftest import REPO

LUMIFARM = [sys.executable, "-m", "farm"]
BLENDER_SCRIPT = "process/server.py"  # in the command line of every child Blender
TIMEOUT_SECONDS = 600  # only a failing test waits this long

# A network namespace whose default route is unreachable.
_NETWORK_SETUP = """set -e
ip link set lo up
ip link add lan type veth peer name void
ip address add 10.77.0.1/24 dev lan
ip link set lan up
ip link set void up
ip route add default via 10.77.0.254
exec "$@"
"""


@functools.cache
def get_isolation_prefix():
    """A command prefix that isolates the network; empty without the necessary privileges."""
    prefix = ["unshare", "--net", "sh", "-c", _NETWORK_SETUP, "sh"]
    with contextlib.suppress(OSError):
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    return []


def create_environment(**variables):
    return os.environ | {"PYTHONPATH": str(REPO), "OMP_NUM_THREADS": "1"} | variables


def write_recipe(directory, **settings):
    defaults = {"rooms": ["pièce 1.blend"], "fixtures": ["builtin:bulb_lamp"]}
    defaults |= {"hdris": ["builtin:forest"], "shots": 2, "cameras": 2, "frames": 2}
    defaults |= {"resolution": 16, "quality": "draft", "device": "cpu"}
    path = directory / "ma recette.toml"
    lines = (f"{key} = {value!r}\n" for key, value in (defaults | settings).items())
    path.write_text("".join(lines), encoding="utf-8")
    return path


def render_serially(recipe, output_directory):
    """The pixels of a run in one process, without faults."""
    command = [sys.executable, REPO / "farm" / "render.py", "--", recipe, "--out", output_directory]
    run = RunningCommand(command, output_directory.parent / f"{output_directory.name}.log")
    assert run.wait_for_exit() == 0, run.output
    return read_pixels(output_directory)


def read_pixels(location):
    """Every decoded image of a dataset, by name."""
    pixels = {}
    for view in Dataset(location):
        for frame in (view.plate, *view.frames):
            for layer in ("ambient", "direct", "mask"):
                pixels[f"{frame.key}.{layer}"] = getattr(frame, layer)().tobytes()
    return pixels


def wait_until(condition, description):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.3)
    return result


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def filter_processes(processes, text):
    """The processes whose command line contains `text`."""
    matches = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            matches += [process] * (text in " ".join(process.cmdline()))
    return matches


class RunningCommand:
    """A command in a process group of its own, and every descendant that was observed."""

    def __init__(self, command, log, **variables):
        self.log, self.descendants = log, set()
        with log.open("wb") as output:
            self.process = psutil.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=create_environment(**variables),
                cwd=log.parent,
                process_group=0,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.is_running()
        for process in (*self.descendants, self.process):
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def is_running(self):
        with contextlib.suppress(psutil.Error):
            self.descendants.update(self.process.children(recursive=True))
        return self.process.poll() is None

    def wait_until(self, condition, description):
        def check_condition():
            is_running = self.is_running()
            result = condition()
            assert result or is_running, f"ended before {description}:\n{self.output}"
            return result

        return wait_until(check_condition, description)

    def wait_for_exit(self):
        wait_until(lambda: not self.is_running(), "the command to end")
        return self.process.returncode

    def list_live_descendants(self):
        return [process for process in self.descendants if is_alive(process)]
