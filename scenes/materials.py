"""Cycles node trees for finishes. They use no images and at most two octaves of noise."""

from collections.abc import Callable
from typing import Any

import bpy

from .finishes import Color, Finish

GRAIN_ATTRIBUTE = "grain"

Socket = Any


class NodeGraph:
    def __init__(self, tree: Any) -> None:
        self.tree = tree

    def add_node(self, node_type: str, inputs: dict[str | int, Any], **settings: Any) -> Any:
        """Add a node, link or set its inputs, and return its outputs."""
        node = self.tree.nodes.new(f"ShaderNode{node_type}")
        node.location = (200 * len(self.tree.nodes), 0)
        for name, value in settings.items():
            setattr(node, name, value)
        for key, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[key])
            else:
                is_color = node.inputs[key].type == "RGBA"
                node.inputs[key].default_value = (*value, 1) if is_color else value
        return node.outputs

    def add_math(self, operation: str, *values: Any) -> Socket:
        return self.add_node("Math", dict(enumerate(values)), operation=operation)[0]

    def add_ramp(self, value: Socket, start: float, end: float) -> Socket:
        return self.add_node("MapRange", {0: value, 1: start, 2: end})[0]

    def add_color_mix(self, factor: Any, first: Socket | Color, second: Socket | Color) -> Socket:
        return self.add_node("MixRGB", {0: factor, 1: first, 2: second})[0]

    def add_mapping(self, vector: Socket, scale: tuple[float, ...], angle: float = 0) -> Socket:
        return self.add_node("Mapping", {0: vector, "Scale": scale, "Rotation": (0, 0, angle)})[0]

    def add_noise(self, vector: Socket, scale: float, detail: float = 0) -> Socket:
        return self.add_node("TexNoise", {"Vector": vector, "Scale": scale, "Detail": detail})[0]

    def add_object_coordinates(self) -> Socket:
        return self.add_node("TexCoord", {})["Object"]

    def add_grain_coordinates(self) -> Socket:
        return self.add_node("Attribute", {}, attribute_name=GRAIN_ATTRIBUTE)["Vector"]

    def add_wall_coordinates(self) -> Socket:
        """Add wall coordinates: the distance along a wall parallel to X or Y, and the height."""
        x, y, z = self.add_node("SeparateXYZ", {0: self.add_object_coordinates()})
        return self.add_node("CombineXYZ", {0: self.add_math("ADD", x, y), 1: z})[0]


def create_material(finish: Finish) -> Any:
    material = bpy.data.materials.new(finish.label)
    if material.node_tree is None:  # Blender 5 creates the tree and deprecates `use_nodes`.
        material.use_nodes = True
    material.diffuse_color = (*finish.color, 1)
    material.node_tree.nodes.clear()
    graph = NodeGraph(material.node_tree)
    color = PATTERNS[finish.pattern](graph, finish) if finish.pattern else finish.color
    graph.add_node("OutputMaterial", {"Surface": _add_shader(graph, finish, color)})
    return material


def _add_shader(graph: NodeGraph, finish: Finish, color: Socket | Color) -> Socket:
    if finish.shader == "matte":
        return graph.add_node("BsdfDiffuse", {"Color": color})[0]
    if finish.shader == "translucent":
        front = graph.add_node("BsdfDiffuse", {"Color": color})[0]
        back = graph.add_node("BsdfTranslucent", {"Color": color})[0]
        return graph.add_node("MixShader", {0: 0.45, 1: front, 2: back})[0]
    if finish.shader == "glass":
        # Schlick's approximation; the Fresnel node gives total reflection on back faces.
        facing = graph.add_node("LayerWeight", {})["Facing"]
        factor = graph.add_math("MULTIPLY_ADD", graph.add_math("POWER", facing, 4), 0.8, 0.06)
        transparent = graph.add_node("BsdfTransparent", {"Color": color})[0]
        glossy = graph.add_node(
            "BsdfAnisotropic", {"Color": (1, 1, 1), "Roughness": finish.roughness}
        )
        return graph.add_node("MixShader", {0: factor, 1: transparent, 2: glossy[0]})[0]
    metallic = float(finish.shader == "metal")
    return graph.add_node(
        "BsdfPrincipled", {"Base Color": color, "Roughness": finish.roughness, "Metallic": metallic}
    )[0]


def _add_grain(graph: NodeGraph, finish: Finish) -> Socket:
    streaks = graph.add_noise(graph.add_mapping(graph.add_grain_coordinates(), (1.6, 32, 32)), 1, 1)
    return graph.add_color_mix(
        graph.add_ramp(streaks, 0.3, 0.75), finish.color, finish.second_color
    )


def _add_mottle(graph: NodeGraph, finish: Finish) -> Socket:
    noise = graph.add_noise(
        graph.add_object_coordinates(), 1 / finish.size, float(finish.size > 0.1)
    )
    return graph.add_color_mix(graph.add_ramp(noise, 0.25, 0.75), finish.color, finish.second_color)


def _add_veins(graph: NodeGraph, finish: Finish) -> Socket:
    noise = graph.add_noise(
        graph.add_mapping(graph.add_object_coordinates(), (1, 2.2, 1.6), 0.6), 1 / finish.size, 1
    )
    distance = graph.add_math("ABSOLUTE", graph.add_math("SUBTRACT", noise, 0.5))
    return graph.add_color_mix(
        graph.add_ramp(distance, -0.015, 0.03), finish.second_color, finish.color
    )


