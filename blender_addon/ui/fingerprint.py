"""A hash of the scene state that affects rendering, to detect edits to a library room."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lightdata.hashing import hash_bytes

from ..assets.evaluated_scene import MARK_PROPERTY

_VALUE_TYPES = ("BOOLEAN", "INT", "FLOAT", "ENUM")
_IGNORED_PROPERTIES = (
    "tag",
    "select",
    "location",
    "location_absolute",
    "width",
    "height",
    "use_nodes",
)
_RAY_TYPES = ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow")


def compute_fingerprint(objects: Iterable[Any], world: Any, scale: float) -> str:
    objects = sorted(objects, key=lambda obj: obj.name)
    materials = {slot.material for obj in objects for slot in obj.material_slots} - {None}
    state = [scale, *(value for obj in objects for value in _iter_object_state(obj))]
    for owner in [*sorted(materials, key=lambda material: material.name), world]:
        state += _iter_node_tree_state(owner and owner.node_tree)
    return hash_bytes(repr(state).encode())


def _iter_object_state(obj: Any) -> Iterator[Any]:
    yield np.array(obj.matrix_basis).tolist(), obj.parent is None, obj.get(MARK_PROPERTY)
    yield obj.hide_render, [collection.hide_render for collection in obj.users_collection]
    yield len(obj.modifiers), len(obj.constraints), obj.mode, obj.color[:]
    yield [slot.name for slot in obj.material_slots]
    yield [getattr(obj, f"visible_{ray}") for ray in _RAY_TYPES]
    if obj.type == "LIGHT":
        yield _get_property_values(obj.data)
        yield from _iter_node_tree_state(obj.data.node_tree)
    elif obj.type == "MESH":
        mesh = obj.data
        yield _hash_attribute(mesh.vertices, "co", np.float32, 3)
        yield _hash_attribute(mesh.polygons, "material_index", np.int32)
        yield _hash_attribute(mesh.polygons, "use_smooth", np.bool_)
        yield [_hash_attribute(layer.uv, "vector", np.float32, 2) for layer in mesh.uv_layers]


def _hash_attribute(elements: Any, name: str, dtype: type, component_count: int = 1) -> bytes:
    values: np.ndarray = np.empty(len(elements) * component_count, dtype)
    elements.foreach_get(name, values)
    # The fingerprints stored in .blend files include the repr of the binary digest.
    return bytes.fromhex(hash_bytes(values.tobytes()))


def _iter_node_tree_state(tree: Any) -> Iterator[Any]:
    if not tree:
        return
    for link in tree.links:
        endpoints = link.from_node.name, link.from_socket.identifier, link.to_socket.identifier
        yield endpoints, link.to_node.name, link.is_muted
    for node in tree.nodes:
        yield _get_property_values(node)
        for socket in (*node.inputs, *node.outputs):
            yield np.array(getattr(socket, "default_value", 0)).tolist()
        if image := getattr(node, "image", None):
            yield image.name, image.is_dirty, image.colorspace_settings.name
        if ramp := getattr(node, "color_ramp", None):
            yield _get_property_values(ramp), [_get_property_values(stop) for stop in ramp.elements]
        for curve in getattr(getattr(node, "mapping", None), "curves", ()):
            yield [point.location[:] for point in curve.points]
        yield from _iter_node_tree_state(getattr(node, "node_tree", None))


def _get_property_values(struct: Any) -> list[Any]:
    return [
        np.array(getattr(struct, prop.identifier)).tolist()
        for prop in struct.bl_rna.properties
        if prop.type in _VALUE_TYPES and not prop.is_readonly
        if prop.identifier not in _IGNORED_PROPERTIES
    ]
