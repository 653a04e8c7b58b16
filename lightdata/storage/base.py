"""The interface of a dataset's storage, and its selection by path or URL."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ..errors import LumifarmError, format_error_line
from ..redaction import redact_location, redact_message
from .local import LocalStore
from .timeout import resolve_timeout

UNKNOWN_SIZE = -1  # an HTTP directory index has no sizes


class Store(Protocol):
    """Files by relative name. Writes are atomic. Failures raise OSError."""

    location: str  # for messages: the path as given, or the URL without credentials
    url: str  # for `open_store`: the absolute path or the full URL

    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes: ...

    def read_many(self, names: Sequence[str]) -> list[bytes]: ...

    def write(self, name: str, data: bytes) -> None: ...

    def create(self, name: str, data: bytes) -> bool:
        """Write the file unless it exists, and return whether it was written."""

    def delete(self, name: str) -> None:
        """Remove the file if it exists."""

    def list_sizes(self, directory: str) -> dict[str, int]:
        """Return the size or UNKNOWN_SIZE of each file in `directory`, by its name in the store."""

    def remove_temporary_files(self, directory: str, older_than: float) -> None:
        """Remove temporary files in `directory` that are at least `older_than` seconds old."""


def open_store(location: str | os.PathLike[str], timeout: float | None = None) -> Store:
    """Opening and each call fail after `timeout` seconds without a response.

    If `timeout` is None or 0, it is $LUMIFARM_STORE_TIMEOUT or DEFAULT_TIMEOUT_SECONDS.
    """
    location, timeout = os.fspath(location), resolve_timeout(timeout)
    if not location.strip():
        raise LumifarmError("the dataset's location is empty")
    if "://" not in location or location.startswith("file://"):
        return LocalStore(Path(location.removeprefix("file://")), timeout)
    try:
        from .remote import RemoteStore

        return RemoteStore(location, timeout)
    except Exception as error:  # a missing package, an invalid URL, or failed authentication
        cause = format_error_line(getattr(error, "strerror", None) or error) or type(error).__name__
        message = f"cannot open {redact_location(location)}: {redact_message(cause, location)}"
        raise LumifarmError(message) from None


def is_http_url(url: str) -> bool:
    return url.startswith(("http://", "https://"))
