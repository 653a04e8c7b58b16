"""Material changes shared by rooms and fixtures: thin glass and dimmable emission."""

from collections.abc import Iterable
from typing import Any

import bpy

from ..blender.compat import ensure_node_tree, get_active_tree
from .shaders import (
    NodeInstance,
    add_node,
    connect_input,
    get_input_source,
    iter_node_instances,
    list_consumers,
    multiply_input,
)

THIN_GLASS = "Thin glass"  # the label of the Transparent node that replaces refraction
_LEVEL_NODE = "Level"
_GLASS_REFLECTANCE = 0.04  # at normal incidence, for an index of refraction of 1.5
_FROSTED_ROUGHNESS = (0.2, 0.6)  # from clear to fully frosted
_FROSTED_SCATTER = 0.7
# The (strength, color) input names of each emissive node type.
_EMISSION_INPUTS = {
    "EMISSION": [("Strength", "Color")],
    "BACKGROUND": [("Strength", "Color")],
    "BSDF_PRINCIPLED": [("Emission Strength", "Emission Color")],
    "PRINCIPLED_VOLUME": [
        ("Emission Strength", "Emission Color"),
        ("Blackbody Intensity", "Blackbody Tint"),
    ],
}


def list_shader_nodes(material: Any) -> list[Any]:
    """Return every node that contributes to the surface, including those in node groups."""
    return list(dict.fromkeys(instance.node for instance in iter_node_instances(material)))


def is_emissive(material: Any) -> bool:
    """Return whether the surface emits light: its strength is not 0 and its color not black."""
    return any(_list_emission_inputs(instance) for instance in iter_node_instances(material))


def is_glass(material: Any) -> bool:
    """Return whether the surface refracts, or did before `make_glass_thin`."""
    return any(
        _is_refractive(instance) or instance.node.label == THIN_GLASS
        for instance in iter_node_instances(material)
    )


def make_glass_thin(material: Any) -> bool:
    """Replace refraction with Transparent + Glossy, which shadow rays pass through.

    Return whether `material` is glass.
    """
    for node in dict.fromkeys(
        instance.node for instance in iter_node_instances(material) if _is_refractive(instance)
    ):
        targets = list_consumers(node.outputs[0])
        if node.type == "BSDF_PRINCIPLED":
            shader = _add_thin_principled(node)
        else:
            shader = _add_thin_glass(node, get_input_source(node.inputs["Color"]))
        for target in targets:
            connect_input(target, shader)
    return is_glass(material)


def create_glass(name: str, roughness: float) -> Any:
    """Create a colorless thin-glass material."""
    material = bpy.data.materials.new(name)
    tree = ensure_node_tree(material)
    glass = add_node(tree, "BsdfGlass", {"Color": (1, 1, 1, 1), "Roughness": roughness})
    connect_input(tree.get_output_node("CYCLES").inputs["Surface"], glass)
    make_glass_thin(material)
    return material


def add_dimmer(owners: Iterable[Any]) -> Any:
    """Scale all emission of `owners` (materials or worlds) by one node group; see `set_dimmer`."""
    dimmer = bpy.data.node_groups.new("Dimmer", "ShaderNodeTree")
    dimmer.interface.new_socket(_LEVEL_NODE, in_out="OUTPUT", socket_type="NodeSocketFloat")
    level = add_node(dimmer, "Value", {}, name=_LEVEL_NODE)
    connect_input(dimmer.nodes.new("NodeGroupOutput").inputs[0], level)
    set_dimmer(dimmer, 1.0)
    emissive = [owner for owner in owners if _list_strength_sockets(owner)]
    copies: dict[Any, Any] = {}
    for owner in emissive:
        _copy_node_groups(get_active_tree(owner), copies)
    for strength in dict.fromkeys(
        socket for owner in emissive for socket in _list_strength_sockets(owner)
    ):
        multiply_input(strength, add_node(strength.id_data, "Group", {}, node_tree=dimmer))
    return dimmer


def set_dimmer(dimmer: Any, level: float) -> None:
    """Set the emission factor. At 0 Cycles removes the emission, so it costs no render time."""
    output = dimmer.nodes[_LEVEL_NODE].outputs[0]
    if output.default_value != level:  # even an equal value would recompile the shaders
        output.default_value = level


