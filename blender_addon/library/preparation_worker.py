"""Fills a cache entry. Runs in a child Blender process."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from lightdata.errors import LumifarmError
from lightdata.geometry_signature import compute_geometry_signature
from lightdata.hashing import hash_file
from lightdata.records import AssetKind, Credit

from ..assets.errors import MachineFaultError
from ..assets.formats import start_empty_file
from ..assets.hdri import prepare_hdri
from ..assets.meshes import read_world_triangles
from ..assets.record import ROOM_FILE, read_record, write_record
from ..assets.room import open_room, prepare_room
from ..fixtures.mover import load_mover
from ..fixtures.overrides import OVERRIDES_FILE, read_overrides
from ..fixtures.prepare import prepare_mover, reprepare_mover
from ..fixtures.record import MODEL_FILE, ORIGINAL_FILE, is_prepared, read_fixture, write_fixture
from .integrity import validate_prepared_directory


def prepare_asset(
    kind: AssetKind,
    source: str,
    entry_directory: str,
    scale: float | None,
    credit: dict[str, str] | None,
    name: str,
) -> dict[str, Any]:
    """Prepare a file, "builtin:NAME" or an outdated prepared directory under `entry_directory`.

    Return the remaining arguments of `Cache.publish_entry`.
    """
    root = Path(entry_directory)
    directories = [root / kind]
    dependencies: tuple[Path, ...] = ()
    try:
        if is_prepared(Path(source)):
            _update_mover(Path(source), root / kind)
        elif Path(source).is_dir():
            _update_room(Path(source), root / kind)
        elif kind == "room":
            dependencies = prepare_room(source, root / kind, scale)
        elif kind == "hdri":
            prepare_hdri(source, root / kind)
        else:
            movers = prepare_mover(source, kind, root, Credit(**credit) if credit else None, name)
            directories, dependencies = movers.directories, movers.files
    except MachineFaultError:
        raise
    except LumifarmError as error:
        return {"directories": [], "dependencies": [], "error": " ".join(str(error).split())}
    names = [directory.name for directory in directories]
    return {"directories": names, "dependencies": dependencies, "error": ""}


def _update_mover(source: Path, target: Path) -> None:
    """Apply `fixture.toml`, and add a missing signature. A new credit keeps the model unchanged."""
    record, overrides = read_fixture(source), read_overrides(source)
    if replace(overrides, credit=None) != replace(record.overrides, credit=None):
        reprepare_mover(source, target)
        return
    validate_prepared_directory(source)
    target.mkdir()
    for name in (MODEL_FILE, ORIGINAL_FILE, OVERRIDES_FILE):
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)
    if not record.files:
        start_empty_file()
        triangles = load_mover(source, bpy.context.scene.collection).get_triangles()
        files = {MODEL_FILE: hash_file(target / MODEL_FILE)}
        geometry = record.origin.qualify_signature(compute_geometry_signature(triangles))
        record = replace(record, geometry=geometry, files=files)
    credit = overrides.credit or record.origin.credit
    values = replace(record.values, credit=credit)
    write_fixture(target, replace(record, credit=credit, overrides=overrides, values=values))


def _update_room(source: Path, target: Path) -> None:
    """Copy a room that release 0.1.0 prepared, and add its signature and its file hash."""
    target.mkdir()
    shutil.copyfile(source / ROOM_FILE, target / ROOM_FILE)
    open_room(source)
    geometry = compute_geometry_signature(read_world_triangles(bpy.context.scene.objects))
    files = {ROOM_FILE: hash_file(target / ROOM_FILE)}
    write_record(target, replace(read_record(source), geometry=geometry, files=files))
