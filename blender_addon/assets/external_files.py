"""Finds and packs the textures and other external files of the open Blender file."""

import contextlib
import os
from pathlib import Path
from typing import Any

import bpy

from .path_resolution import PathResolver

_TILE_TOKENS = ("<UDIM>", "<UVTILE>")
_MAX_PATH_BYTES = 1023


def find_dependencies(*roots: Any) -> set[Any]:
    """Return `roots` and all data-blocks that they use, directly or indirectly."""
    dependencies: dict[Any, list[Any]] = {}
    for block, users in bpy.data.user_map().items():
        for user in users:
            dependencies.setdefault(user, []).append(block)
    visited, pending = set(roots), list(roots)
    while pending:
        unvisited = set(dependencies.get(pending.pop(), ())) - visited
        visited |= unvisited
        pending += unvisited
    return visited


def get_file_name(path: Path | str) -> str:
    return str(path).replace("\\", "/").rpartition("/")[2]


class ExternalFiles:
    def __init__(self, model: Path) -> None:
        self.files: set[Path] = set()  # every path looked up, including missing files
        self._resolver = PathResolver(model)

    def find(self, filepath: str, library: Any = None) -> Path | None:
        """Resolve a Blender `filepath`. Return None if the file is missing."""
        stored_path = Path(os.path.normpath(bpy.path.abspath(filepath, library=library)))
        resolved = self._resolver.find(stored_path)
        self.files |= {stored_path, resolved or stored_path}
        return resolved

    def relink_block(self, block: Any) -> bool:
        """Update the path of an image, font or cache file. Return False if the file is missing."""
        if getattr(block, "packed_file", None) or block.filepath in ("", "<builtin>"):
            return True
        if getattr(block, "source", "") == "TILED":
            return self._relink_tiles(block)
        resolved = self.find(block.filepath, block.library)
        if resolved:
            block.filepath = str(resolved)
        return resolved is not None

    def _relink_tiles(self, image: Any) -> bool:
        resolved = []
        for tile in image.tiles:
            row, column = divmod(tile.number - 1001, 10)
            path = image.filepath
            numbers = (str(tile.number), f"u{column + 1}_v{row + 1}")
            for token, number in zip(_TILE_TOKENS, numbers, strict=True):
                path = path.replace(token, number)
            resolved.append(self.find(path, image.library))
        if resolved[0]:
            image.filepath = str(resolved[0].with_name(get_file_name(image.filepath)))
        return all(resolved)


def strip_directories() -> None:
    """Reduce the source paths of packed and appended data-blocks to their file names."""
    for image in bpy.data.images:
        if image.packed_file:
            _strip_directory(image, "filepath_raw")
            for packed_file in image.packed_files:
                _strip_directory(packed_file, "filepath")
    for block in bpy.data.user_map():
        if reference := block.library_weak_reference:
            with contextlib.suppress(AttributeError):  # read-only in older versions of Blender
                _strip_directory(reference, "filepath")
        for node in getattr(getattr(block, "node_tree", block), "nodes", ()):
            if node.type == "TEX_IES" and node.mode == "INTERNAL":
                _strip_directory(node, "filepath")


def _strip_directory(owner: Any, attribute: str) -> None:
    if name := get_file_name(getattr(owner, attribute)):
        # Blender saves the entire buffer, including the bytes after the terminator.
        setattr(owner, attribute, "_" * _MAX_PATH_BYTES)
        setattr(owner, attribute, "//" + name.encode(errors="replace").decode())


def pack_image(image: Any) -> bool:
    """Pack `image` into the open file. Return False if its pixels are unreadable."""
    if image.source == "GENERATED":
        return True
    if image.source == "SEQUENCE":
        image.source = "FILE"
    readable = image.source in ("FILE", "TILED") and image.size[0] > 0
    image.buffers_free()
    if readable and not image.packed_file:
        try:
            image.pack()
        except RuntimeError:  # some of its tiles are missing
            return False
    return bool(readable)
