"""The files of a prepared room or HDRI."""

import importlib.metadata
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lightdata.errors import LumifarmError
from lightdata.records import Credit
from lightdata.schema import read_json, to_json

RECORD_FILE = "prepared.json"
ROOM_FILE = "room.blend"
HDRI_FILE = "hdri.exr"


@dataclass(frozen=True)
class PreparedRecord:
    kind: Literal["room", "hdri"]
    name: str
    sha256: str  # of the source, not of the prepared files
    credit: Credit
    blender: str  # the version that saved its files
    notices: tuple[str, ...] = ()
    scale: float = 1.0  # meters per unit of a room's source
    geometry: str = ""  # a room's geometry signature
    files: dict[str, str] = field(default_factory=dict, compare=False)  # from file name to hash
    format: int = 1
    checksum: str = field(default="", compare=False, repr=False)  # filled in by `to_json`


def get_blender_version() -> str:
    """Return the version as records store it; if bpy is not loaded, that of a child process."""
    if "bpy" in sys.modules:
        return ".".join(map(str, sys.modules["bpy"].app.version))
    try:
        return importlib.metadata.version("bpy")
    except importlib.metadata.PackageNotFoundError:
        raise LumifarmError("bpy is not installed; run: pip install 'lumifarm[farm]'") from None


def read_record(directory: Path) -> PreparedRecord:
    return read_json(PreparedRecord, directory / RECORD_FILE)


def write_record(directory: Path, record: PreparedRecord) -> None:
    (directory / RECORD_FILE).write_bytes(to_json(record, indent=1))
