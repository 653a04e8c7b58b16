"""Prepares a room from a model, and opens a prepared room for rendering."""

import math
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from lightdata.errors import LumifarmError
from lightdata.geometry_signature import add_builtin_name, compute_geometry_signature
from lightdata.hashing import hash_file, hash_json

from ..blender.compat import ensure_node_tree, get_active_tree
from ..core.naming import BUILTIN_PREFIX, fold_name
from .importing import import_builtin, import_model, save_packed
from .materials import add_dimmer, make_glass_thin, set_dimmer
from .meshes import read_world_triangles
from .record import ROOM_FILE, PreparedRecord, get_blender_version, write_record
from .rescaling import rescale_scene
from .room_measurement import is_rotated_sideways
from .scale_estimation import infer_scale
from .shaders import add_node, connect_input
from .warnings import format_names
from .window_materials import replace_opaque_panes


class Room:
    """The room in the open file. Create it before anything else is added to that file."""

    def __init__(self) -> None:
        self.original_world: Any = bpy.context.scene.world
        self.portals = [
            obj for obj in bpy.data.objects if obj.type == "LIGHT" and obj.data.cycles.is_portal
        ]
        self._powers = {light: light.energy for light in bpy.data.lights}
        self._material_dimmer = add_dimmer(bpy.data.materials)
        self.has_lights = self._material_dimmer.users > 0 or any(
            light.energy and not light.cycles.is_portal for light in bpy.data.lights
        )
        self._level = 1.0
        if self.original_world:
            self.original_world.use_fake_user = True
            self.world_dimmer = add_dimmer([self.original_world])

    def set_ambient(self, level: float) -> None:
        """Scale the room's lights and emissive surfaces by `level`. Reflectance does not change."""
        if level != self._level:
            self._level = level
            set_dimmer(self._material_dimmer, level)
            for light, power in self._powers.items():
                light.energy = power * level


def open_room(directory: Path) -> Room:
    """Replace the open file with a prepared room."""
    try:
        bpy.ops.wm.open_mainfile(
            filepath=str(directory / ROOM_FILE), load_ui=False, use_scripts=False
        )
    except RuntimeError:
        raise LumifarmError(
            f"cannot open the prepared room {directory}; delete that directory and prepare it again"
        ) from None
    return Room()


def prepare_room(
    source: str, output_directory: Path, scale: float | None = None
) -> tuple[Path, ...]:
    """Prepare `source`, a model file or "builtin:NAME". Replaces the open Blender file.

    `scale` is meters per unit, inferred if None. Return the model's dependencies.
    """
    if source.startswith(BUILTIN_PREFIX):
        name = source.removeprefix(BUILTIN_PREFIX)
        imported, scale = import_builtin("room", name), scale or 1.0
    else:
        name, imported = Path(source).stem, import_model(Path(source))
    warnings = imported.warnings
    # The only format that declares no up axis.
    if fold_name(source).endswith(".obj") and _rotate_upright():
        warnings += ("assumed that Z, not Y, is up",)
    if scale is None:
        inferred = infer_scale(read_world_triangles(bpy.context.scene.objects), imported.unit)
        scale = inferred.factor
        warnings += (inferred.warning,) if inferred.warning else ()
    geometry = compute_geometry_signature(read_world_triangles(bpy.context.scene.objects))
    if source.startswith(BUILTIN_PREFIX):
        geometry = add_builtin_name(geometry, name)
    for material in bpy.data.materials:
        make_glass_thin(material)
    rescale_scene(scale)
    if panes := replace_opaque_panes():
        warnings += (f"opaque window panes became clear glass: {format_names(panes)}",)
    if (world := bpy.context.scene.world) and _normalize_world(world):
        warnings += ("left out the world's volume",)
    save_packed(output_directory / ROOM_FILE)
    sha256 = hash_json(imported.sha256, float(scale))
    files = {ROOM_FILE: hash_file(output_directory / ROOM_FILE)}
    version = get_blender_version()
    record = PreparedRecord(
        "room", name, sha256, imported.credit, version, warnings, scale, geometry, files
    )
    write_record(output_directory, record)
    return imported.files


def _rotate_upright() -> bool:
    objects = bpy.context.scene.objects
    is_sideways = is_rotated_sideways(read_world_triangles(objects))
    for obj in objects if is_sideways else ():
        obj.matrix_world = Matrix.Rotation(-math.pi / 2, 4, "X") @ obj.matrix_world
    return is_sideways


def _normalize_world(world: Any) -> bool:
    """Ensure that `world` has nodes for its dimmer, and remove its volume shader.

    The volume would appear and disappear with the world. Return whether there was one.
    """
    if not get_active_tree(world):
        tree = ensure_node_tree(world)
        tree.nodes.clear()
        background = add_node(tree, "Background", {"Color": (*world.color, 1)})
        connect_input(tree.nodes.new("ShaderNodeOutputWorld").inputs["Surface"], background)
    output = world.node_tree.get_output_node("CYCLES")
    volume_links = output.inputs["Volume"].links if output else ()
    for link in volume_links:
        world.node_tree.links.remove(link)
    return bool(volume_links)
