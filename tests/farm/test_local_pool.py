"""`lumifarm render` and `farm/render.py --workers N` on one machine."""

import os
import re
import shutil
import signal
import sys

import pytest

from lightdata.layout import ViewId, get_shot_path
from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset
from tests.conftest import REPO
from tests.support.commands import (
    BLENDER_SCRIPT,
    LUMIFARM,
    RunningCommand,
    filter_processes,
    get_isolation_prefix,
    read_pixels,
    render_serially,
    wait_until,
    write_recipe,
)

from .fault_injection import count_attempts

LUMIFARM_WITHOUT_RAY = [
    sys.executable,
    "-c",
    "import sys; sys.modules.update(ray=None, psutil=None, filelock=None); import farm.__main__",
]


@pytest.fixture(scope="module")
def expected_pixels(room, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    shutil.copy(room, directory)
    pixels = render_serially(write_recipe(directory), directory / "out")
    assert len(pixels) == 4 * 3 * 3 and len(set(pixels.values())) > 20
    return pixels


@pytest.fixture
def output(room, tmp_path):
    """The dataset's directory. Also checks that the commands leave no temporary files."""
    shutil.copy(room, tmp_path)
    (tmp_path / "temporary").mkdir()
    yield tmp_path / "jeu de données"
    assert not list((tmp_path / "temporary").glob("lumifarm-*"))


def start_render(output, *options, command=(*LUMIFARM, "render"), **variables):
    arguments = [
        *get_isolation_prefix(),
        *command,
        write_recipe(output.parent),
        "--out",
        output,
        *options,
    ]
    variables["TMPDIR"] = str(output.parent / "temporary")
    return RunningCommand(arguments, output.parent / "log", **variables)


def create_faulty_command(control_directory):
    return [sys.executable, "-P", "-m", "tests.farm.faulty_cli", control_directory, "render"]


def read_mtimes(output):
    files = (path for name in ("shards", "records", "shots") for path in (output / name).iterdir())
    return {path.relative_to(output).as_posix(): path.stat().st_mtime_ns for path in files}


def check_dataset(output, expected_pixels):
    assert not verify_dataset(LocalStore(output)).unfinished
    assert read_pixels(output) == expected_pixels


def test_killed_and_resumed_run_gives_the_same_pixels(output, expected_pixels):
    fifo = output / ViewId(1, 1).record  # reading this record blocks, so the run cannot finish
    fifo.parent.mkdir(parents=True)
    os.mkfifo(fifo)
    with start_render(output, "--workers", 2) as run:
        run.wait_until(lambda: len(list(output.glob("records/*.json"))) > 1, "the first view")
        assert filter_processes(run.descendants, BLENDER_SCRIPT)
        run.process.kill()
        wait_until(lambda: not run.list_live_descendants(), "the workers to exit")
    fifo.unlink()
    mtimes = {name: mtime for name, mtime in read_mtimes(output).items() if "records/s" in name}
    (output / "shards" / f".{'0' * 32}.tmp").write_bytes(b"half a shard")
    assert verify_dataset(LocalStore(output)).waiting

    with start_render(output, "--workers", 2) as run:
        assert (run.wait_for_exit(), run.list_live_descendants()) == (0, []), run.output
    assert "4 of 4 views done" in run.output
    check_dataset(output, expected_pixels)
    assert mtimes.items() <= read_mtimes(output).items()
    assert not list(output.rglob("*.tmp"))

    with start_render(output) as run:
        assert run.wait_for_exit() == 0 and not run.descendants
    assert "rendering" not in run.output and "4 of 4 views done" in run.output


def test_one_worker_extends_and_repairs_without_ray_or_a_network(output, expected_pixels):
    render_serially(write_recipe(output.parent, shots=1), output)
    damaged_view = ViewId(0, 1)
    data = (output / damaged_view.shard).read_bytes()
    (output / damaged_view.shard).write_bytes(data[:1600] + b"rot" + data[1603:])
    (output / get_shot_path(0)).write_text("{}")
    assert list(verify_dataset(LocalStore(output)).damaged) == [damaged_view]
    (output / "manifest.json").write_text("{")
    mtimes = {name: mtime for name, mtime in read_mtimes(output).items() if "v00" in name}

    trace = output.parent / "trace"
    calls = "trace=connect,bind,sendto"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-o", trace]
    is_traced = bool(shutil.which("strace") and get_isolation_prefix())
    command = [*strace * is_traced, *LUMIFARM_WITHOUT_RAY, "render"]
    with start_render(output, "--workers", 1, command=command, RAY_ADDRESS="127.0.0.1:1") as run:
        assert run.wait_for_exit() == 0, run.output
    assert "rendering 3 views with 1 worker" in run.output
    check_dataset(output, expected_pixels)
    assert len(mtimes) == 2 and mtimes.items() <= read_mtimes(output).items()
    if not is_traced:
        pytest.skip("the pixels are correct; tracing connections needs strace and root")
    # With bpy 5.2, each process binds one loopback socket and never uses it, as urllib3 does to
    # detect IPv6 when it is imported.
    ipv6_probe = re.compile(r'bind\(.*htons\(0\).*"::1"')
    network_calls = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    assert [call for call in network_calls if not ipv6_probe.search(call)] == []


def test_render_script_with_workers_survives_a_killed_blender(output, expected_pixels):
    command = [sys.executable, REPO / "farm" / "render.py", "--"]
    with start_render(output, "--workers", 2, command=command) as run:
        run.wait_until(lambda: list(output.glob("shots/*.json")), "the first shot")
        filter_processes(run.list_live_descendants(), BLENDER_SCRIPT)[0].kill()
        assert (run.wait_for_exit(), run.list_live_descendants()) == (0, []), run.output
    assert "rendering 4 views with 2 workers" in run.output and "4/4 views" in run.output
    check_dataset(output, expected_pixels)


@pytest.mark.parametrize(("number", "exit_status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_signal_leaves_no_process_or_temporary_file(output, number, exit_status):
    directory = output.parent
    (directory / ViewId(1, 0).key).write_text("render_forever")
    with start_render(output, "--workers", 1, command=create_faulty_command(directory)) as run:
        run.wait_until(lambda: count_attempts(directory).total() == 3, "the third view")
        os.killpg(run.process.pid, number)
        assert (run.wait_for_exit(), run.list_live_descendants()) == (exit_status, [])
    assert number == signal.SIGTERM or run.output.splitlines()[-1].startswith("error: interrupted")
    assert "Traceback" not in run.output
    assert len(verify_dataset(LocalStore(output)).done) == 2


def test_suspended_worker_is_replaced_and_a_failed_view_sets_the_exit_status(output):
    directory, failed_view = output.parent, ViewId(1, 1)
    (directory / ViewId(0, 1).key).write_text("suspend_process")
    (directory / failed_view.key).write_text("raise_error " * 3)
    (directory / "difflib.py").write_text("raise SystemExit('a script beside the recipe was run')")
    command = create_faulty_command(directory)
    with start_render(output, "--workers", 1, "--hang-timeout", 5, command=command) as run:
        assert (run.wait_for_exit(), run.list_live_descendants()) == (1, []), run.output
    for text in (
        "s000000_v01 failed on this machine and will be tried again: Blender hung",
        "3 of 4 views done, 1 failed",
        f"see {failed_view.failure_log}",
        "error: 1 unfinished view",
    ):
        assert text in run.output
    assert "no such socket" in (output / failed_view.failure_log).read_text()
