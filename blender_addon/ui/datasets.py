"""The numbered datasets in the output directory, each paired with its recipe directory."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from lightdata.commit import read_manifest
from lightdata.errors import LumifarmError
from lightdata.layout import list_views
from lightdata.status import DatasetStatus, read_status
from lightdata.storage.local import LocalStore

DEFAULT_OUTPUT = "//lumifarm"


@dataclass(frozen=True)
class DatasetPaths:
    dataset_directory: Path
    recipe_directory: Path  # separate, since the user may not be allowed to publish its assets

    def read_status(self) -> DatasetStatus:
        store = LocalStore(self.dataset_directory)
        return read_status(store, list_views(read_manifest(store)))


def resolve_user_path(text: str) -> Path:
    """Resolve a path entered in Blender, where // is the directory of the .blend file."""
    text = text.strip().strip('"')  # Windows copies paths in quotes
    if not text:
        raise LumifarmError("the path is empty; choose a file or directory")
    if re.match(r"\w{2,}://", text):
        raise LumifarmError(f"{text} is a URL; the panel accepts only local paths")
    if text.startswith("//") and not bpy.data.filepath:
        raise LumifarmError(f"{text} is relative to the .blend; save it or give a full path")
    path = bpy.path.native_pathsep(bpy.path.abspath(text))
    return Path(os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's raises for ~unknown)


def get_next_dataset(settings: Any) -> DatasetPaths:
    if not bpy.data.filepath and settings.output == DEFAULT_OUTPUT:
        # Store the path, so that Resume finds the dataset wherever the file is saved later.
        settings.output = str(Path.home() / DEFAULT_OUTPUT.removeprefix("//"))
    output_directory = resolve_user_path(settings.output)
    last_number = max(_list_numbers(output_directory, "dataset|recipe"), default=0)
    return _get_dataset_paths(output_directory, last_number + 1)


def find_latest_dataset(settings: Any) -> DatasetPaths | None:
    with contextlib.suppress(LumifarmError, OSError):
        output_directory = resolve_user_path(settings.output)
        if numbers := _list_numbers(output_directory, "recipe"):
            return _get_dataset_paths(output_directory, max(numbers))
    return None


def _list_numbers(output_directory: Path, prefix_pattern: str) -> list[int]:
    matches = (
        re.fullmatch(rf"(?:{prefix_pattern})_(\d{{3,}})", path.name)
        for path in output_directory.glob("*")
    )
    return [int(match[1]) for match in matches if match]


def _get_dataset_paths(output_directory: Path, number: int) -> DatasetPaths:
    return DatasetPaths(
        output_directory / f"dataset_{number:03d}", output_directory / f"recipe_{number:03d}"
    )
