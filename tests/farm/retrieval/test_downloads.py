import threading
from http.server import BaseHTTPRequestHandler

import pytest

pytest.importorskip("objaverse")


from farm.retrieval import downloads
from farm.retrieval.downloads import Download, Downloader, DownloadError, OutageError
from lightdata.hashing import hash_bytes
from tests.support.retrieval_service import MockObjaverseServer

DATA = bytes(range(256)) * 20


@pytest.fixture
def download_with_faults(server, tmp_path):
    server.files["/lamp"] = DATA

    def run_download(*faults, timeout=60, max_bytes=10_000):
        server.faults["/lamp"] = list(faults)
        with Downloader(timeout) as downloader:
            downloader.download_file(
                Download(f"{server.url}/lamp", tmp_path / "lamp", max_bytes, hash_bytes(DATA))
            )
        return (tmp_path / "lamp").read_bytes()

    return run_download


def create_responder(status, headers=(), body=b""):
    def send_response(handler: BaseHTTPRequestHandler):
        handler.send_response(status)
        for header in dict(headers).items():
            handler.send_header(*header)
        handler.end_headers()
        handler.wfile.write(body)

    return send_response


def send_truncated_body(handler):
    handler.send_file(DATA, max_bytes=1000)


def test_transient_failures_are_retried(download_with_faults, server):
    assert download_with_faults(503, 429, b"other bytes") == DATA
    assert len(server.requests) == 4


def test_a_missing_file_is_requested_once(download_with_faults, server):
    with pytest.raises(DownloadError, match="returned HTTP 404"):
        download_with_faults(404)
    assert len(server.requests) == 1


def test_a_file_with_a_wrong_hash_is_not_saved(download_with_faults, tmp_path):
    with pytest.raises(DownloadError, match=r"SHA-256 .* \(4 attempts\)"):
        download_with_faults(*[DATA[::-1]] * 4)
    assert not list(tmp_path.glob("lamp*"))


def test_a_cached_file_is_verified(download_with_faults, server, tmp_path):
    (tmp_path / "lamp").write_bytes(b"saved by another program")
    assert download_with_faults() == download_with_faults() == DATA
    assert len(server.requests) == 1


def test_a_truncated_download_resumes_in_the_next_run(download_with_faults, server, tmp_path):
    with pytest.raises(DownloadError, match="connection failed"):
        download_with_faults(*[send_truncated_body] * 4)
    assert not (tmp_path / "lamp").exists()
    assert download_with_faults() == DATA
    assert [byte_range for _, byte_range in server.requests] == [
        None,
        *(f"bytes={n}000-" for n in range(1, 5)),
    ]


@pytest.mark.parametrize("faults", [[], [send_truncated_body, create_responder(200, body=DATA)]])
def test_a_download_that_cannot_resume_restarts(download_with_faults, tmp_path, faults):
    if not faults:
        (tmp_path / "lamp.part").write_bytes(DATA * 2)
    assert download_with_faults(*faults) == DATA


def test_an_unresponsive_server_times_out(download_with_faults):
    finished = threading.Event()
    with pytest.raises(DownloadError, match=r"timed out after 0\.05 s"):
        download_with_faults(*[lambda handler: finished.wait()] * 4, timeout=0.05)
    finished.set()


def test_a_slow_download_is_aborted(download_with_faults, monkeypatch):
    timestamps = iter(range(0, 10**6, 3600))
    monkeypatch.setattr(downloads, "time", type("Clock", (), {"monotonic": timestamps.__next__}))
    with pytest.raises(DownloadError, match="slower than 4096 bytes per second"):
        download_with_faults(*[create_responder(200, body=DATA)] * 4)


@pytest.mark.parametrize(
    "faults", [[], [create_responder(200, body=DATA)]], ids=["content_length", "no_content_length"]
)
def test_a_file_over_max_bytes_is_rejected(download_with_faults, tmp_path, faults):
    with pytest.raises(DownloadError, match="exceeds the limit"):
        download_with_faults(*faults, max_bytes=5000)
    assert not list(tmp_path.glob("lamp*"))


def test_only_a_redirect_to_another_host_requires_https(download_with_faults, server):
    other_server = MockObjaverseServer()
    try:
        with pytest.raises(DownloadError, match="without HTTPS"):
            download_with_faults(create_responder(302, {"Location": f"{other_server.url}/lamp"}))
        assert not other_server.requests
    finally:
        other_server.close()
    server.files["/moved"] = DATA
    assert download_with_faults(create_responder(302, {"Location": "/moved"}, b"Found")) == DATA


def test_an_outage_stops_further_requests(server, tmp_path):
    server.faults["/lamp"] = [503] * 100
    batch = [Download(f"{server.url}/lamp", tmp_path / str(n), 1) for n in range(20)]
    with Downloader(60, thread_count=1) as downloader:
        errors = list(downloader.download_files(batch))
    assert [type(error) for error in errors] == [DownloadError] * 8 + [OutageError] * 12
    assert len(server.requests) == 32