def _add_brick_texture(
    graph: NodeGraph,
    finish: Finish,
    vector: Socket,
    aspect_ratio: float,
    joint_width: float,
    mortar: Color,
) -> Socket:
    """Add rows of boards, tiles or bricks, whose length is `aspect_ratio` times their width."""
    inputs: dict[str | int, Any] = {
        "Vector": vector,
        "Color1": finish.color,
        "Color2": finish.second_color,
        "Mortar": mortar,
        "Scale": 1,
        "Mortar Size": joint_width,
        "Brick Width": finish.size * aspect_ratio,
        "Row Height": finish.size,
    }
    return graph.add_node("TexBrick", inputs, offset=0.0 if aspect_ratio == 1 else 0.42)[0]


def _add_planks(graph: NodeGraph, finish: Finish) -> Socket:
    position = graph.add_object_coordinates()
    red, green, blue = finish.second_color
    boards = _add_brick_texture(graph, finish, position, 9, 0.0016, (red / 4, green / 4, blue / 4))
    stretched = graph.add_mapping(position, (2, 45, 1))
    streaks = graph.add_node(
        "TexNoise", {0: stretched, "Scale": 1, "Detail": 0}, noise_dimensions="2D"
    )
    dark = (red * 0.6, green * 0.55, blue * 0.5)
    return graph.add_color_mix(graph.add_ramp(streaks[0], 0.4, 1.4), boards, dark)


def _add_tiles(graph: NodeGraph, finish: Finish) -> Socket:
    return _add_brick_texture(
        graph, finish, graph.add_object_coordinates(), 1, 0.004, (0.25, 0.24, 0.22)
    )


def _add_wall_tiles(graph: NodeGraph, finish: Finish) -> Socket:
    return _add_brick_texture(
        graph, finish, graph.add_wall_coordinates(), 2, 0.003, (0.45, 0.44, 0.42)
    )


def _add_bricks(graph: NodeGraph, finish: Finish) -> Socket:
    return _add_brick_texture(
        graph, finish, graph.add_wall_coordinates(), 3, 0.006, (0.42, 0.39, 0.35)
    )


def _add_checks(graph: NodeGraph, finish: Finish) -> Socket:
    diagonal = graph.add_mapping(graph.add_object_coordinates(), (1, 1, 0), 0.7854)
    colors: dict[str | int, Color] = {"Color1": finish.color, "Color2": finish.second_color}
    return graph.add_node("TexChecker", {0: diagonal, "Scale": 1 / finish.size, **colors})[0]


def _add_triangle_wave(graph: NodeGraph, value: Socket, period: float) -> Socket:
    """Add a triangle wave between 0 and 1."""
    return graph.add_math("PINGPONG", graph.add_math("MULTIPLY", value, 2 / period), 1)


def _add_stripes(graph: NodeGraph, finish: Finish) -> Socket:
    wave = _add_triangle_wave(
        graph, graph.add_node("SeparateXYZ", {0: graph.add_wall_coordinates()})[0], finish.size
    )
    return graph.add_color_mix(graph.add_ramp(wave, 0.55, 0.6), finish.color, finish.second_color)


def _add_bands(graph: NodeGraph, finish: Finish) -> Socket:
    wave = _add_triangle_wave(
        graph, graph.add_node("SeparateXYZ", {0: graph.add_grain_coordinates()})[0], finish.size
    )
    return graph.add_color_mix(graph.add_ramp(wave, 0.62, 0.68), finish.color, finish.second_color)


def _add_diamonds(graph: NodeGraph, finish: Finish) -> Socket:
    x, y, _ = graph.add_node("SeparateXYZ", {0: graph.add_grain_coordinates()})
    wave_sum = graph.add_math(
        "ADD",
        _add_triangle_wave(graph, x, finish.size * 1.4),
        _add_triangle_wave(graph, y, finish.size),
    )
    lines = graph.add_math("PINGPONG", wave_sum, 0.5)
    return graph.add_color_mix(graph.add_ramp(lines, 0.06, 0.1), finish.second_color, finish.color)


def _add_blots(graph: NodeGraph, finish: Finish) -> Socket:
    noise = graph.add_noise(graph.add_grain_coordinates(), 1 / finish.size)
    return graph.add_color_mix(graph.add_ramp(noise, 0.5, 0.53), finish.color, finish.second_color)


def _add_terrazzo(graph: NodeGraph, finish: Finish) -> Socket:
    cells = graph.add_node(
        "TexVoronoi", {0: graph.add_object_coordinates(), "Scale": 1 / finish.size}
    )
    chips = graph.add_color_mix(cells["Color"], finish.second_color, (0.08, 0.08, 0.08))
    return graph.add_color_mix(graph.add_ramp(cells["Distance"], 0.36, 0.39), chips, finish.color)


PATTERNS: dict[str, Callable[[NodeGraph, Finish], Socket]] = {
    "grain": _add_grain,
    "mottle": _add_mottle,
    "veins": _add_veins,
    "planks": _add_planks,
    "tiles": _add_tiles,
    "wall_tiles": _add_wall_tiles,
    "bricks": _add_bricks,
    "checks": _add_checks,
    "stripes": _add_stripes,
    "bands": _add_bands,
    "diamonds": _add_diamonds,
    "blots": _add_blots,
    "terrazzo": _add_terrazzo,
}
