"""Edge cases of editing that the artist's guide does not cover: scale, undo, renaming."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

bpy = pytest.importorskip("bpy")

from blender_addon.fixtures.record import read_fixture  # noqa: E402
from blender_addon.ui import library, recipes  # noqa: E402

from . import artist_file  # noqa: E402
from .test_shots import draw_path, get_locations, operators, read_active_shot  # noqa: E402


def test_unset_scale_is_inferred_as_in_a_recipe(open_room):
    settings = open_room(unit=0.01)
    bpy.context.scene.unit_settings.scale_length = 1
    assert recipes.create_dataset_request(settings).items[0].scale is None  # inferred during export
    operators.sample_shot()
    assert recipes.create_dataset_request(settings).items[0].scale == 0.01
    xy = get_locations(read_active_shot())[:, :2]
    assert ((xy > 0) & (xy < (5, 4))).all()


def test_explicit_scale_is_kept(open_room):
    settings = open_room(unit=0.5)
    settings.room_scale = 1
    bpy.context.scene.unit_settings.scale_length = 1
    operators.sample_shot()
    assert recipes.create_dataset_request(settings).items[0].scale == 1


def test_shot_is_unchanged_by_renaming_and_undo(open_room):
    open_room()
    bpy.ops.ed.undo_push()
    operators.sample_shot()
    shot = read_active_shot()
    bpy.ops.ed.undo_push()
    operators.delete_shot()
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert read_active_shot() == shot

    collection = bpy.data.collections["Shot 1"]
    for block in (*collection.objects, collection, bpy.data.collections["Lumifarm Shots"]):
        block.name = "é " + block.name.upper()
    bpy.context.scene.name = "Salon"
    assert read_active_shot() == dataclasses.replace(shot, room="Salon")


def test_shots_that_are_not_in_the_scene_are_not_rendered(open_room):
    settings = open_room()
    operators.sample_shot()
    home_scene = bpy.context.scene
    bpy.ops.scene.new(type="EMPTY")  # Copy Settings, which also copies `scene.lumifarm`
    assert bpy.context.scene.lumifarm.shots_collection == settings.shots_collection
    assert not recipes.create_dataset_request(bpy.context.scene.lumifarm).shots

    bpy.context.window.scene = home_scene
    home_scene.collection.children.unlink(settings.shots_collection)
    assert not recipes.create_dataset_request(settings).shots
    operators.sample_shot()
    assert len(recipes.create_dataset_request(settings).shots) == 1


def test_shots_share_fixture_mesh_and_deleted_part_is_restored(open_room):
    open_room()
    operators.sample_shot()
    operators.sample_shot()
    body, body_copy = (obj for obj in bpy.data.objects if obj.name.startswith("floor_lamp body"))
    assert (body_copy.data, body_copy.parent.name) == (body.data, "Shot 2 Mover")
    bpy.data.batch_remove([body, body_copy])
    draw_path((2, 2, 0), (3, 2, 0))
    parts = bpy.data.objects["Shot 2 Mover"].children
    assert sorted(part.type for part in parts) == ["LIGHT", "MESH"]


def test_check_reports_the_occluded_camera(open_room, capfd):
    open_room()
    operators.sample_shot()
    draw_path((2, 3, 0), (3, 3, 0))
    for name, x in (("Shot 1 Camera 01", 2.5), ("Shot 1 Camera 02", 1.0)):
        camera = bpy.data.objects[name]
        camera.location, camera.rotation_euler = (x, 0.2, 1), (np.pi / 2, 0, 0)
        camera.data.angle = np.radians(90)
    artist_file.add_box("Screen", (0.5, 0.5, 0), (1.5, 0.6, 2.5))
    operators.check_shot()
    assert "floor_lamp is hidden in some frames from camera 2\n" in "".join(capfd.readouterr())


def test_rotation_corrections_accumulate(open_room):
    entry = open_room().movers[0]
    upright = read_fixture(Path(library.get_stored_spec(entry).folder))
    operators.correct_fixture(turn=(np.pi, 0, 0), mount="ceiling")
    operators.correct_fixture(turn=(0, 0, np.pi / 2))
    rotated = read_fixture(Path(library.get_stored_spec(entry).folder))
    assert (rotated.mount, np.abs(rotated.overrides.rotation).round().tolist()) == (
        "ceiling",
        [180, 0, 90],
    )
    assert rotated.bulb[2] / rotated.size[2] == pytest.approx(
        -upright.bulb[2] / upright.size[2], abs=0.01
    )
