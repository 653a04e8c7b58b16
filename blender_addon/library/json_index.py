"""A JSON file of records that is rewritten atomically after every change."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import make_dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from lightdata.schema import read_json, to_json
from lightdata.storage.local import LocalStore

T = TypeVar("T")

_FORMAT = 1


class JsonIndex(Generic[T]):
    """Caches each record's encoding: re-encoding thousands would cost more than preparation."""

    def __init__(
        self, path: Path, name: str, record_type: Any, key: Callable[[T], Hashable]
    ) -> None:
        """The file contains its format and, under `name`, a list of the dataclass `record_type`."""
        self._path, self._name, self._key = path, name, key
        self._file_type = make_dataclass(
            "Layout", [(name, list[record_type]), ("format", int, _FORMAT)]
        )
        self._rows: dict[Hashable, tuple[T, bytes]] = {}
        self._last_stat: tuple[int, ...] = ()
        self._reload_if_changed()

    def __iter__(self) -> Iterator[T]:
        self._reload_if_changed()
        return (record for record, _ in self._rows.values())

    def put(self, record: T) -> None:
        """Add `record`, replacing any record with the same key."""
        self._reload_if_changed()
        self._rows[self._key(record)] = record, to_json(record)
        lines = b",\n".join(line for _, line in self._rows.values())
        text = b'{"format": %d, "%b": [\n%b\n]}\n' % (_FORMAT, self._name.encode(), lines)
        LocalStore(self._path.parent).write(self._path.name, text)
        self._last_stat = self._read_stat()

    def _reload_if_changed(self) -> None:
        """Another command may write to the file while a long one runs."""
        if (stat := self._read_stat()) != self._last_stat:
            records = getattr(read_json(self._file_type, self._path), self._name) if stat else []
            self._rows = {self._key(record): (record, to_json(record)) for record in records}
            self._last_stat = stat

    def _read_stat(self) -> tuple[int, ...]:
        if not self._path.exists():
            return ()
        stat = self._path.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns
