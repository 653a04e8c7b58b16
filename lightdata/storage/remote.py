"""A dataset in an object store or on a file server, through fsspec."""

import contextlib
import errno
import functools
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

import fsspec

from ..errors import format_error_line
from ..redaction import redact_location, redact_message
from .base import UNKNOWN_SIZE, is_http_url
from .temporary_names import create_temporary_name, is_temporary_name
from .timeout import apply_timeout, extend_deadline

Method = TypeVar("Method", bound=Callable[..., Any])

# These publish uploads atomically, and have no directories to create.
_OBJECT_STORES = {"s3", "gs", "abfs", "oss", "oci"}
_READ_CHUNK_BYTES, _FILES_PER_REQUEST_BATCH = 4 << 20, 128


def _redact_log_record(record: logging.LogRecord) -> bool:
    """fsspec logs the full URL of each retry, even of a timed-out request that fails at exit."""
    record.msg, record.args = redact_message(record.getMessage()), ()
    return "Connector is closed" not in record.msg


logging.getLogger("fsspec.http").addFilter(_redact_log_record)


def _wrap_client_call(method: Method) -> Method:
    """Apply the timeout, convert a client's exceptions to OSError, and lock its connection."""

    @functools.wraps(method)
    def call_method(store: "RemoteStore", *arguments: Any, **options: Any) -> Any:
        try:
            with store._acquire_connection():
                return method(store, *arguments, **options)
        except Exception as error:
            # Not chained, because the client's exception may contain the URL's password.
            raise _convert_error(error, store) from None

    return cast(Method, apply_timeout(call_method))


def _convert_error(error: Exception, store: "RemoteStore") -> OSError:
    """Return a built-in OSError that has a message, names the location and has no credentials."""
    message = format_error_line(getattr(error, "strerror", None) or error)
    error_type = next(
        (t for t in type(error).__mro__ if t.__module__ == "builtins" and issubclass(t, OSError)),
        OSError,
    )
    # gcsfs raises OSError("Forbidden: PATH ...") for status 403.
    if _get_http_status(error) in (401, 403) or message.startswith("Forbidden"):
        error_type = PermissionError
    message = redact_message(message, store.url) or type(error).__name__
    error_code = getattr(error, "errno", None)
    if error_type is FileNotFoundError and not error_code:  # a client's message is only the path
        error_code, message = errno.ENOENT, f"not found: {message}"
    converted = error_type(None, message, store.location)
    # Set afterward, because OSError's constructor selects a subclass by errno.
    converted.errno = error_code or errno.EIO
    return converted


def _get_http_status(error: Exception) -> object:
    """aiohttp's exceptions have `status`, and gcsfs's have `code`."""
    return getattr(error, "status", None) or getattr(error, "code", None)


