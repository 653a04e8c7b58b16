"""Fixes shaders that would render incorrectly or break the light passes."""

from collections.abc import Collection
from typing import Any

import bpy

from ..blender.compat import get_active_tree
from .shaders import (
    add_node,
    connect_input,
    get_input_source,
    iter_node_instances,
    list_consumers,
    list_shader_trees,
)
from .warnings import WarningCollector

_NEUTRAL_COLOR = (0.6, 0.6, 0.6, 1.0)
_UNOCCLUDED_SEMI_ROUGH_NON_METAL = (1.0, 0.5, 0.0, 1.0)  # as a packed texture's three channels
_UNSUPPORTED_NODES = {
    "ShaderNodeHoldout": "a holdout",
    "ShaderNodeScript": "an OSL script",
    "ShaderNodeShaderToRGB": "EEVEE's Shader to RGB",
    "NodeUndefined": "nodes of another renderer or a later Blender",
}


def is_volume_only(material: Any) -> bool:
    return not any(iter_node_instances(material)) and any(iter_node_instances(material, "Volume"))


def repair_materials(warnings: WarningCollector) -> None:
    for material in bpy.data.materials:
        if not get_active_tree(material) or is_volume_only(material):
            continue
        node_types = {instance.node.bl_idname for instance in iter_node_instances(material)}
        problems = [
            problem for node_type, problem in _UNSUPPORTED_NODES.items() if node_type in node_types
        ]
        if problems or not node_types:
            problem = problems[0] if problems else "no Cycles shader"
            warnings.add(f"materials with {problem} became plain colors", material.name)
            tree = material.node_tree
            tree.nodes.clear()
            fallback = add_node(tree, "BsdfPrincipled", {"Base Color": material.diffuse_color})
            connect_input(tree.nodes.new("ShaderNodeOutputMaterial").inputs["Surface"], fallback)
    for tree in list_shader_trees():
        _make_emission_explicit(tree)


def convert_unlit_materials() -> None:
    """Make glTF's unlit materials diffuse: they import as emission that only the camera sees."""
    for tree in list_shader_trees():
        light_paths = [node for node in tree.nodes if node.type == "LIGHT_PATH"]
        if not light_paths:
            continue
        for target in list_consumers(light_paths[0].outputs["Is Camera Ray"]):
            connect_input(target, 1.0)
        for node in [node for node in tree.nodes if node.type == "EMISSION"]:
            diffuse = add_node(
                tree, "BsdfDiffuse", {"Color": get_input_source(node.inputs["Color"])}
            )
            for target in list_consumers(node.outputs[0]):
                connect_input(target, diffuse)


def remove_textures(images: Collection[Any]) -> None:
    """Remove texture nodes that use one of `images` or no image: Cycles renders them magenta."""
    for tree in list_shader_trees():
        for node in [node for node in tree.nodes if node.type in ("TEX_IMAGE", "TEX_ENVIRONMENT")]:
            if node.image is None or node.image in images:
                for output in node.outputs:
                    for target in list_consumers(output):
                        _set_fallback_value(target, output.name)
                tree.nodes.remove(node)


def _set_fallback_value(target: Any, output: str) -> None:
    """Replace a removed texture. Inputs that are not set here revert to their default value."""
    if target.type == "VALUE" and output == "Alpha":
        connect_input(target, 1.0)
    elif target.node.type == "SEPARATE_COLOR":
        connect_input(target, _UNOCCLUDED_SEMI_ROUGH_NON_METAL)
    elif target.name == "Emission Color":
        connect_input(target, (0.0, 0.0, 0.0, 1.0))
    elif target.type == "RGBA" and target.node.type not in ("NORMAL_MAP", "GROUP"):
        connect_input(target, _NEUTRAL_COLOR)


def _make_emission_explicit(tree: Any) -> None:
    """Add an Emission node for each color linked to a shader input, so that it can be dimmed."""
    implicit_links = [
        (link.from_socket, link.to_socket)
        for link in tree.links
        if link.to_socket.type == "SHADER" != link.from_socket.type and not link.is_muted
    ]
    for color, target in implicit_links:
        connect_input(target, add_node(tree, "Emission", {"Color": color}))
