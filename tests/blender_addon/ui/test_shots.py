"""Shots as scene objects: sampling, resampling, editing and reading back."""

import dataclasses
import math

import numpy as np
import pytest

bpy = pytest.importorskip("bpy")

from blender_addon.ui import depsgraph, library, recipes, shot_objects  # noqa: E402
from blender_addon.ui.shot_records import read_shot  # noqa: E402

from . import artist_file  # noqa: E402

operators = bpy.ops.lumifarm


def read_active_shot():
    scene = bpy.context.scene
    return read_shot(scene, shot_objects.get_active_shot(scene))


def get_locations(shot):
    return np.array([pose.location for pose in shot.poses])


def draw_path(*points, **options):
    operators.draw_path(stroke=[{"name": "", "location": point} for point in points], **options)


@pytest.mark.parametrize("unit", [1.0, 0.01])
def test_shot_is_displayed_in_scene_units_and_reads_back_exactly(open_room, unit):
    open_room(unit)
    operators.sample_shot()
    shot, scene = read_active_shot(), bpy.context.scene
    assert shot == shot_objects.get_stored_record(bpy.data.collections["Shot 1"])
    assert (len(shot.poses), len(shot.cameras)) == (4, 2)
    assert ((get_locations(shot)[:, :2] > 0) & (get_locations(shot)[:, :2] < (5, 4))).all()
    displayed_location = (
        bpy.context.evaluated_depsgraph_get().objects["Shot 1 Mover"].matrix_world.translation
    )
    assert np.allclose(np.array(displayed_location) * unit, get_locations(shot)[0], atol=1e-4)
    for frame, location in enumerate(get_locations(shot), 1):
        scene.frame_set(frame)
        matrix = bpy.data.objects["Shot 1 Mover"].matrix_world
        assert np.allclose(np.array(matrix.translation) * unit, location, atol=1e-4)
        assert np.allclose(np.array(matrix.to_scale()) * unit, 1)


def test_each_reroll_changes_only_its_part(open_room):
    open_room()
    operators.sample_shot()
    draw_path((2, 2, 0), (3, 2, 0))
    parts = {"CAMERAS": "cameras", "FIXTURE": "mover", "PATH": "poses", "AMBIENT": "ambient"}
    for part, field in parts.items():
        before = vars(read_active_shot())
        operators.reroll(part=part)
        changed = {key for key, value in vars(read_active_shot()).items() if value != before[key]}
        assert changed - {"carried"} == {field}
    assert len(bpy.data.cameras) == 2
    assert len(bpy.data.curves) == len(bpy.data.actions) == 1


def test_fixture_with_another_mount_gets_a_new_path(open_room):
    settings = open_room()
    operators.sample_shot()
    settings.active_movers = 2
    operators.reroll(part="SELECTED")
    assert (read_active_shot().mover, read_active_shot().mount) == ("wall_sconce", "wall")
    assert (get_locations(read_active_shot())[:, 2] > 1).all()

    draw_path((0, 1, 1.6), (0, 2.5, 1.6), normal=(1, 0, 0))
    assert np.allclose(get_locations(read_active_shot())[:, 1], [1, 1.5, 2, 2.5])
    assert np.allclose(
        read_active_shot().poses[0].rotation, (0.5**0.5, 0, 0, -(0.5**0.5))
    )  # +Y to +X
    with pytest.raises(RuntimeError, match="on a wall"):
        draw_path((1, 1, 0), (2, 1, 0))


