"""Reads meshes as arrays, and copies evaluated meshes with their generated coordinates."""

from collections.abc import Iterable, Sequence
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ..blender.compat import get_active_tree
from .shaders import add_node, connect_input, list_consumers, list_nested_trees

_OFFSET_ATTRIBUTE = "lumifarm_drift"
# These use generated coordinates when their first input is not linked.
_PROCEDURAL_NODE_TYPES = {
    f"TEX_{kind}"
    for kind in ("BRICK", "CHECKER", "GABOR", "GRADIENT", "MAGIC", "NOISE", "VORONOI", "WAVE")
}


def read_array(items: Any, field: str, dtype: Any, width: int = 1) -> np.ndarray:
    values = np.empty(len(items) * width, dtype)
    items.foreach_get(field, values)
    return values.reshape(-1, width) if width > 1 else values


def read_local_triangles(mesh: Any) -> NDArray[np.float32]:
    """Return the (n, 3, 3) triangle vertices in object space."""
    return _read_positions(mesh).take(
        read_array(mesh.loop_triangles, "vertices", np.int32, 3), axis=0
    )


def freeze_mesh(evaluated: Any, materials: Sequence[Any]) -> Any:
    source = evaluated.data
    mesh = bpy.data.meshes.new_from_object(evaluated)
    while len(mesh.materials) < len(materials):
        mesh.materials.append(None)
    for slot, material in enumerate(materials):
        mesh.materials[slot] = material
    _set_texture_space(mesh, source)
    original = evaluated.original
    if original.type == "MESH" and original.is_deform_modified(bpy.context.scene, "RENDER"):
        rest_positions = _read_positions(source, "undeformed_co")
        if not np.allclose(
            rest_positions, _read_positions(source), atol=1e-4 * max(source.texspace_size)
        ):
            _store_coordinate_offsets(mesh, rest_positions)
    return mesh


def copy_transformed_mesh(mesh: Any, matrix: Any) -> Any:
    copy = mesh.copy()
    _set_texture_space(copy, mesh)
    copy.transform(matrix)
    _store_coordinate_offsets(copy, _read_positions(mesh))
    return copy


def read_world_triangles(objects: Iterable[Any]) -> NDArray[np.float32]:
    """Return the (n, 3, 3) world-space triangles of the meshes in `objects`, all unparented."""
    local_vertices: dict[Any, NDArray[np.float32]] = {}
    world_triangles = [np.empty((0, 3, 3), np.float32)]
    for obj in objects:
        if obj.type == "MESH":
            if obj.data not in local_vertices:
                local_vertices[obj.data] = read_local_triangles(obj.data).reshape(-1, 3)
            matrix = np.array(obj.matrix_basis, np.float32)
            world_triangles.append(
                (local_vertices[obj.data] @ matrix[:3, :3].T + matrix[:3, 3]).reshape(-1, 3, 3)
            )
    return np.concatenate(world_triangles)


def _read_positions(mesh: Any, name: str = "co") -> NDArray[np.float32]:
    return read_array(mesh.vertices, name, np.float32, 3)


def _set_texture_space(mesh: Any, source: Any) -> None:
    location, size = source.texspace_location.copy(), source.texspace_size.copy()
    mesh.use_auto_texspace = False
    mesh.texspace_location, mesh.texspace_size = location, size


def _store_coordinate_offsets(mesh: Any, rest_positions: NDArray[np.float32]) -> None:
    """Store the generated coordinates at `rest_positions` minus those that Cycles computes."""
    offset = (
        (rest_positions - _read_positions(mesh)) / (2 * np.array(mesh.texspace_size, np.float32))
    ).ravel()
    attribute = mesh.attributes.get(_OFFSET_ATTRIBUTE) or mesh.attributes.new(
        _OFFSET_ATTRIBUTE, "FLOAT_VECTOR", "POINT"
    )
    previous = np.empty_like(offset)
    attribute.data.foreach_get("vector", previous)
    attribute.data.foreach_set("vector", previous + offset)


def correct_generated_coordinates() -> None:
    """Add the stored offset in the materials of deformed meshes. It is 0 on other meshes."""
    deformed = (mesh for mesh in bpy.data.meshes if _OFFSET_ATTRIBUTE in mesh.attributes)
    root_trees = {get_active_tree(material) for mesh in deformed for material in mesh.materials} - {
        None
    }
    for tree in {tree for root in root_trees for tree in list_nested_trees(root)}:
        if _OFFSET_ATTRIBUTE in tree.nodes:
            continue
        targets = []
        for node in tree.nodes:
            if node.type == "TEX_COORD":
                targets += list_consumers(node.outputs["Generated"])
            elif node.type in _PROCEDURAL_NODE_TYPES and not node.inputs[0].is_linked:
                targets.append(node.inputs[0])
        if targets:
            offset = add_node(
                tree, "Attribute", {}, name=_OFFSET_ATTRIBUTE, attribute_name=_OFFSET_ATTRIBUTE
            )
            inputs = {0: add_node(tree, "TexCoord", {}), 1: offset.node.outputs["Vector"]}
            corrected = add_node(tree, "VectorMath", inputs, operation="ADD")
            for target in targets:
                connect_input(target, corrected)
