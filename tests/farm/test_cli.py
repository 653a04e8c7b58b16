"""What the command does without starting a worker."""

import shutil
import socket
import subprocess
import sys
import time
import tomllib

import fsspec
import pytest
from packaging.requirements import Requirement

from farm.cli import dependencies, main
from farm.cli.progress import ProgressDisplay
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from tests.conftest import REPO
from tests.support.commands import create_environment, write_recipe
from tests.support.synthetic import write_dataset


@pytest.fixture
def lumifarm(monkeypatch, capfd):
    """Runs the command in this process, and returns its exit status, output and error lines."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["lumifarm", *map(str, arguments)])
        monkeypatch.setattr(main.signal, "signal", lambda *_: None)
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main.main()
        output, errors = capfd.readouterr()
        return exit_info.value.code, output, errors.splitlines()

    return run_command


@pytest.fixture
def get_render_error(lumifarm, room, tmp_path, monkeypatch):
    """The one error line of a render that must fail before it starts a worker."""
    for name in ("open_local_backend", "open_ray_backend"):
        monkeypatch.setattr(f"farm.cli.render.{name}", lambda *_: pytest.fail("a backend started"))
    shutil.copy(room, tmp_path)

    def run_command(*options, out=tmp_path / "out", **settings):
        status, _, errors = lumifarm(
            "render", write_recipe(tmp_path, **settings), "--out", out, *options
        )
        assert status == 1 and not (tmp_path / "out").exists()
        assert [line for line in errors if "error" in line.lower()] == errors[-1:]
        assert errors[-1].startswith("error: ")
        return errors[-1]

    return run_command


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"resolutoin": 32}, "unknown key 'resolutoin'; did you mean 'resolution'?"),
        ({"shots": "many"}, "shots must be a whole number, not 'many'"),
        ({"rooms": ["salles/*.blend"]}, "salles/*.blend"),
        ({"fixtures": ["lampe cassée.glb"]}, "lampe cassée.glb"),
    ],
)
def test_a_bad_recipe_is_one_line(get_render_error, tmp_path, settings, expected):
    (tmp_path / "lampe cassée.glb").write_bytes(b"not a model")
    assert expected in get_render_error(**settings)


def test_an_unwritable_directory_is_one_line(get_render_error, tmp_path):
    (tmp_path / "a file").touch()
    assert "cannot write to" in get_render_error(out=tmp_path / "a file" / "out")


def test_an_output_that_ray_would_delete_is_rejected(get_render_error, tmp_path, monkeypatch):
    copy = tmp_path / "runtime_resources" / "working_dir_files" / "_ray_pkg_0"
    copy.mkdir(parents=True)
    monkeypatch.chdir(copy)
    assert "Ray would delete" in get_render_error(out="data")


def test_bad_options_are_one_line(get_render_error):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"no Ray cluster answers at {address}" in get_render_error("--address", address)
    assert "ray job submit" in get_render_error("--address", f"http://{address}")
    assert "must be auto, HOST:PORT" in get_render_error("--address", "local")
    assert "is empty" in get_render_error("--address", " ")
    assert "did you mean 'cuda'" in get_render_error("--device", "cudda")
    assert "cannot open nowhere://x" in get_render_error(out="nowhere://x")


def test_a_missing_gpu_is_one_line(get_render_error):
    assert "no such GPU" in get_render_error(
        "--device", "hip" if sys.platform == "darwin" else "METAL"
    )


def test_verify_exits_with_0_only_when_complete_and_intact(lumifarm, tmp_path):
    assert "is not a dataset" in lumifarm("verify", tmp_path)[2][-1]
    write_dataset(tmp_path, shots=1, resolution=16)
    assert lumifarm("verify", tmp_path)[:2] == (0, "2 of 2 views done\ncomplete and intact\n")
    (tmp_path / ViewId(0, 1).shard).rename(tmp_path / "shards" / "moved.tar")
    status, output, _ = lumifarm("verify", tmp_path)
    assert status == 1 and "damaged s000000_v01: its shard is missing" in output
    shutil.copy(tmp_path / "shards" / "moved.tar", tmp_path / ViewId(0, 1).shard)
    status, _, errors = lumifarm("verify", tmp_path)
    assert status == 1 and errors[-1].endswith("move away shards/moved.tar")


def test_help_and_verify_import_no_slow_modules(tmp_path):
    script = "import sys, farm.cli.main, farm.cli.progress, lightdata.verify; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", script], env=create_environment(), text=True
    )
    assert not {"bpy", "ray", "numpy", "torch", "psutil"} & set(loaded.split())


@pytest.mark.parametrize(
    ("python", "module", "expected"),
    [
        ((3, 12), "bpy", r"no module for Python 3\.12, .* on Python 3\.11 .* or 3\.13"),
        ((3, 13), "bpy", r"pip install 'lumifarm\[farm\]'"),
        ((3, 12), "ray", r"pip install 'lumifarm\[farm\]'"),
        ((3, 11), "open_clip", r"pip install 'lumifarm\[retrieve\]'"),
    ],
)
def test_a_missing_module_says_what_to_use(monkeypatch, python, module, expected):
    fake = type("Sys", (), {"version_info": python, "modules": {}})
    monkeypatch.setattr(dependencies, "sys", fake)
    monkeypatch.setattr(dependencies.platform, "system", lambda: "Linux")
    monkeypatch.setattr(dependencies.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(dependencies, "find_spec", lambda _: None)
    with pytest.raises(LumifarmError, match=expected):
        dependencies.require_modules(module)


@pytest.mark.parametrize(
    ("system", "machine", "python", "expected_hints"),
    [
        ("Linux", "x86_64", (3, 11), {}),
        ("Darwin", "arm64", (3, 13), {}),
        ("Windows", "AMD64", (3, 13), {}),
        ("Windows", "ARM64", (3, 11), {"ray": "without --address"}),
        ("Linux", "aarch64", (3, 11), {"bpy": "for Linux on aarch64"}),
        ("Linux", "aarch64", (3, 13), {"bpy": "blender -b -P"}),
        ("Darwin", "x86_64", (3, 11), {"ray": "for Darwin on x86_64"}),
        ("Darwin", "x86_64", (3, 13), {"ray": "without --address", "bpy": "on Python 3.11"}),
    ],
)
def test_the_farm_extra_omits_what_a_platform_lacks_and_the_command_says_why(
    monkeypatch, system, machine, python, expected_hints
):
    project = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]
    environment = {"platform_system": system, "platform_machine": machine}
    environment["python_version"] = ".".join(map(str, python))
    requirements = map(Requirement, project["optional-dependencies"]["farm"])
    names = {item.name for item in requirements if item.marker.evaluate(environment)}
    assert {"bpy", "ray"} - names == expected_hints.keys()
    monkeypatch.setattr(dependencies, "sys", type("Sys", (), {"version_info": python}))
    monkeypatch.setattr(dependencies.platform, "system", lambda: system)
    monkeypatch.setattr(dependencies.platform, "machine", lambda: machine)
    for module in ("bpy", "ray"):
        expected = expected_hints.get(module, "pip install")
        assert expected in dependencies._format_install_hint(module)


def test_store_timeout_ends_a_render_against_a_silent_server(get_render_error, monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    with socket.create_server(("127.0.0.1", 0)) as server:
        endpoint = f"http://127.0.0.1:{server.getsockname()[1]}"
        options = {"endpoint_url": endpoint, "key": "test", "secret": "test"}
        monkeypatch.setitem(fsspec.config.conf, "s3", options)
        s3fs.S3FileSystem.clear_instance_cache()
        start_time = time.monotonic()
        error = get_render_error("--store-timeout", 5, out="s3://bucket/set")
    assert "s3://bucket/set" in error and "no response in 5 s" in error
    assert time.monotonic() - start_time < 20


def test_a_missing_system_library_says_what_to_install(monkeypatch, tmp_path):
    (tmp_path / "bpy.py").write_text("raise ImportError('libXi.so.6: cannot open shared object')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "bpy", raising=False)
    with pytest.raises(LumifarmError, match=r"libXi\.so\.6.*apt-get install .*libxi6"):
        dependencies.load_blender()


def test_a_log_gets_periodic_progress_lines(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr("farm.cli.progress.time", type("Clock", (), {"monotonic": lambda: now}))
    with ProgressDisplay() as display:
        for now in range(0, 24, 4):
            display.update(now * 100, 9000, 2, 600)
    lines = [
        "400/9,000 views, 2 workers, 10.0 min left",
        "1,600/9,000 views, 2 workers, 10.0 min left",
    ]
    assert capsys.readouterr().err.splitlines() == lines


def test_a_terminal_gets_a_bar_and_names_stay_text(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with ProgressDisplay() as display:
        display.update(1, 4, 1, 30)
        display.log_message("room [/bold] :smile:")
    output = capsys.readouterr().err
    assert "1/4 views, 1 worker, 30 s left" in output and "room [/bold] :smile:" in output
