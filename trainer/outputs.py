"""A command's output files: the overwrite guard, and keys that hold no absolute path."""

import itertools
from collections.abc import Container, Iterable
from pathlib import Path

from lightdata.outputs import protect_output
from lightdata.storage.local import LocalStore


def validate_outputs(paths: Iterable[Path], overwrite: bool) -> None:
    """Raise, before any slow work, the error that `write_output` would raise."""
    for path in () if overwrite else paths:
        with protect_output(path.expanduser()):
            pass


def create_unique_key(name: str, existing_keys: Container[str]) -> str:
    """Return `name`, with a number if it is taken: two paths can have the same last component."""
    candidates = (f"{name} ({number})" if number > 1 else name for number in itertools.count(1))
    return next(key for key in candidates if key not in existing_keys)


def write_output(path: Path, data: bytes, overwrite: bool) -> None:
    path = path.expanduser()
    with protect_output(path, overwrite):
        LocalStore(path.parent).write(path.name, data)
