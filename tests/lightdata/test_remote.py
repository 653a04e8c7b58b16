import multiprocessing
import os
import pickle
import time
import traceback

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from lightdata import Dataset
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from lightdata.status import IncompleteDatasetError
from lightdata.storage.base import open_store
from lightdata.storage.retry import RetryingStore, StoreUnavailableError
from lightdata.storage.timeout import call_with_timeout, extend_deadline
from lightdata.verify import verify_dataset
from tests.lightdata.servers import open_silent_server, serve_directory
from tests.support.synthetic import write_dataset

VIEW = ViewId(0, 1)


@pytest.fixture
def directory(tmp_path):
    return write_dataset(tmp_path / "data", shots=2, frames=2, resolution=16)


@pytest.mark.parametrize("index_status", [200, 403, 404])
def test_verify_and_the_reader_work_over_http(directory, index_status):
    with serve_directory(directory.parent, index_status) as address:
        url = f"http://{address}/data"
        status = verify_dataset(open_store(url))
        assert (len(status.done), status.unfinished) == (4, [])
        expected = Dataset(directory)[3].frames[1].read("direct.exr")
        assert Dataset(url)[3].frames[1].read("direct.exr") == expected
        (directory / VIEW.shard).write_bytes((directory / VIEW.shard).read_bytes() + b"x")
        assert list(verify_dataset(open_store(url)).damaged) == [VIEW]
        (directory / VIEW.shard).unlink()
        with pytest.raises(IncompleteDatasetError, match=VIEW.shard):
            Dataset(url)


@pytest.mark.parametrize("scheme", ["http", "ftp"])
def test_a_silent_server_times_out_and_the_error_has_no_password(scheme):
    with open_silent_server() as address:
        url, start_time = f"{scheme}://ann:hunter2@{address}/data", time.monotonic()
        with pytest.raises((TimeoutError, LumifarmError), match=r"no response in 0\.5 s") as caught:
            Dataset(url, timeout=0.5)
    assert time.monotonic() - start_time < 5
    assert f"{scheme}://{address}/data" in str(caught.value)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def exit_on_timeout(store):
    with pytest.raises(TimeoutError):
        store.read("manifest.json")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_timeout_survives_pickling_and_forking():
    with open_silent_server() as address:
        store = pickle.loads(pickle.dumps(open_store(f"http://{address}/data", 0.5)))
        exit_on_timeout(store)
        child = multiprocessing.get_context("fork").Process(target=exit_on_timeout, args=(store,))
        child.start()
        child.join(20)
        child.kill()
    assert child.exitcode == 0


def test_verify_waits_once_when_shards_stall_and_marks_nothing(tmp_path):
    directory = write_dataset(tmp_path, shots=20, frames=1, resolution=16)
    with serve_directory(directory, stalled_suffix=".tar") as address:
        store, start_time = open_store(f"http://{address}", 3), time.monotonic()
        with pytest.raises(TimeoutError, match=address):
            verify_dataset(store)
        assert time.monotonic() - start_time < 5.9


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_blocked_local_read_obeys_the_default_timeout(tmp_path, monkeypatch):
    monkeypatch.setenv("LUMIFARM_STORE_TIMEOUT", "0.2")
    os.mkfifo(tmp_path / "manifest.json")
    with pytest.raises(TimeoutError, match=r"no response in 0\.2 s"):
        Dataset(tmp_path)
    os.close(os.open(tmp_path / "manifest.json", os.O_WRONLY))  # ends the blocked thread
    monkeypatch.setenv("LUMIFARM_STORE_TIMEOUT", "soon")
    with pytest.raises(LumifarmError, match="LUMIFARM_STORE_TIMEOUT must be a positive number"):
        Dataset(tmp_path)


def test_a_call_that_makes_progress_may_exceed_the_timeout():
    def transfer_slowly():
        for _ in range(15):
            time.sleep(0.1)
            extend_deadline()
        return "done"

    assert call_with_timeout(transfer_slowly, 1, "data") == "done"


def test_a_403_from_gcsfs_is_not_retried(tmp_path, monkeypatch):
    attempted_paths = []

    def raise_forbidden(_, path, *__, **___):
        attempted_paths.append(path)
        raise OSError(f"Forbidden: {path}\nno storage.objects.get access")  # as gcsfs does

    store = RetryingStore(open_store(f"memory://{tmp_path}"), retry_timeout=5, call_timeout=5)
    monkeypatch.setattr(MemoryFileSystem, "cat_file", raise_forbidden)
    with pytest.raises(StoreUnavailableError, match=r"no storage\.objects\.get access"):
        store.read("a")
    assert len(attempted_paths) == 1


def test_errors_name_a_location_without_password_or_working_directory(tmp_path, monkeypatch):
    with serve_directory(tmp_path) as address:
        store = open_store(f"http://ann:hunter2@{address}/data")
        with pytest.raises(FileNotFoundError, match=f"http://{address}/data") as caught:
            store.read("none")
        assert "hunter2" not in str(caught.value)
        with pytest.raises(LumifarmError, match=f"^http://{address}/data is not a dataset"):
            Dataset(store.url)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LumifarmError, match=r"^data is not a dataset"):
        Dataset("data")
    with pytest.raises(FileNotFoundError, match=r"'data.none'"):
        open_store("data").read("none")
