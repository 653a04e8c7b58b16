"""Content hashes of asset sources. None depends on file locations."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from lightdata.hashing import hash_file, hash_json
from scenes.content_version import CONTENT_VERSION

from ..core.naming import fold_name


def hash_model(path: Path, dependencies: Iterable[Path]) -> str:
    """Hash the model at `path` and those of its `dependencies` that exist."""
    file_hashes = sorted(
        (fold_name(file.name), hash_file(file)) for file in dependencies if file.is_file()
    )
    return hash_json(hash_file(path), file_hashes)


def hash_builtin(kind: str, name: str) -> str:
    return hash_json(kind, name, CONTENT_VERSION)


@cache
def hash_code(path: Path) -> str:
    """Hash a Python file or package, independently of its line endings."""
    files = sorted(path.rglob("*.py"), key=Path.as_posix) if path.is_dir() else [path]
    return hash_json([file.read_text(encoding="utf-8") for file in files])
