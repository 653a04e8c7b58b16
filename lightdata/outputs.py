"""The overwrite guard: a command replaces only files that Lumifarm wrote and nobody has edited.

The SHA-256 of each output is recorded in a hidden file, which moves with its directory.
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from .errors import LumifarmError
from .filesystem import staging_directory
from .hashing import hash_file
from .redaction import describe_location
from .storage.local import LocalStore

_RECORD_SUFFIX = ".lumifarm"


@contextlib.contextmanager
def protect_output(path: Path, overwrite: bool = False) -> Iterator[None]:
    """Guard a block that writes the file `path`, and record its checksum in `.NAME.lumifarm`.

    Raises LumifarmError on entry if `path` holds other content, unless `overwrite` is set.
    """
    if path.is_dir():
        raise LumifarmError(f"the output {path.name} is a directory, not a file")
    record_path = get_record_path(path)
    previous_checksum = _hash_if_file(path)
    if not overwrite and previous_checksum not in (None, _read_record(record_path).get(path.name)):
        raise _create_overwrite_error(path.name)
    is_written = False
    try:
        yield
        is_written = True
    finally:
        checksum = _hash_if_file(path)
        if checksum and (is_written or checksum != previous_checksum):  # also a partial write
            _write_record(record_path, {path.name: checksum})


@contextlib.contextmanager
def protect_output_directory(directory: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a staging directory whose files then replace the previous output in `directory`.

    Raises LumifarmError on entry if `directory` holds any other file that is not hidden. With
    `overwrite`, such a file is replaced if a staged file has its name, and is otherwise kept.
    `directory` itself is never replaced, because it may be a mount point.
    """
    if directory.exists() and not directory.is_dir():
        raise LumifarmError(f"the output {directory.name} is a file, not a directory")
    record_path = directory / _RECORD_SUFFIX
    recorded = _read_record(record_path)
    previous_checksums = {}
    for name in _list_visible_files(directory):
        if name in recorded and recorded[name] == _hash_if_file(directory / name):
            previous_checksums[name] = recorded[name]
        elif not overwrite:
            raise _create_overwrite_error(f"{describe_location(directory)}/{name}")
    with staging_directory(directory) as staged:
        yield staged
        checksums = {name: hash_file(staged / name) for name in _list_visible_files(staged)}
        for name in previous_checksums:
            (directory / name).unlink(missing_ok=True)
        for parent in {(directory / name).parent for name in previous_checksums} - {directory}:
            with contextlib.suppress(OSError):  # it holds other files
                parent.rmdir()
        # Between the deletions and the renames, so that the record is valid after any interruption.
        _write_record(record_path, checksums)
        for name in checksums:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(directory / name)


def get_record_path(path: Path) -> Path:
    return path.with_name(f".{path.name}{_RECORD_SUFFIX}")


def _create_overwrite_error(name: str) -> LumifarmError:
    return LumifarmError(
        f"{name} exists and is not an unmodified output of Lumifarm; "
        "choose another --out, or pass --overwrite"
    )


def _hash_if_file(path: Path) -> str | None:
    return hash_file(path) if path.is_file() else None


def _list_visible_files(directory: Path, prefix: str = "") -> Iterator[str]:
    for path in sorted(directory.glob("[!.]*")):
        if path.is_dir() and not path.is_symlink():
            yield from _list_visible_files(path, f"{prefix}{path.name}/")
        else:
            yield prefix + path.name


def _read_record(record_path: Path) -> dict[str, str]:
    try:
        checksums = json.loads(record_path.read_bytes())
    except (OSError, ValueError):
        return {}
    return checksums if isinstance(checksums, dict) else {}


def _write_record(record_path: Path, checksums: dict[str, str]) -> None:
    with contextlib.suppress(OSError):  # without a record, a rerun only needs --overwrite
        LocalStore(record_path.parent).write(record_path.name, json.dumps(checksums).encode())
