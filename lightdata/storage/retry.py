"""A store that retries transient failures and times out calls that block."""

import errno
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

from ..errors import LumifarmError
from .base import Store
from .timeout import MIN_BYTES_PER_SECOND as MIN_BYTES_PER_SECOND
from .timeout import call_with_timeout, extend_deadline

T = TypeVar("T")

_MISSING_FILE_ERRORS = (FileNotFoundError, NotADirectoryError)
_PERMANENT_ERRORS = (PermissionError, FileExistsError, *_MISSING_FILE_ERRORS)
_PERMANENT_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG, errno.EISDIR)
_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.25, 10.0


class StoreUnavailableError(LumifarmError, OSError):
    """An error was permanent, or lasted longer than `retry_timeout`. It is the `__cause__`."""


class RetryingStore:
    """Wraps a Store. Any thread may call it.

    A call that times out may still complete, which is harmless: writes are atomic. After a lost
    reply, `create` returns False for the file that its own first attempt wrote.
    """

    def __init__(
        self,
        store: Store,
        retry_timeout: float,
        call_timeout: float,
        log_message: Callable[[str], None] = lambda text: None,
        cancelled: threading.Event | None = None,
    ) -> None:
        """Each attempt may take `call_timeout` seconds, and a write longer by its size.

        Once `cancelled` is set, calls that wait raise CancelledError.
        """
        self.location, self.url = store.location, store.url
        self._store, self._retry_timeout, self._call_timeout = store, retry_timeout, call_timeout
        self._log_message, self._cancelled = log_message, cancelled or threading.Event()
        self._is_failing = False

    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes:
        return self._retry_call(self._store.read, name, offset, size)

    def read_many(self, names: Sequence[str]) -> list[bytes]:
        return self._retry_call(self._store.read_many, names)

    def write(self, name: str, data: bytes) -> None:
        self._retry_call(self._store.write, name, data, write_size=len(data))

    def create(self, name: str, data: bytes) -> bool:
        return self._retry_call(self._store.create, name, data, write_size=len(data))

    def delete(self, name: str) -> None:
        self._retry_call(self._store.delete, name, write_size=0)

    def list_sizes(self, directory: str) -> dict[str, int]:
        return self._retry_call(self._store.list_sizes, directory)

    def remove_temporary_files(self, directory: str, older_than: float) -> None:
        """Not retried, since no caller depends on it."""
        method = self._store.remove_temporary_files
        self._call_with_timeout(partial(method, directory, older_than))

    def _retry_call(
        self, method: Callable[..., T], *arguments: Any, write_size: int | None = None
    ) -> T:
        def call_method() -> T:
            extend_deadline(write_size or 0)
            return method(*arguments)

        backoff, deadline = _MIN_BACKOFF_SECONDS, time.monotonic() + self._retry_timeout
        while True:
            try:
                result = self._call_with_timeout(call_method)
            except OSError as error:
                if write_size is None and isinstance(error, _MISSING_FILE_ERRORS):
                    raise
                self._handle_error(error, is_past_deadline=time.monotonic() >= deadline)
            else:
                if backoff > _MIN_BACKOFF_SECONDS:  # other calls may never have failed
                    self._is_failing = False
                return result
            if self._cancelled.wait(backoff):
                raise CancelledError
            backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)

    def _handle_error(self, error: OSError, is_past_deadline: bool) -> None:
        problem = f"cannot write to {self.location}: {error.strerror or error}"
        is_permanent = isinstance(error, _PERMANENT_ERRORS) or error.errno in _PERMANENT_ERRNOS
        if is_permanent or is_past_deadline:
            message = f"{problem}. Finished views are kept; run again to resume"
            raise StoreUnavailableError(message) from error
        if not self._is_failing:
            self._is_failing = True
            self._log_message(f"{problem}; trying again for up to {self._retry_timeout:g} s")

    def _call_with_timeout(self, function: Callable[[], T]) -> T:
        return call_with_timeout(function, self._call_timeout, self.location, self._cancelled)
