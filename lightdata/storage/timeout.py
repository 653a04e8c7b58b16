"""Timeouts for store calls. A call to a silent server or NFS mount neither returns nor fails."""

import errno
import functools
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, TypeVar, cast

from ..errors import LumifarmError

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])

DEFAULT_TIMEOUT_SECONDS = 60.0
MIN_BYTES_PER_SECOND = 100_000

_TIMEOUT_VARIABLE = "LUMIFARM_STORE_TIMEOUT"
_POLL_SECONDS = 0.5


class _CallThread(threading.Thread):
    """A daemon thread, because Python would join an executor's thread at exit."""

    def __init__(self, function: Callable[[], Any], timeout: float) -> None:
        super().__init__(daemon=True)
        self._function, self.timeout = function, timeout
        self.deadline = time.monotonic() + timeout
        self.result: Any = None
        self.error: BaseException | None = None
        self.finished = threading.Event()

    def run(self) -> None:
        try:
            self.result = self._function()
        except BaseException as error:
            self.error = error
        self.finished.set()


def resolve_timeout(timeout: float | None) -> float:
    """Return `timeout` if it is positive, else $LUMIFARM_STORE_TIMEOUT, else the default."""
    if timeout is not None and timeout > 0:
        return timeout
    text = os.environ.get(_TIMEOUT_VARIABLE, "").strip()
    try:
        timeout = float(text or DEFAULT_TIMEOUT_SECONDS)
    except ValueError:
        timeout = math.nan
    if not timeout > 0:
        raise LumifarmError(f"{_TIMEOUT_VARIABLE} must be a positive number, not {text!r}")
    return timeout


def call_with_timeout(
    function: Callable[[], T],
    timeout: float,
    location: str,
    cancelled: threading.Event | None = None,
) -> T:
    """Raise TimeoutError after `timeout` seconds without progress. The call may still complete.

    Raises CancelledError once `cancelled` is set.
    """
    thread = _CallThread(function, timeout)
    thread.start()
    while not thread.finished.wait(min(thread.deadline - time.monotonic(), _POLL_SECONDS)):
        if cancelled and cancelled.is_set():
            raise CancelledError
        if time.monotonic() >= thread.deadline:
            raise TimeoutError(errno.ETIMEDOUT, f"no response in {timeout:g} s", location)
    if thread.error:
        raise thread.error
    return cast(T, thread.result)


def extend_deadline(transfer_size: int = 0) -> None:
    """Restart the current call's timeout, adding time to transfer `transfer_size` bytes."""
    thread = threading.current_thread()
    if isinstance(thread, _CallThread):
        thread.deadline = time.monotonic() + thread.timeout + transfer_size / MIN_BYTES_PER_SECOND


def apply_timeout(method: Method) -> Method:
    """Limit a store's method by the store's `timeout`, unless that is None."""

    @functools.wraps(method)
    def call_method(store: Any, *arguments: Any, **options: Any) -> Any:
        call = functools.partial(method, store, *arguments, **options)
        thread = threading.current_thread()
        if store.timeout is None or (
            isinstance(thread, _CallThread) and thread.timeout <= store.timeout  # a nested call
        ):
            return call()
        try:
            return call_with_timeout(call, store.timeout, store.location)
        except OSError as error:
            if isinstance(error.filename, str) and error.filename.startswith(store.url):
                error.filename = store.location + error.filename.removeprefix(store.url)
            raise

    return cast(Method, call_method)
