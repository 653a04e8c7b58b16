import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from blender_addon.library.eviction import prune_cache
from blender_addon.library.leases import Lease
from farm.cli.cache import app
from lightdata.errors import LumifarmError

HASH = "0123456789ab"
ENTRY_NAMES = (
    f"assets/{HASH}/{HASH}",
    f"retrieval/previews/{HASH}",
    f"shipped/{HASH}",
    f"panel/{HASH}",
)
STAGING_JOB = """
import sys
from pathlib import Path
from blender_addon.library.cache import Cache

cache = Cache(Path(sys.argv[1]))
cache.lease.add_path(cache.root / sys.argv[2])
with cache.stage_entry() as staged:
    (staged / "draft").write_bytes(bytes(100))
    print(staged, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def entries(cache_root, tmp_path, monkeypatch):
    """Entries of 1 MB each, least recently used first."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    paths = [cache_root / name for name in ENTRY_NAMES]
    for index, path in enumerate(paths):
        path.mkdir(parents=True)
        (path / "data").write_bytes(bytes(10**6))
        os.utime(path, (index, index))
    return paths


def test_least_recently_used_entries_are_removed_first(cache_root, entries, monkeypatch):
    with Lease(cache_root) as lease:
        lease.add_path(entries[0])
    monkeypatch.setenv("LUMIFARM_CACHE_LIMIT_GB", "0.0025")
    assert prune_cache(cache_root) == 2 * 10**6
    assert [path.exists() for path in entries] == [True, False, False, True]


def test_files_of_a_job_are_removed_only_after_it_is_killed(cache_root, entries):
    command = [sys.executable, "-c", STAGING_JOB, cache_root, f"{ENTRY_NAMES[0]}/room"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        staged = cache_root / job.stdout.readline().strip()
        prune_cache(cache_root, 0)
        assert [path.exists() for path in entries] == [True, False, False, False]
        assert (staged / "draft").exists()
        job.kill()
    prune_cache(cache_root)
    assert entries[0].exists() and not staged.exists()
    prune_cache(cache_root, 0)
    assert not entries[0].exists()


def test_commands_show_and_prune_only_cache_entries(cache_root, entries):
    (cache_root / "assets" / "lamps").mkdir()
    (user_file := cache_root / "assets" / "lamps" / "desk.glb").write_bytes(b"model")
    assert "4.0 MB of 20.0 GB" in CliRunner().invoke(app, ["show"]).output
    assert "removed 0.0 MB" in CliRunner().invoke(app, ["prune"]).output
    assert "removed 4.0 MB" in CliRunner().invoke(app, ["prune", "--limit-gb", "0"]).output
    assert [path for path in cache_root.rglob("*") if path.is_file()] == [user_file]


@pytest.mark.parametrize("value", ["-1", "nan", "10 GB"])
def test_invalid_limit_names_the_variable(cache_root, monkeypatch, value):
    monkeypatch.setenv("LUMIFARM_CACHE_LIMIT_GB", value)
    with pytest.raises(LumifarmError, match="LUMIFARM_CACHE_LIMIT_GB must be"):
        prune_cache(cache_root)
