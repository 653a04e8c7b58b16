"""Downloads with timeouts, retries, resumption, size limits and hash checks.

The objaverse package has none of these, so it is only used to read files that are already local.
"""

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from lightdata.errors import LumifarmError
from lightdata.filesystem import get_cache_directory
from lightdata.hashing import hash_file
from lightdata.version import VERSION

RETRY_DELAYS = (1.0, 4.0, 15.0)  # seconds
_MAX_RETRY_AFTER_SECONDS = 300
_MIN_BYTES_PER_SECOND = 4096
_MAX_CONSECUTIVE_UNAVAILABLE = 8
_UNAVAILABLE_STATUS_CODES = (408, 429, 502, 503, 504)


@dataclass(frozen=True)
class Download:
    url: str
    path: Path
    max_bytes: int
    sha256: str = ""  # empty if the service publishes none


class DownloadError(LumifarmError):
    """One file could not be downloaded."""


class OutageError(DownloadError):
    """The file was not requested, because the server was unavailable for the preceding ones."""


class _TransientError(Exception):
    """A failure that a retry may resolve."""

    def __init__(self, reason: str, is_unavailable: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.is_unavailable, self.retry_after = is_unavailable, retry_after


class Downloader:
    def __init__(self, timeout: float, thread_count: int = 4) -> None:
        self._timeout = timeout
        self._pool = ThreadPoolExecutor(thread_count)
        self._closed = threading.Event()
        self._unavailable_count = 0  # consecutive files for which the server was unavailable
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"lumifarm/{VERSION}"
        self._session.headers["Accept-Encoding"] = "identity"  # ranges must be file offsets
        self._session.hooks["response"].append(_validate_redirect)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._pool.shutdown(cancel_futures=True)
        self._session.close()

    def download_files(self, downloads: Iterable[Download]) -> Iterator[DownloadError | None]:
        """Download concurrently, and yield each file's error, or None, in order."""

        def try_download(download: Download) -> DownloadError | None:
            try:
                self.download_file(download)
            except DownloadError as error:
                return error
            return None

        return self._pool.map(try_download, downloads)

    def download_file(self, download: Download) -> None:
        """Verify the file and create it atomically. An existing valid file is kept."""
        if _is_valid_file(download.path, download.sha256):
            with contextlib.suppress(OSError):  # the cache evicts by time of last use
                if download.path.is_relative_to(get_cache_directory()):
                    download.path.touch()
            return
        if self._unavailable_count >= _MAX_CONSECUTIVE_UNAVAILABLE:
            raise OutageError(f"{urlsplit(download.url).hostname} is not responding")
        download.path.parent.mkdir(parents=True, exist_ok=True)
        partial_path = download.path.with_name(f"{download.path.name}.part")
        for delay in (*RETRY_DELAYS, None):
            try:
                self._request_file(download, partial_path)
                if not _is_valid_file(partial_path, download.sha256):
                    partial_path.unlink()
                    raise _TransientError("the file's SHA-256 does not match Objaverse's index")
            except _TransientError as error:
                if delay is None or self._closed.wait(max(delay, error.retry_after)):
                    self._unavailable_count = (
                        self._unavailable_count + 1 if error.is_unavailable else 0
                    )
                    raise DownloadError(f"{error} ({len(RETRY_DELAYS) + 1} attempts)") from None
            except DownloadError:
                self._unavailable_count = 0
                partial_path.unlink(missing_ok=True)
                raise
            else:
                self._unavailable_count = 0
                partial_path.replace(download.path)
                return

    def _request_file(self, download: Download, partial_path: Path) -> None:
        offset = partial_path.stat().st_size if partial_path.exists() else 0
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        try:
            with self._session.get(
                download.url, headers=headers, stream=True, timeout=self._timeout
            ) as response:
                if response.status_code == 416:
                    partial_path.unlink(missing_ok=True)
                    raise _TransientError("the server cannot resume the download (HTTP 416)")
                _validate_status(response)
                if response.status_code != 206:
                    offset = 0
                self._write_body(response, partial_path, offset, download.max_bytes)
        except (requests.Timeout, urllib3.exceptions.ReadTimeoutError):
            reason = f"the request timed out after {self._timeout:g} s"
            raise _TransientError(reason, is_unavailable=True) from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            reason = f"the connection failed with {type(error).__name__}"
            raise _TransientError(reason, is_unavailable=True) from None

    def _write_body(
        self, response: requests.Response, partial_path: Path, offset: int, max_bytes: int
    ) -> None:
        size_error = DownloadError(f"the file exceeds the limit of {max_bytes / 2**20:g} MB")
        if offset + (response.raw.length_remaining or 0) > max_bytes:
            raise size_error
        deadline = time.monotonic() + self._timeout
        with partial_path.open("ab" if offset else "wb") as file:
            while chunk := response.raw.read1(1 << 20):
                offset += len(chunk)
                if offset > max_bytes:
                    raise size_error
                file.write(chunk)
                deadline += len(chunk) / _MIN_BYTES_PER_SECOND
                if time.monotonic() > deadline or self._closed.is_set():
                    raise _TransientError(
                        f"the download is slower than {_MIN_BYTES_PER_SECOND} bytes per second"
                    )


def _is_valid_file(path: Path, sha256: str) -> bool:
    return path.is_file() and (not sha256 or hash_file(path) == sha256)


def _validate_status(response: requests.Response) -> None:
    status_code = response.status_code
    reason = f"the server returned HTTP {status_code}"
    is_unavailable = status_code in _UNAVAILABLE_STATUS_CODES
    if is_unavailable or status_code >= 500:
        header = response.headers.get("Retry-After", "")
        retry_after = min(float(header), _MAX_RETRY_AFTER_SECONDS) if header.isdecimal() else 0
        raise _TransientError(reason, is_unavailable, retry_after)
    if status_code not in (200, 206):
        raise DownloadError(reason)


def _validate_redirect(response: requests.Response, **_: object) -> None:
    """Hugging Face and GitHub redirect to other hosts, but always over HTTPS."""
    if response.is_redirect:
        response.close()  # otherwise requests reads the body, with no size limit
        try:
            target = urlsplit(urljoin(response.url, response.headers["Location"]))
        except ValueError:
            raise DownloadError("the server redirects to a malformed URL") from None
        if target.scheme != "https" and target[:2] != urlsplit(response.url)[:2]:
            raise DownloadError("the server redirects to another host without HTTPS")