def test_read_shot_matches_viewport_edits(open_room):
    open_room()
    operators.sample_shot()
    draw_path((1, 2, 0), (4, 2, 0))
    sampled = read_active_shot()
    path, camera = bpy.data.objects["Shot 1 Path"], bpy.data.objects["Shot 1 Camera 02"]
    path.location.y += 0.5
    path.data.splines[0].points[-1].co.x -= 0.6
    camera.parent = artist_file.add_object("Rig", None, (0, 0, 0.25))
    camera.data.angle, camera.hide_viewport = math.radians(40), True
    bpy.data.collections["Shot 1"].objects.link(
        artist_file.add_object("Z", bpy.data.cameras.new("Z"))
    )
    bpy.context.scene.frame_current = 30

    shot = read_active_shot()
    assert np.allclose(get_locations(shot), [(x, 2.5, 0) for x in (1, 1.8, 2.6, 3.4)], atol=1e-4)
    assert shot.cameras[0] == sampled.cameras[0]
    offset = np.subtract(shot.cameras[1].pose.location, sampled.cameras[1].pose.location)
    assert np.allclose(offset, (0, 0, 0.25), atol=1e-4)
    assert (shot.cameras[1].fov, len(shot.cameras)) == (40, 3)
    assert (bpy.context.scene.frame_current, camera.hide_viewport) == (30, True)

    operators.delete_shot()
    assert {"Rig", "Z"} <= set(bpy.context.scene.objects.keys())


def test_single_frame_shot(open_room):
    open_room().frames = 1
    operators.sample_shot()
    draw_path((2, 2, 0))
    assert get_locations(read_active_shot()).tolist() == [[2, 2, 0]]
    assert np.allclose(
        bpy.context.evaluated_depsgraph_get().objects["Shot 1 Mover"].matrix_world.translation,
        (2, 2, 0),
    )


def _animate_camera(camera):
    camera.keyframe_insert("location", frame=1)
    camera.location.z += 1
    camera.keyframe_insert("location", frame=4)


@pytest.mark.parametrize(
    ("break_shot", "message", "part_to_resample"),
    [
        (
            lambda objects: bpy.data.objects.remove(objects["Shot 1 Path"]),
            "has no mover or no path",
            "PATH",
        ),
        (lambda objects: bpy.data.objects.remove(objects["Shot 1 Mover"]), "has no mover", "PATH"),
        (
            lambda objects: setattr(objects["Shot 1 Camera 01"].data, "type", "ORTHO"),
            "perspective",
            "CAMERAS",
        ),
        (
            lambda objects: _animate_camera(objects["Shot 1 Camera 01"]),
            "Camera 01 is animated",
            "CAMERAS",
        ),
    ],
)
def test_invalid_shot_reports_its_cause_and_reroll_repairs_it(
    open_room, break_shot, message, part_to_resample
):
    open_room()
    operators.sample_shot()
    break_shot(bpy.data.objects)
    with pytest.raises(RuntimeError, match=message):
        operators.preview()
    operators.reroll(part=part_to_resample)
    assert (len(read_active_shot().poses), len(read_active_shot().cameras)) == (4, 2)


def test_marks_constrain_sampling(open_room):
    open_room()
    bpy.context.scene.cursor.location = (1.25, 2, 1)
    operators.add_volume(mark="avoid")
    bpy.context.object.scale = (1.5, 3, 2)
    for _ in range(3):
        operators.sample_shot()
        assert (get_locations(read_active_shot())[:, 0] > 2.75).all()
    bpy.data.objects["Lumifarm Avoid"].select_set(True)
    operators.mark_selected(mark="none")
    assert "Lumifarm Avoid" not in bpy.data.objects

    bpy.data.objects["Floor"].select_set(True)
    operators.mark_selected(mark="avoid")
    with pytest.raises(RuntimeError, match="Cannot sample a shot for floor_lamp"):
        operators.sample_shot()


def test_check_finds_collisions(open_room, capfd):
    open_room()
    operators.sample_shot()
    draw_path((2, 2, 0), (5, 2, 0))
    operators.check_shot()
    assert "intersects the room in frame 4" in "".join(capfd.readouterr())


def test_shots_and_settings_are_saved_with_the_file(open_room, tmp_path):
    settings = open_room()
    operators.sample_shot()
    settings.seed, settings.movers[0].held_out = 7, True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "room.blend"))
    request = recipes.create_dataset_request(settings)
    assert (request.recipe.seed, request.shots[0].split) == (7, "test")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "room.blend"))
    assert recipes.create_dataset_request(bpy.context.scene.lumifarm) == request
    assert not bpy.data.libraries


