"""A lit shade as an emitter that Cycles samples, instead of a surface hit by chance."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ..assets.shaders import add_node, connect_input
from ..blender import compat
from ..fixtures.mover import Mover
from .emitter_fit import EmitterProxy

_ATTRIBUTE = "glow"


@contextmanager
def use_emitter_proxy(mover: Mover, proxy: EmitterProxy, scene: Any) -> Iterator[None]:
    """Within the block, `proxy` replaces the bulb light that the fixture's surfaces scatter.

    The fixture still casts shadows and reflects the room.
    """
    mesh = _create_emitter_mesh(proxy)
    emitter = bpy.data.objects.new("Lumifarm glow", mesh)
    emitter.parent, emitter.visible_shadow = mover.root, False
    scene.collection.objects.link(emitter)
    receivers = bpy.data.collections.new("Lumifarm receivers")
    for part in mover.meshes:
        receivers.objects.link(part)
    for entry in receivers.collection_objects:
        entry.light_linking.link_state = "EXCLUDE"
    sources = [emitter, *mover.lights, *mover.meshes]
    for source in sources:
        source.light_linking.receiver_collection = receivers
    try:
        yield
    finally:
        for source in sources:
            source.light_linking.receiver_collection = None
        bpy.data.batch_remove([emitter, receivers, mesh, *mesh.materials])


def _create_emitter_mesh(proxy: EmitterProxy) -> Any:
    mesh = bpy.data.meshes.new("Lumifarm glow")
    corners = proxy.triangles.reshape(-1, 3)
    mesh.from_pydata(corners, [], np.arange(len(corners)).reshape(-1, 3).tolist())
    for sampling in ("NONE", "FRONT"):
        mesh.materials.append(_create_emitter_material(sampling))
    mesh.polygons.foreach_set("material_index", proxy.bright.astype(np.int32))
    attribute = mesh.attributes.new(_ATTRIBUTE, "FLOAT_VECTOR", "FACE")
    attribute.data.foreach_set("vector", proxy.radiance.astype(np.float32).ravel())
    return mesh


def _create_emitter_material(sampling: str) -> Any:
    material = bpy.data.materials.new("Lumifarm glow")
    material.cycles.emission_sampling = sampling
    tree = compat.ensure_node_tree(material)
    tree.nodes.clear()
    back = tree.nodes.new("ShaderNodeNewGeometry").outputs["Backfacing"]
    front = add_node(tree, "Math", {0: 1.0, 1: back}, operation="SUBTRACT")
    color = add_node(tree, "Attribute", {}, attribute_name=_ATTRIBUTE)
    emission = add_node(tree, "Emission", {"Color": color, "Strength": front})
    surface = add_node(tree, "AddShader", {0: emission, 1: add_node(tree, "BsdfTransparent", {})})
    connect_input(tree.nodes.new("ShaderNodeOutputMaterial").inputs["Surface"], surface)
    return material
