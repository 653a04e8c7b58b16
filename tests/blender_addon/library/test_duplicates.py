import shutil

import bpy
import numpy as np
import pytest

from blender_addon.assets.importing import import_builtin
from blender_addon.assets.meshes import read_world_triangles
from blender_addon.core.plan import select_test_assets
from blender_addon.core.recipe import Recipe
from blender_addon.fixtures.record import read_fixture
from lightdata.geometry_signature import (
    compute_geometry_signature,
    is_same_geometry,
)
from tests.conftest import REPO

from ..assets.builders import add_box, build_furnished_room, reset_file
from ..fixtures import lamps
from .helpers import export_scene, resolve_fixture, resolve_library, write_lamp

pytestmark = pytest.mark.usefixtures("empty_blend")


def compute_scene_signature():
    return compute_geometry_signature(read_world_triangles(bpy.context.scene.objects))


def test_duplicates_of_test_assets_are_held_out_with_them(tmp_path, calls):
    for index, suffix in enumerate((".blend", ".glb", ".fbx", ".obj")):
        reset_file()
        lamps.build_table_lamp()
        lamps.transform_scene("X", 90 * index, 3.0**index, (index, 2, 0))
        export_scene(tmp_path / "lamps" / f"copy_{index}{suffix}")
        reset_file()
        build_furnished_room()
        lamps.transform_scene("Z", 25 * index, 100 if index == 2 else 1)
        export_scene(tmp_path / "rooms" / f"copy_{index}{suffix}")
    write_lamp(tmp_path / "lamps" / "other.obj", lamps.build_floor_lamp)
    library = resolve_library(
        tmp_path,
        rooms=("rooms", "builtin:hall"),
        fixtures=("lamps",),
        test_rooms=("rooms/copy_0.blend",),
        test_fixtures=("lamps/copy_3.obj",),
    )
    assets, warnings = select_test_assets([item.asset for item in library.prepared], Recipe())
    assert {asset.name for asset in assets if not asset.held_out} == {"hall", "other"}
    assert len(assets) == 10 and len(warnings) == 6


def test_built_ins_of_one_shape_are_distinct_but_match_their_exports(tmp_path, calls):
    import_builtin("prop", "pouf")
    export_scene(tmp_path / "exported.glb")
    library = resolve_library(tmp_path, props=("builtin:pouf", "builtin:test_pouf", "exported.glb"))
    signatures = {item.asset.name: item.asset.geometry for item in library.prepared}
    assert not is_same_geometry(signatures["pouf"], signatures["test_pouf"])
    assert is_same_geometry(signatures["pouf"], signatures["exported"])


def test_signature_ignores_vertex_order():
    lamps.build_sconce()
    bpy.context.view_layer.update()
    triangles = read_world_triangles(bpy.context.scene.objects)
    shuffled = np.random.default_rng(0).permutation(triangles)[:, ::-1]
    assert is_same_geometry(*map(compute_geometry_signature, (triangles, shuffled)))
    assert not is_same_geometry("", "")


def test_rooms_inside_the_same_backdrop_are_distinct():
    build_furnished_room()
    add_box("Sky", (500, 500, 500))
    first = compute_scene_signature()
    add_box("Wardrobe", (1, 0.6, 2), (1.5, -1.5, 1))
    assert not is_same_geometry(first, compute_scene_signature())


def test_released_fixture_gets_a_signature_and_keeps_its_hash(tmp_path, calls):
    sample = shutil.copytree(REPO / "tests" / "samples" / "fixture-1", tmp_path / "lamp")
    asset = resolve_fixture(tmp_path, "lamp").asset
    exported = resolve_fixture(tmp_path, shutil.copy(sample / "original.blend", tmp_path)).asset
    assert asset.sha256 == read_fixture(sample).sha256
    assert is_same_geometry(asset.geometry, exported.geometry)
