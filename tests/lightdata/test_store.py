import errno
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from lightdata.errors import LumifarmError
from lightdata.storage.base import open_store
from lightdata.storage.local import LocalStore
from lightdata.storage.temporary_names import create_temporary_name


@pytest.fixture(params=["directory", "memory", "file server"])
def store(request, tmp_path):
    root = tmp_path / "données 1"
    prefix = {"directory": "", "memory": "memory://", "file server": "local://"}[request.param]
    return open_store(f"{prefix}{root}")


def test_files_read_back_whole_in_part_and_in_batches(store):
    store.write("shards/a.tar", b"0123456789")
    store.write("top", b"old")
    store.write("top", b"new!")
    assert store.read("shards/a.tar", 2, 3) == b"234"
    assert store.read_many(["top", "shards/a.tar"]) == [b"new!", b"0123456789"]
    assert store.list_sizes("shards") == {"shards/a.tar": 10}
    assert store.list_sizes("") == {"top": 4}
    assert pickle.loads(pickle.dumps(store)).read("top") == b"new!"


def test_missing_files(store):
    store.delete("shards/none")
    assert store.list_sizes("shards") == {}
    with pytest.raises(FileNotFoundError):
        store.read("none")
    with pytest.raises(FileNotFoundError):
        store.read_many(["none"])


def test_the_first_creator_wins(store):
    assert store.create("records/a", b"first")
    assert not store.create("records/a", b"second")
    assert store.read("records/a") == b"first"


def test_one_of_many_racing_creators_wins(tmp_path):
    store = LocalStore(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        created = list(pool.map(lambda n: store.create("a/b", bytes([n]) * 100_000), range(16)))
    assert created.count(True) == 1
    assert store.read("a/b") == bytes([created.index(True)]) * 100_000
    assert list((tmp_path / "a").iterdir()) == [tmp_path / "a" / "b"]


def test_temporary_files_are_hidden_and_removed_only_when_old_enough(store):
    temporary_name = f"shards/{create_temporary_name()}"
    for name in (temporary_name, "shards/.notes.tmp", "shards/a.tar"):
        store.write(name, b"x")
    assert list(store.list_sizes("shards")) == ["shards/a.tar"]
    store.remove_temporary_files("shards", older_than=3600)
    assert store.read(temporary_name) == b"x"
    store.remove_temporary_files("shards", older_than=0)
    with pytest.raises(FileNotFoundError):
        store.read(temporary_name)
    assert store.read_many(["shards/.notes.tmp", "shards/a.tar"]) == [b"x", b"x"]


def test_a_write_survives_the_removal_of_its_temporary_file(tmp_path, monkeypatch):
    store, cleanup_ages = LocalStore(tmp_path), [0]
    monkeypatch.setattr(
        os, "fsync", lambda _: cleanup_ages and store.remove_temporary_files("", cleanup_ages.pop())
    )
    assert store.create("a", b"data")
    assert (cleanup_ages, store.read("a")) == ([], b"data")


def test_a_full_disk_leaves_the_old_file_and_no_temporary_file(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = LocalStore(tmp_path)
    store.write("a", b"old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        store.write("a", b"new")
    assert (list(tmp_path.iterdir()), store.read("a")) == ([tmp_path / "a"], b"old")


def test_client_errors_become_os_errors(tmp_path, monkeypatch):
    def raise_client_error(*_, **__):
        raise RuntimeError("could not\nconnect")

    store = open_store(f"memory://{tmp_path}")
    for method in ("cat_file", "pipe_file", "info", "ls", "rm_file"):
        monkeypatch.setattr(MemoryFileSystem, method, raise_client_error)
    for action in (
        lambda: store.read("a"),
        lambda: store.read_many(["a"]),
        lambda: store.write("a", b""),
        lambda: store.create("a", b""),
        lambda: store.delete("a"),
        lambda: store.list_sizes(""),
    ):
        with pytest.raises(OSError, match="could not connect"):
            action()


@pytest.mark.parametrize(("location", "message"), [("nowhere://a", "nowhere"), (" ", "empty")])
def test_invalid_locations_are_reported(location, message):
    with pytest.raises(LumifarmError, match=message):
        open_store(location)
