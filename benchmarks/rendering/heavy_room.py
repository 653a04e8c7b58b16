"""Generates a room of millions of triangles: a built-in one with dense, displaced furniture."""

import os
from pathlib import Path

import bpy

from scenes.build import build

_SOURCE_ROOM = "living_room_3"
_UNCHANGED_OBJECTS = ("shell", "trim", "window", "door", "downlight", "mirror")
_UPHOLSTERED_OBJECTS = ("sofa", "armchair")
_SUBDIVISION_LEVEL = 3  # and one more for upholstery
_DISPLACEMENT, _NOISE_SCALE = 0.004, 0.03  # metres


def generate_heavy_room(path: Path) -> None:
    """Replaces the open file. The modifiers stay unapplied, so the file at `path` is small."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    build("room", _SOURCE_ROOM, bpy.context.scene.collection)
    furniture = [
        item
        for item in bpy.data.objects
        if item.type == "MESH" and not item.name.startswith(_UNCHANGED_OBJECTS)
    ]
    noise = bpy.data.textures.new("Noise", "CLOUDS")
    noise.noise_scale = _NOISE_SCALE
    for item in furniture:
        subdivision = item.modifiers.new("Subdivision", "SUBSURF")
        subdivision.subdivision_type = "SIMPLE"
        level = _SUBDIVISION_LEVEL + item.name.startswith(_UPHOLSTERED_OBJECTS)
        subdivision.levels = subdivision.render_levels = level
        displacement = item.modifiers.new("Displacement", "DISPLACE")
        displacement.texture, displacement.strength = noise, _DISPLACEMENT
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(f".{os.getpid()}.blend")
    bpy.ops.wm.save_as_mainfile(filepath=str(temporary_path), copy=True, compress=True)
    temporary_path.replace(path)
