"""Sets the light from outside a room: an HDRI, or the room's original world."""

import math
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender.compat import ensure_node_tree
from .materials import set_dimmer
from .record import HDRI_FILE
from .room import Room
from .shaders import add_node, connect_input

_HDRI_WORLD_PROPERTY = "lumifarm_hdri"
# Cycles rebuilds the world's importance map after every change to a shader.
_IMPORTANCE_MAP_WIDTH = 512


def set_world(
    scene: Any, room: Room, hdri_directory: Path | None, rotation_degrees: float, level: float
) -> None:
    """With no HDRI, use the room's original world, unrotated. `level` 0 removes the world."""
    world = None
    if level and hdri_directory:
        world = _load_hdri_world(hdri_directory)
        nodes = world.node_tree.nodes
        _set_if_changed(nodes["Turn"].inputs["Angle"], math.radians(rotation_degrees))
        _set_if_changed(nodes["Sky"].inputs["Strength"], level)
    elif level and room.original_world:
        world = room.original_world
        set_dimmer(room.world_dimmer, level)
    if scene.world != world:
        scene.world = world
    for portal in room.portals:  # Cycles crashes on a portal in a scene with no world
        if portal.hide_render != (world is None):
            portal.hide_render = world is None


def _set_if_changed(socket: Any, value: float) -> None:
    if socket.default_value != float(np.float32(value)):  # an equal value would recompile too
        socket.default_value = value


def _load_hdri_world(directory: Path) -> Any:
    """Reuse one world for all HDRIs, so that only one image is in memory."""
    world = (
        next(
            (candidate for candidate in bpy.data.worlds if _HDRI_WORLD_PROPERTY in candidate), None
        )
        or _create_hdri_world()
    )
    texture, path = world.node_tree.nodes["HDRI"], str((directory / HDRI_FILE).absolute())
    previous = texture.image
    if previous is None or previous.filepath != path:
        texture.image = bpy.data.images.load(path)
        if previous:
            bpy.data.images.remove(previous)
    return world


def _create_hdri_world() -> Any:
    world = bpy.data.worlds.new("HDRI")
    world[_HDRI_WORLD_PROPERTY] = True
    world.cycles.sampling_method = "MANUAL"
    world.cycles.sample_map_resolution = _IMPORTANCE_MAP_WIDTH
    tree = ensure_node_tree(world)
    tree.nodes.clear()
    direction = add_node(tree, "TexCoord", {})
    rotation_settings = {"name": "Turn", "rotation_type": "Z_AXIS", "invert": True}
    rotated = add_node(tree, "VectorRotate", {"Vector": direction}, **rotation_settings)
    color = add_node(tree, "TexEnvironment", {"Vector": rotated}, name="HDRI")
    background = add_node(tree, "Background", {"Color": color}, name="Sky")
    connect_input(tree.nodes.new("ShaderNodeOutputWorld").inputs["Surface"], background)
    return world