class RemoteStore:
    def __init__(self, url: str, timeout: float | None = None) -> None:
        self.url, self.timeout = url.rstrip("/"), timeout
        self.location, self._is_http = redact_location(self.url), is_http_url(url)
        self._lock, self._needs_reconnect = threading.RLock(), False
        self._open_connection()

    def __reduce__(self) -> tuple[type, tuple[str, float | None]]:
        return RemoteStore, (self.url, self.timeout)

    @_wrap_client_call
    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes:
        path = self._get_path(name)
        if name.endswith(".tar") and not offset and size is None:
            return self._read_large_file(path)
        end = None if size is None else offset + size
        try:
            data: bytes = self._filesystem.cat_file(path, start=offset or None, end=end)
        except Exception as error:
            if _get_http_status(error) == 416:  # `offset` is past the end of the file
                return b""
            if not (self._is_http and "range requests" in str(error)):
                raise
            return self._read_large_file(path)[offset:end]
        # If a server ignores the range, older versions of fsspec return the whole file.
        return data[offset:end] if size is not None and len(data) > size else data

    @_wrap_client_call
    def read_many(self, names: Sequence[str]) -> list[bytes]:
        paths = [self._get_path(name) for name in names]
        batch_size = _FILES_PER_REQUEST_BATCH if self._filesystem.async_impl else 1
        contents = []
        for start in range(0, len(paths), batch_size):
            for content in self._filesystem.cat_ranges(
                paths[start : start + batch_size], None, None
            ):
                if isinstance(content, Exception):
                    raise content
                contents.append(content)
            extend_deadline()
        return contents

    @_wrap_client_call
    def write(self, name: str, data: bytes) -> None:
        self._require_writable()
        extend_deadline(len(data))
        path = self._get_path(name)
        if self._is_object_store:
            self._filesystem.pipe_file(path, data)
            return
        directory = path.rpartition("/")[0]
        temporary_path = f"{directory}/{create_temporary_name()}"
        self._filesystem.makedirs(directory, exist_ok=True)
        try:
            self._filesystem.pipe_file(temporary_path, data)
            self._filesystem.mv(temporary_path, path)
        except Exception:
            with contextlib.suppress(Exception):
                self._filesystem.rm_file(temporary_path)
            raise

    @_wrap_client_call
    def create(self, name: str, data: bytes) -> bool:
        self._require_writable()
        if self._has_file(name):  # avoids the upload; some servers also ignore mode="create"
            return False
        if self._is_object_store:
            extend_deadline(len(data))
            try:
                self._filesystem.pipe_file(self._get_path(name), data, mode="create")
                return True
            except OSError as error:
                # Servers report an existing file in different ways, and some lack conditional
                # writes.
                if self._has_file(name):
                    return False
                if error.errno != errno.ENOSYS:
                    raise
        self.write(name, data)
        return True

    @_wrap_client_call
    def delete(self, name: str) -> None:
        self._require_writable()
        with contextlib.suppress(FileNotFoundError):
            self._filesystem.rm_file(self._get_path(name))

    @_wrap_client_call
    def list_sizes(self, directory: str) -> dict[str, int]:
        prefix = f"{directory}/" if directory else ""
        listing = self._list_files(directory).items()
        return {prefix + name: size for name, size in listing if not name.startswith(".")}

    @_wrap_client_call
    def remove_temporary_files(self, directory: str, older_than: float) -> None:
        # uploads leave no temporary files, and listings are billed
        if directory and self._is_object_store:
            return
        for name in filter(is_temporary_name, self._list_files(directory)):
            path = f"{self._get_path(directory)}/{name}"
            with contextlib.suppress(FileNotFoundError, NotImplementedError):
                if not older_than or self._get_age_seconds(path) >= older_than:
                    self._filesystem.rm_file(path)
            extend_deadline()

    def _require_writable(self) -> None:
        if self._is_http:
            raise OSError(errno.EROFS, "an HTTP location is read-only")

    def _read_large_file(self, path: str) -> bytes:
        """Read in chunks, so that the timeout limits a stall and not the whole transfer."""
        if not self._filesystem.async_impl:  # FTP aborts a transfer for each range
            extend_deadline(self._filesystem.size(path) or 0)
            return cast(bytes, self._filesystem.cat_file(path))
        # HTTP streams one response. Any `size` skips a request that reports all errors as 404.
        options = {"block_size": 0, "size": 1} if self._is_http else {"cache_type": "none"}
        chunks = []
        with self._filesystem.open(path, "rb", **options) as file:
            while chunk := file.read(_READ_CHUNK_BYTES):
                chunks.append(chunk)
                extend_deadline()
        return b"".join(chunks)

    @contextlib.contextmanager
    def _acquire_connection(self) -> Iterator[None]:
        """Clients such as FTP's are not thread-safe, and do not reconnect automatically."""
        if self._filesystem.async_impl:
            yield
            return
        with self._lock:
            if self._needs_reconnect:
                self._open_connection()
                self._needs_reconnect = False
            try:
                yield
            except Exception as error:
                self._needs_reconnect = not isinstance(error, FileNotFoundError)
                raise

    @apply_timeout
    def _open_connection(self) -> None:
        options = {"use_listings_cache": False, "skip_instance_cache": self._needs_reconnect}
        self._cached_filesystem, self._root = fsspec.url_to_fs(self.url, **options)
        protocols = self._cached_filesystem.protocol
        self._is_object_store = bool(
            _OBJECT_STORES & ({protocols} if isinstance(protocols, str) else {*protocols})
        )
        self._pid = os.getpid()

    @property
    def _filesystem(self) -> Any:
        if self._pid != os.getpid():  # connections do not survive a fork
            self._lock = threading.RLock()  # a thread of the parent may have held it
            self._open_connection()
        return self._cached_filesystem

    def _get_path(self, name: str) -> str:
        root, separator, query = (
            self._root.partition("?") if self._is_http else (self._root, "", "")
        )
        return f"{root}/{name}".rstrip("/") + separator + query

    def _has_file(self, name: str) -> bool:
        try:  # fsspec's `exists` returns False for any failure
            self._filesystem.info(self._get_path(name))
        except FileNotFoundError:
            return False
        return True

    def _get_age_seconds(self, path: str) -> float:
        return float(time.time() - self._filesystem.modified(path).timestamp())

    def _list_files(self, directory: str) -> dict[str, int]:
        try:
            entries = self._filesystem.ls(self._get_path(directory), detail=True)
        except FileNotFoundError:
            return {}
        except Exception as error:
            if self._is_http and _get_http_status(error) == 403:  # directory indexes are disabled
                return {}
            raise
        files = (entry for entry in entries if entry["type"] == "file")
        sizes = {entry["name"].rpartition("/")[2]: entry["size"] for entry in files}
        return {name: UNKNOWN_SIZE if size is None else size for name, size in sizes.items()}
