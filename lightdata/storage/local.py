"""A store in a local directory."""

import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

from .temporary_names import create_temporary_name, is_temporary_name
from .timeout import apply_timeout, extend_deadline

_READ_CHUNK_BYTES = 16 << 20


class LocalStore:
    def __init__(self, root: Path, timeout: float | None = None) -> None:
        self.root = root.expanduser().absolute()
        self.location, self.url, self.timeout = str(root), str(self.root), timeout

    @apply_timeout
    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes:
        with (self.root / name).open("rb") as file:
            file.seek(offset)
            extend_deadline()
            if size is not None:
                return file.read(size)
            chunks = []
            chunk_size = min(os.fstat(file.fileno()).st_size + 1, _READ_CHUNK_BYTES)
            while chunk := file.read(chunk_size):
                chunks.append(chunk)
                extend_deadline()
            return b"".join(chunks)

    @apply_timeout
    def read_many(self, names: Sequence[str]) -> list[bytes]:
        return [self.read(name) for name in names]

    @apply_timeout
    def write(self, name: str, data: bytes) -> None:
        self._publish_file(self.root / name, data, overwrite=True)

    @apply_timeout
    def create(self, name: str, data: bytes) -> bool:
        return self._publish_file(self.root / name, data, overwrite=False)

    @apply_timeout
    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    @apply_timeout
    def list_sizes(self, directory: str) -> dict[str, int]:
        sizes = {}
        prefix = f"{directory}/" if directory else ""
        with contextlib.suppress(FileNotFoundError), os.scandir(self.root / directory) as entries:
            for entry in entries:
                extend_deadline()
                with contextlib.suppress(FileNotFoundError):  # another driver removed it
                    if not entry.name.startswith(".") and entry.is_file():
                        sizes[prefix + entry.name] = entry.stat().st_size
        return sizes

    @apply_timeout
    def remove_temporary_files(self, directory: str, older_than: float) -> None:
        with contextlib.suppress(FileNotFoundError), os.scandir(self.root / directory) as entries:
            for entry in entries:
                extend_deadline()
                with contextlib.suppress(FileNotFoundError):
                    if (
                        is_temporary_name(entry.name)
                        and time.time() - entry.stat().st_mtime >= older_than
                    ):
                        Path(entry).unlink()

    def _publish_file(self, path: Path, data: bytes, overwrite: bool) -> bool:
        extend_deadline(len(data))
        try:
            return _write_atomically(path, data, overwrite)
        except FileNotFoundError:  # a new directory, or another driver removed the file
            path.parent.mkdir(parents=True, exist_ok=True)
            return _write_atomically(path, data, overwrite)


def _write_atomically(path: Path, data: bytes, overwrite: bool) -> bool:
    temporary_path = path.with_name(create_temporary_name())
    try:
        with temporary_path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            try:
                os.link(temporary_path, path)  # unlike a rename, this fails if `path` exists
                return True
            except OSError:  # `path` exists, or the file system has no hard links (exFAT)
                if path.exists():
                    return False
        temporary_path.replace(path)
        return True
    finally:
        temporary_path.unlink(missing_ok=True)
