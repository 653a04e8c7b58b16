from collections import Counter

import numpy as np
import pytest

from lightdata.errors import LumifarmError

pytest.importorskip("bpy")

from blender_addon.core.plan import Plan
from blender_addon.core.recipe import read_recipe
from blender_addon.pipeline.job import prepare_job
from scenes import catalog, finishes
from scenes.build import build
from scenes.materials import PATTERNS, create_material
from tests.conftest import REPO

from .geometry import list_parts


def build_objects(bpy, kind, name):
    collection = bpy.data.collections.new(name)
    bpy.context.scene.collection.children.link(collection)
    build(kind, name, collection)
    bpy.context.view_layer.update()
    return list(collection.objects)


def read_vertex_coordinates(objects):
    return [[v.co[:] for v in item.data.vertices] for item in objects if item.type == "MESH"]


def test_a_room_is_plain_valid_meshes_and_deterministic(empty_blend):
    first = build_objects(empty_blend, "room", "hall_2")
    build_objects(empty_blend, "fixture", "chandelier")
    assert read_vertex_coordinates(first) == read_vertex_coordinates(
        build_objects(empty_blend, "room", "hall_2")
    )
    assert not any(item.modifiers or item.parent for item in first)
    assert not any(mesh.validate() for mesh in empty_blend.data.meshes)
    assert not empty_blend.data.images


def test_portals_face_into_the_room_and_downlights_face_down(empty_blend):
    lights = [item for item in build_objects(empty_blend, "room", "hall_2") if item.type == "LIGHT"]
    facing = [
        (light.data.cycles.is_portal, *(-np.array(light.matrix_world)[:3, 2]).round(5))
        for light in lights
    ]
    assert facing == [(True, 0, -1, 0), (True, 1, 0, 0), *[(False, 0, 0, -1)] * 4]


def test_a_floor_lamp_has_a_white_bulb_inside_its_shade(empty_blend):
    body, bulb = build_objects(empty_blend, "fixture", "floor_lamp")
    assert (bulb.data.type, bulb.data.color[:]) == ("POINT", (1, 1, 1))
    assert bulb.data.shadow_soft_size == pytest.approx(0.028)
    slot = [material.name for material in body.data.materials].index("translucent")
    heights = [face.center.z for face in body.data.polygons if face.material_index == slot]
    assert bulb.location[:] == pytest.approx((0, 0, np.mean(heights)), abs=0.05)


def test_every_pattern_is_used_and_is_linked_to_its_shader(empty_blend):
    used = {
        p.finish.pattern for name in catalog.list_names("room") for p in list_parts("room", name)
    }
    assert used == {"", *PATTERNS}
    for pattern in PATTERNS:
        nodes = create_material(
            finishes.create_printed_pattern(pattern, "ffffff", "000000", 0.1)
        ).node_tree.nodes
        (shader,) = (node for node in nodes if node.type == "BSDF_DIFFUSE")
        assert shader.inputs["Color"].is_linked


def test_an_unknown_name_builds_nothing(empty_blend):
    with pytest.raises(LumifarmError, match="no built-in prop named 'sofa'"):
        build("prop", "sofa", empty_blend.context.scene.collection)
    assert not empty_blend.data.objects


def test_the_paper_recipe_prepares_and_keeps_its_splits_apart():
    directory = REPO / "scenes"
    manifest = prepare_job(read_recipe(directory / "paper.toml"), directory, print).manifest
    assert manifest.notices == ()
    shots = list(map(Plan(manifest).get_shot_plan, range(400)))
    for shot in shots:
        held_out = shot.split == "test"
        assert shot.room.startswith("test_") == shot.mover.startswith("test_") == held_out
    assert Counter(shot.split for shot in shots) == {"train": 380, "test": 20}
    assert len({shot.room for shot in shots}) == 27
    assert len({shot.mover for shot in shots if shot.kind == "fixture"}) == 113
