"""Scales the flattened scene so that it renders the same from an equally scaled camera."""

from typing import Any

import bpy

from .shaders import add_node, connect_input, list_consumers, list_shader_trees, multiply_input

# Shader sockets in world units, with the exponent of length in each one's dimension.
_INPUT_EXPONENTS = {
    "BUMP": {"Distance": 1},
    "BEVEL": {"Radius": 1},
    "AMBIENT_OCCLUSION": {"Distance": 1},
    "BSDF_PRINCIPLED": {"Subsurface Scale": 1},
    "SUBSURFACE_SCATTERING": {"Scale": 1},
    "VOLUME_ABSORPTION": {"Density": -1},
    "VOLUME_SCATTER": {"Density": -1},
    "PRINCIPLED_VOLUME": {"Density": -1, "Emission Strength": -1},
}
_OUTPUT_EXPONENTS = {
    "NEW_GEOMETRY": {"Position": 1},
    "OBJECT_INFO": {"Location": 1},
    "LIGHT_PATH": {"Ray Length": 1},
    "CAMERA": {"View Z Depth": 1, "View Distance": 1},
    "LIGHT_FALLOFF": {"Linear": 1, "Constant": 2},
}


def rescale_scene(factor: float) -> None:
    """Scale about the origin. Mesh coordinates do not change, so textures do not move."""
    if factor == 1:
        return
    for obj in bpy.data.objects:
        obj.location *= factor
        if obj.type != "LIGHT":
            obj.scale *= factor
    for light in bpy.data.lights:
        _rescale_light(light, factor)
    world_trees = [world.node_tree for world in bpy.data.worlds]  # where positions are directions
    for tree in list_shader_trees():
        if tree not in world_trees:
            for node in list(tree.nodes):
                _rescale_node(node, factor)
    bpy.context.view_layer.update()


def _rescale_light(light: Any, factor: float) -> None:
    if light.type == "SUN":
        return
    if light.type == "AREA":
        light.size, light.size_y = light.size * factor, light.size_y * factor
    else:
        light.shadow_soft_size *= factor
    has_area = light.type == "AREA" or light.shadow_soft_size > 0
    # Otherwise power already scales with area.
    if getattr(light, "normalize", True) or not has_area:
        light.energy *= factor**2


def _rescale_node(node: Any, factor: float) -> None:
    exponents = _INPUT_EXPONENTS.get(node.type, {})
    if node.type in ("DISPLACEMENT", "VECTOR_DISPLACEMENT") and node.space == "WORLD":
        exponents = {"Scale": 1}
    for name, exponent in exponents.items():
        if node.inputs[name].is_linked:
            multiply_input(node.inputs[name], factor**exponent)
        else:
            node.inputs[name].default_value *= factor**exponent
    for name, exponent in _OUTPUT_EXPONENTS.get(node.type, {}).items():
        output = node.outputs[name]
        if targets := list_consumers(output):
            inputs = {0: output, "Scale": factor**-exponent}
            unscaled = add_node(node.id_data, "VectorMath", inputs, operation="SCALE")
            for target in targets:
                connect_input(target, unscaled)
