"""Restores the transparency of window panes, which OBJ and FBX files often lose."""

import re
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ..core.naming import fold_name
from .materials import create_glass, is_emissive, is_glass
from .meshes import read_array, read_world_triangles
from .shaders import iter_node_instances

_GLASS_PATTERN = re.compile(r"glass|glazing|vitrage|vidrio|windowpane|\b(glas|pane|vitre|vetro)\b")
_NON_WINDOW_PATTERN = re.compile(
    r"mirror|spiegel|miroir|espejo|fib[er]{2}|tile|brick|fire|oven|picture"
)
_MAX_TRIANGLES = 5000  # a material with more is glassware
_MAX_GLAZING_THICKNESS = 0.06


def replace_opaque_panes() -> list[str]:
    """Assign glass to the panes of opaque materials that are named as glass.

    The open room must be in meters. Return the names of the replaced materials.
    """
    replaced, glass = [], None
    for material in list(bpy.data.materials):
        name = re.sub(r"[\d_]", " ", fold_name(material.name))
        if (
            not _GLASS_PATTERN.search(name)
            or _NON_WINDOW_PATTERN.search(name)
            or not _is_opaque(material)
        ):
            continue
        for mesh, triangles in _find_panes(material):
            glass = glass or create_glass("Cleared window", roughness=0.0)
            slots = read_array(mesh.polygons, "material_index", np.int32)
            faces = read_array(mesh.loop_triangles, "polygon_index", np.int32)[triangles]
            if glass.name not in mesh.materials:
                mesh.materials.append(glass)
            slots[faces] = mesh.materials.find(glass.name)
            mesh.polygons.foreach_set("material_index", slots)
            mesh.update()
            replaced.append(material.name)
    return replaced


def _is_opaque(material: Any) -> bool:
    passes_light = any(
        instance.node.type in ("BSDF_TRANSPARENT", "BSDF_TRANSLUCENT")
        or (instance.node.type == "BSDF_PRINCIPLED" and instance.get_value("Alpha") != 1)
        for instance in iter_node_instances(material)
    )
    return not (passes_light or is_glass(material) or is_emissive(material))


def _find_panes(material: Any) -> list[tuple[Any, np.ndarray]]:
    """Return (mesh, pane triangle indices) pairs; none unless panes are most of the area."""
    users = []
    for obj in bpy.context.scene.objects:
        materials = obj.data.materials if obj.type == "MESH" else ()
        if slots := [slot for slot, candidate in enumerate(materials) if candidate == material]:
            indices = read_array(obj.data.loop_triangles, "material_index", np.int32)
            users.append((obj, np.flatnonzero(np.isin(indices, slots))))
    if sum(len(triangles) for _, triangles in users) > _MAX_TRIANGLES:
        return []
    depsgraph = bpy.context.evaluated_depsgraph_get()
    mesh_panes, area_balance = [], 0.0  # pane area minus other area
    for obj, triangles in users:
        corners = read_world_triangles([obj])[triangles]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        pairs = zip(corners.mean(axis=1), normals, strict=True)
        panes = np.array(
            [
                _is_pane(depsgraph, Vector(center), Vector(normal), material)
                for center, normal in pairs
            ],
            bool,
        )
        area_balance += np.linalg.norm(normals, axis=1) @ np.where(panes, 1, -1)
        if panes.any():
            mesh_panes.append((obj.data, triangles[panes]))
    return mesh_panes if area_balance > 0 else []


def _is_pane(depsgraph: Any, center: Vector, normal: Vector, material: Any) -> bool:
    """Return whether a face is vertical, with the sky on one side and the room on the other."""

    def is_unobstructed(direction: Vector) -> bool:
        hit, _, _, face, obj, _ = bpy.context.scene.ray_cast(
            depsgraph, center + 1e-4 * direction, direction
        )
        # Its other face, or a second pane.
        if hit and _get_face_material(obj.data, face) == material:
            hit = bpy.context.scene.ray_cast(
                depsgraph, center + _MAX_GLAZING_THICKNESS * direction, direction
            )[0]
        return not hit

    normal = normal.normalized()
    return (
        normal.length > 0
        and abs(normal.z) < 0.3
        and is_unobstructed(normal) != is_unobstructed(-normal)
    )


def _get_face_material(mesh: Any, face: int) -> Any:
    slot = mesh.polygons[face].material_index
    return mesh.materials[slot] if slot < len(mesh.materials) else None