def _list_emission_inputs(instance: NodeInstance) -> list[Any]:
    return [
        instance.node.inputs[strength]
        for strength, color in _EMISSION_INPUTS.get(instance.node.type, ())
        if not instance.is_zero(strength) and not instance.is_zero(color)
    ]


def _list_strength_sockets(owner: Any) -> list[Any]:
    nodes = (*iter_node_instances(owner), *iter_node_instances(owner, "Volume"))
    return [strength for instance in nodes for strength in _list_emission_inputs(instance)]


def _copy_node_groups(tree: Any, copies: dict[Any, Any]) -> None:
    """Replace node groups with copies, so that a dimmer does not affect their other users."""
    for node in tree.nodes:
        if node.type == "GROUP" and node.node_tree:
            if node.node_tree not in copies:
                copies[node.node_tree] = node.node_tree.copy()
                _copy_node_groups(copies[node.node_tree], copies)
            node.node_tree = copies[node.node_tree]


def _is_refractive(instance: NodeInstance) -> bool:
    if instance.node.type == "BSDF_PRINCIPLED":
        return not instance.is_zero("Transmission Weight") and instance.get_value("Metallic") != 1
    return instance.node.type in ("BSDF_GLASS", "BSDF_REFRACTION")


def _add_mix_shader(tree: Any, factor: Any, first: Any, second: Any) -> Any:
    return add_node(tree, "MixShader", {0: factor, 1: first, 2: second})


def _add_thin_glass(node: Any, tint: Any) -> Any:
    tree, roughness = node.id_data, get_input_source(node.inputs["Roughness"])
    normal = {"Normal": get_input_source(node.inputs["Normal"])}
    transmitted = add_node(tree, "BsdfTransparent", {"Color": tint}, label=THIN_GLASS)
    min_roughness, max_roughness = _FROSTED_ROUGHNESS
    if not isinstance(roughness, float) or roughness > min_roughness:
        limits = {0: roughness, 1: min_roughness, 2: max_roughness, 4: _FROSTED_SCATTER}
        scattered = add_node(tree, "BsdfTranslucent", {"Color": tint})
        transmitted = _add_mix_shader(
            tree, add_node(tree, "MapRange", limits), transmitted, scattered
        )
    if node.type == "BSDF_REFRACTION":
        return transmitted
    # Schlick's approximation: the Fresnel node gives total reflection on back faces.
    facing = add_node(tree, "LayerWeight", normal).node.outputs["Facing"]
    grazing = add_node(tree, "Math", {0: facing, 1: 5}, operation="POWER")
    reflectance = add_node(tree, "MapRange", {0: grazing, 3: _GLASS_REFLECTANCE})
    glossy_inputs = {"Color": (1, 1, 1, 1), "Roughness": roughness, **normal}
    return _add_mix_shader(
        tree, reflectance, transmitted, add_node(tree, "BsdfAnisotropic", glossy_inputs)
    )


def _add_thin_principled(node: Any) -> Any:
    """Keep `node` for all lobes but transmission, which preserves textured and partial glass."""
    tree, inputs, opaque = node.id_data, node.inputs, node.outputs[0]
    # Principled applies the square root of its color at each of a solid's two faces.
    glass = _add_thin_glass(
        node, add_node(tree, "Gamma", {0: get_input_source(inputs["Base Color"]), 1: 0.5})
    )
    if _list_emission_inputs(NodeInstance(node)):
        emission_inputs = {
            name: get_input_source(inputs[f"Emission {name}"]) for name in ("Color", "Strength")
        }
        glass = add_node(
            tree, "AddShader", {0: glass, 1: add_node(tree, "Emission", emission_inputs)}
        )
    if (alpha := get_input_source(inputs["Alpha"])) != 1:
        glass = _add_mix_shader(tree, alpha, add_node(tree, "BsdfTransparent", {}), glass)
    if (metallic := get_input_source(inputs["Metallic"])) != 0:
        glass = _add_mix_shader(tree, metallic, glass, opaque)
    shader = _add_mix_shader(tree, get_input_source(inputs["Transmission Weight"]), opaque, glass)
    connect_input(inputs["Transmission Weight"], 0.0)
    return shader
