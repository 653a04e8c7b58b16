"""Reads the file paths stored in a model, and resolves stale ones."""

import json
import mmap
import os
import re
import struct
from itertools import islice
from pathlib import Path
from typing import Any

from ..core.naming import fold_name

_GLB_HEADER = struct.Struct("<4s8xI4x")  # the magic number, and the length of the JSON chunk
_MAX_SEARCHED_DIRECTORIES = 500
_TEXTURE_DIRECTORIES = ("textures", "texture", "tex", "maps", "images")


def read_gltf_document(model: Path) -> dict[str, Any]:
    """Return the JSON of a glTF or GLB file, or {} for any other: its importer reports errors."""
    if fold_name(model.suffix) not in (".gltf", ".glb"):
        return {}
    try:
        with model.open("rb") as file:
            magic, length = _GLB_HEADER.unpack(file.read(_GLB_HEADER.size))
            document = json.loads(file.read(length) if magic == b"glTF" else model.read_bytes())
    except (OSError, ValueError, struct.error):
        return {}
    return document if isinstance(document, dict) else {}


def read_obj_libraries(model: Path) -> list[Path]:
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        lines = [
            match[1]
            for match in re.finditer(rb'mtllib[ \t]+"?([^"\r\n]+)', text)
            if b"#" not in text[max(match.start() - 4096, 0) : match.start() + 1].splitlines()[-1]
        ]
    return [model.parent / os.fsdecode(line.strip()).replace("\\", "/") for line in lines]


def find_companion_file(model: Path, stored_path: Path) -> Path | None:
    """Find a geometry or material file at `stored_path` or next to `model`, ignoring case.

    Unlike textures, these are not searched for elsewhere: a file of the same name in another
    directory would belong to another model.
    """
    if os.path.isfile(stored_path):  # noqa: PTH113 (a path from another system may be too long)
        return stored_path
    directories = filter(os.path.isdir, (stored_path.parent, model.parent))
    files = (file for directory in directories for file in sorted(directory.iterdir()))
    return next(
        (file for file in files if fold_name(file.name) == fold_name(stored_path.name)), None
    )


class PathResolver:
    """Searches a model's directory tree and its sibling texture directories."""

    def __init__(self, model: Path) -> None:
        self._directory = model.parent
        self._by_name: dict[str, list[Path]] | None = None

    def find(self, stored_path: Path) -> Path | None:
        """Return `stored_path` if it exists, else the same-named file whose path matches best."""
        if os.path.isfile(stored_path):  # noqa: PTH113 (a path from another system may be too long)
            return stored_path
        expected_parts = fold_name(stored_path.as_posix()).replace("\\", "/").split("/")[::-1]

        def count_matching_parts(file: Path) -> int:
            return sum(map(str.__eq__, expected_parts, fold_name(file.as_posix()).split("/")[::-1]))

        return max(
            self._get_index().get(expected_parts[0], ()), key=count_matching_parts, default=None
        )

    def _get_index(self) -> dict[str, list[Path]]:
        if self._by_name is None:
            self._by_name = {}
            siblings = sorted(self._directory.parent.glob("*"))
            for root in (
                self._directory,
                *(
                    sibling
                    for sibling in siblings
                    if fold_name(sibling.name) in _TEXTURE_DIRECTORIES
                ),
            ):
                for directory, subdirectories, names in islice(
                    os.walk(root), _MAX_SEARCHED_DIRECTORIES
                ):
                    subdirectories[:] = sorted(
                        name for name in subdirectories if not name.startswith(".")
                    )
                    for name in sorted(names):
                        self._by_name.setdefault(fold_name(name), []).append(Path(directory, name))
        return self._by_name
