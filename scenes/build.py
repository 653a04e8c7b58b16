"""Creates a built-in room, fixture or prop as Blender objects."""

from collections.abc import Callable
from functools import cache
from math import radians
from typing import Any

import bpy
import numpy as np

from .design import design_models
from .finishes import Finish
from .materials import GRAIN_ATTRIBUTE, create_material
from .model import Light, Model

SHARP_ANGLE = radians(38)
DOWNLIGHT_COLOR = (1.0, 0.86, 0.7)


def build(kind: str, name: str, collection: Any) -> None:
    """Add the item's meshes and lights to `collection`. The result depends only on `name`."""
    get_material = cache(create_material)
    for model in design_models(kind, name):
        if model.parts:
            collection.objects.link(
                bpy.data.objects.new(model.name, _create_mesh(model, get_material))
            )
        for light in model.lights:
            collection.objects.link(_create_light(light))


def _create_mesh(model: Model, get_material: Callable[[Finish], Any]) -> Any:
    finishes = list(dict.fromkeys(part.finish for part in model.parts))
    faces: list[list[int]] = []
    slots: list[int] = []
    vertex_offset = 0
    for part in model.parts:
        faces += [[vertex_offset + index for index in face] for face in part.shape.faces]
        slots += [finishes.index(part.finish)] * len(part.shape.faces)
        vertex_offset += len(part.shape.points)
    mesh = bpy.data.meshes.new(model.name)
    mesh.from_pydata(np.vstack([part.shape.points for part in model.parts]).tolist(), [], faces)
    for finish in finishes:
        mesh.materials.append(get_material(finish))
    mesh.polygons.foreach_set("material_index", slots)
    grain = np.vstack([part.grain for part in model.parts]).astype(np.float32)
    attribute = mesh.attributes.new(GRAIN_ATTRIBUTE, "FLOAT_VECTOR", "POINT")
    attribute.data.foreach_set("vector", grain.ravel())
    mesh.shade_smooth()
    mesh.set_sharp_from_angle(angle=SHARP_ANGLE)
    return mesh


def _create_light(light: Light) -> Any:
    data = bpy.data.lights.new(light.kind, "POINT" if light.kind == "bulb" else "AREA")
    data.energy = light.watts
    if light.kind == "bulb":
        data.shadow_soft_size = light.size[0] / 2
    elif light.kind == "downlight":
        data.shape, data.size, data.color = "DISK", light.size[0], DOWNLIGHT_COLOR
    else:
        data.shape = "RECTANGLE"
        data.size, data.size_y = light.size
        data.cycles.is_portal = True
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = light.axes, light.position
    lamp = bpy.data.objects.new(light.kind, data)
    lamp.matrix_world = matrix.T.tolist()  # Blender reads nested lists column by column.
    return lamp
