"""Reads the renderable geometry and the artist's marks from a Blender scene."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..assets.evaluated_scene import MARK_PROPERTY
from ..assets.materials import is_emissive
from ..assets.meshes import read_local_triangles
from ..core.geometry import Array
from .mesh import ATTRIBUTE_DTYPE, MARK_AVOID, MARK_USE, Geometry, Volume

_MARKS = {"use": MARK_USE, "avoid": MARK_AVOID}
_TRANSPARENT_SHADERS = {"BSDF_GLASS", "BSDF_REFRACTION", "BSDF_TRANSPARENT"}


def read_geometry(depsgraph: Any, ignore: Iterable[Any] = (), scale: float = 1.0) -> Geometry:
    """Read all objects except `ignore`. Lengths are multiplied by `scale` to give meters."""
    ignored = {item.original for item in ignore}
    rendered = set(_iter_rendered_objects(depsgraph.scene.original.collection)) - ignored
    meshes: dict[int, tuple[Array, Array]] = {}
    materials: dict[Any, tuple[int, bool, bool, int]] = {}
    triangles, attributes = [np.empty((0, 3, 3), np.float32)], [np.empty(0, ATTRIBUTE_DTYPE)]
    for instance in depsgraph.object_instances:
        item = instance.object
        owner = (instance.parent if instance.is_instance else item).original
        if item.type != "MESH" or owner not in rendered or not instance.show_self:
            continue
        if item.original in ignored:
            continue
        key = item.data.as_pointer()
        if key not in meshes:
            meshes[key] = _read_mesh(item.data)
        vertices, slots = meshes[key]
        matrix = np.array(instance.matrix_world, np.float32) * np.float32(scale)
        triangles.append((vertices @ matrix[:3, :3].T + matrix[:3, 3]).reshape(-1, 3, 3))
        slot_materials = [slot.material for slot in item.material_slots] or [None]
        for material in slot_materials:
            if material not in materials:
                materials[material] = (len(materials), *_classify_material(material), 0)
        slot_attributes: Array = np.array(
            [materials[material] for material in slot_materials], ATTRIBUTE_DTYPE
        )
        slot_attributes["mark"] = _read_mark(item.original) or _read_mark(owner)
        slot_attributes["is_transparent"] |= not item.visible_camera
        attributes.append(slot_attributes.take(slots, mode="clip"))
    volumes = _iter_volumes(depsgraph, ignored, scale)
    return Geometry(np.concatenate(triangles), np.concatenate(attributes), tuple(volumes))


def _iter_rendered_objects(collection: Any) -> Iterator[Any]:
    if not collection.hide_render:
        yield from (item for item in collection.objects if not item.hide_render)
        for child in collection.children:
            yield from _iter_rendered_objects(child)


def _read_mesh(mesh: Any) -> tuple[Array, Array]:
    slots = np.zeros(len(mesh.loop_triangles), np.int32)
    if "material_index" in mesh.attributes:
        mesh.loop_triangles.foreach_get("material_index", slots)
    return read_local_triangles(mesh).reshape(-1, 3), slots


def _read_mark(item: Any) -> int:
    return _MARKS.get(str(item.get(MARK_PROPERTY, "")).strip().lower(), 0)


def _iter_volumes(depsgraph: Any, ignored: set[Any], scale: float) -> Iterator[Volume]:
    for item in depsgraph.view_layer.objects:
        if item.type == "EMPTY" and _read_mark(item) and item.original not in ignored:
            matrix = np.array(item.evaluated_get(depsgraph).matrix_world) * scale
            if abs(np.linalg.det(matrix[:3, :3])) > 1e-12:
                yield Volume(_read_mark(item), matrix)


def _classify_material(material: Any) -> tuple[bool, bool]:
    """Return whether `material` is transparent, and whether it is emissive."""
    if material is None or material.node_tree is None:
        return False, False
    output = material.node_tree.get_output_node("CYCLES")
    return bool(output and _estimate_transparency(output.inputs["Surface"]) > 0.5), is_emissive(
        material
    )


def _estimate_transparency(socket: Any) -> float:
    """Return the transparency, 0 to 1, of the shader at `socket`. Cutouts count as opaque."""
    if not socket.is_linked or not socket.links[0].is_valid:  # links in a cycle are invalid
        return 0.0
    node = socket.links[0].from_node
    if node.type == "BSDF_PRINCIPLED":
        transmission, alpha = node.inputs["Transmission Weight"], node.inputs["Alpha"]
        return max(_get_constant_value(transmission, 0), 1 - _get_constant_value(alpha, 1))
    inputs = list(node.inputs)
    if node.type == "GROUP" and node.node_tree:
        group_outputs = [inner for inner in node.node_tree.nodes if inner.type == "GROUP_OUTPUT"]
        inputs += [
            shader_input for group_output in group_outputs for shader_input in group_output.inputs
        ]
    transparencies = [
        _estimate_transparency(shader_input)
        for shader_input in inputs
        if shader_input.type == "SHADER"
    ]
    if node.type == "MIX_SHADER" and not inputs[0].is_linked:
        return float(np.interp(inputs[0].default_value, [0, 1], transparencies))
    if node.type == "MIX_SHADER" and _is_textured(inputs[0]):
        return min(transparencies)
    return max([*transparencies, float(node.type in _TRANSPARENT_SHADERS)])


def _get_constant_value(socket: Any, linked_value: float) -> float:
    return linked_value if socket.is_linked else float(socket.default_value)


def _is_textured(socket: Any) -> bool:
    nodes = (link.from_node for link in socket.links if link.is_valid)
    return any(n.type.startswith("TEX_") or any(map(_is_textured, n.inputs)) for n in nodes)
