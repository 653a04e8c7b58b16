import errno
import os
import shutil
import sys
import tempfile

import pytest

from blender_addon.assets import importing
from blender_addon.fixtures.batch import Source, prepare_files
from blender_addon.library import AssetCacheError, MachineFaultError, validate_prepared_directory
from blender_addon.process import client

from .helpers import resolve_fixture, resolve_library, write_lamp

pytestmark = pytest.mark.usefixtures("empty_blend", "cache_root")


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def change_digit(path):
    data = bytearray(path.read_bytes())
    data[data.index(b"0", len(data) // 2)] = ord("1")
    path.write_bytes(data)


@pytest.mark.parametrize("damage_file", [os.unlink, truncate_file, change_digit])
@pytest.mark.parametrize("pattern", ["[mrh]*.[be]*", "*.json"], ids=["data", "record"])
def test_damaged_entry_is_detected_and_rebuilt(tmp_path, calls, damage_file, pattern):
    library = resolve_library(tmp_path, hdris=("builtin:forest",))
    assert {item.asset.kind for item in library.prepared} == {"room", "fixture", "hdri"}
    for item in library.prepared:
        validate_prepared_directory(item.directory)
        damage_file(*item.directory.glob(pattern))
        with pytest.raises(AssetCacheError):
            validate_prepared_directory(item.directory)

    assert resolve_library(tmp_path, hdris=("builtin:forest",)) == library
    for item in library.prepared:
        validate_prepared_directory(item.directory)


def test_cache_deleted_during_preparation_is_rebuilt(tmp_path, calls, cache_root, monkeypatch):
    call_in_process = client.BlenderProcess.call

    def delete_cache_after_second_call(*arguments, **options):
        reply = call_in_process(*arguments, **options)
        if len(calls) == 2:
            shutil.rmtree(cache_root)
        return reply

    monkeypatch.setattr(client.BlenderProcess, "call", delete_cache_after_second_call)
    for item in resolve_library(tmp_path).prepared:
        validate_prepared_directory(item.directory)
    assert len(calls) == 4


def test_damaged_prepared_directory_is_an_error_and_not_skipped(tmp_path, calls):
    for name in ("pendant", "lantern"):
        fixture = resolve_fixture(tmp_path, f"builtin:{name}")
        shutil.copytree(fixture.directory, tmp_path / "lamps" / name)
    truncate_file(tmp_path / "lamps" / "pendant" / "model.blend")
    with pytest.raises(AssetCacheError, match=r"model\.blend is truncated.*lamps/pendant again"):
        resolve_library(tmp_path, fixtures=("lamps",))


@pytest.mark.parametrize(
    ("message", "expected_cause"),
    [
        (os.strerror(errno.ENOSPC), os.strerror(errno.ENOSPC)),
        (os.strerror(errno.EIO), os.strerror(errno.EIO)),
        ("MemoryError", "out of memory"),
        ("import failed", "cannot write to .*: Disk quota exceeded"),
    ],
)
def test_machine_fault_stops_the_command_and_is_not_cached(
    tmp_path, calls, monkeypatch, message, expected_cause
):
    path = write_lamp(tmp_path / "lamp.fbx")
    resolve_library(tmp_path)

    def fail_import(*_):
        raise RuntimeError(f"Error: {message}")

    def exceed_quota(**_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    with monkeypatch.context() as patch:
        patch.setattr(importing, "run_importer", fail_import)
        if "quota" in expected_cause:
            patch.setattr(tempfile, "TemporaryFile", exceed_quota)
        with pytest.raises(MachineFaultError, match=expected_cause):
            resolve_fixture(tmp_path, path)
        with pytest.raises(MachineFaultError, match=expected_cause):
            prepare_files([Source(str(path))], tmp_path / "out", picture_size=0)
    assert resolve_fixture(tmp_path, path).asset.mount == "table"


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and resource limits")
@pytest.mark.parametrize(
    ("statement", "expected_cause"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "SIGKILL"),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))", "cannot write"),
    ],
)
def test_fault_in_the_child_process_skips_no_model(
    tmp_path, monkeypatch, statement, expected_cause
):
    sources = [Source(str(write_lamp(tmp_path / "lamp.fbx")))]
    script = (
        "import os, resource, signal, bpy\n"
        f"from blender_addon.process import server\n{statement}\nserver.serve_requests()"
    )
    with monkeypatch.context() as patch:
        patch.setattr(client, "build_blender_command", lambda *_: [sys.executable, "-c", script])
        with pytest.raises(MachineFaultError, match=expected_cause):
            prepare_files(sources, tmp_path / "out", picture_size=0)
    assert not prepare_files(sources, tmp_path / "out", picture_size=0)[0].reason