def test_fixture_in_use_cannot_be_removed(open_room):
    settings = open_room()
    operators.sample_shot()
    with pytest.raises(RuntimeError, match="Shot 1 uses floor_lamp"):
        operators.remove_entry()
    operators.delete_shot()
    operators.remove_entry()
    assert settings.movers.keys() == ["floor_lamp_2", "wall_sconce"]


def test_library_room_renders_from_its_source_until_edited(open_room, prepared_assets):
    settings = open_room()
    before = artist_file.capture_state()
    library.add_entry(settings, prepared_assets["hall"])
    operators.show_room()
    operators.sample_shot()
    room_scene, request = bpy.context.scene, recipes.create_dataset_request(settings)
    assert (room_scene.name, request.shots[0].room) == ("Lumifarm hall", "hall")
    assert dataclasses.astuple(request.items[0])[:4] == ("room", "hall", "builtin:hall", "")

    mesh = next(obj for obj in room_scene.collection.objects if obj.type == "MESH")
    nodes = mesh.data.materials[0].node_tree.nodes
    next(
        socket for node in nodes for socket in node.inputs if socket.type == "VALUE"
    ).default_value += 0.1
    assert recipes.create_dataset_request(settings).items[0].scene == room_scene.name

    bpy.context.scene.cursor.location = (1, 1, 1)
    operators.add_volume()
    operators.remove_all()
    assert artist_file.capture_state() == before


def test_sampling_uses_render_visibility(open_room):
    settings = open_room()
    operators.sample_shot()
    expected_shot, objects = read_active_shot(), bpy.data.objects
    operators.delete_shot()
    objects["Ceiling"].hide_set(True)
    objects["Floor"].hide_viewport = True
    artist_file.add_box("Proxy", (0, 0, 0), (5, 4, 1)).hide_render = True
    settings.rolls = 0
    operators.sample_shot()
    assert read_active_shot() == expected_shot
    assert objects["Ceiling"].hide_get() and objects["Floor"].hide_viewport


def test_room_geometry_uses_render_modifiers(open_room):
    open_room()
    for name, height, show_render in (("Shelves", 10, True), ("Draft", 20, False)):
        array = artist_file.add_box(name, (0, 0, height), (1, 1, height + 1)).modifiers.new(
            "", "ARRAY"
        )
        array.count, array.show_render, array.show_viewport = 3, show_render, not show_render
    before = artist_file.capture_state()
    x, _, z = depsgraph.read_room_geometry(bpy.context, 1).triangles.reshape(-1, 3).T
    assert (x[z == 10].max(), x[z == 20].max()) == (3, 1)
    assert artist_file.capture_state() == before


@pytest.mark.parametrize("unit", [1.0, 0.01])
def test_raycast_hits_the_floor_under_a_hidden_ceiling(open_room, unit):
    open_room(unit)
    operators.sample_shot()
    draw_path(np.array((2, 2, 0)) / unit, np.array((3, 2, 0)) / unit)
    origin, down = np.array((2, 2, 9)) / unit, np.array((0, 0, -1.0))
    assert depsgraph.raycast_visible_room(bpy.context, origin, down)[0][2] * unit > 2.7
    bpy.data.objects["Ceiling"].hide_set(True)
    point, normal = depsgraph.raycast_visible_room(bpy.context, origin, down)
    assert np.allclose([point * unit, normal], [(2, 2, 0), (0, 0, 1)], atol=1e-4)
    assert depsgraph.raycast_visible_room(bpy.context, origin, -down) is None


def test_scale_is_inferred_and_path_is_read_in_edit_mode(open_room):
    settings = open_room(unit=0.01)
    bpy.context.scene.unit_settings.scale_length = 1
    operators.guess_scale()
    assert settings.room_scale == pytest.approx(0.01)
    operators.sample_shot()
    before = get_locations(read_active_shot())
    operators.edit_path()
    for point in bpy.context.object.data.splines[0].points:
        point.co.z += 50
    assert np.allclose(get_locations(read_active_shot()) - before, (0, 0, 0.5), atol=1e-4)
