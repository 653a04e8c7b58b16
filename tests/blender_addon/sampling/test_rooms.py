"""Sampling in rooms with irregular geometry, transforms and marks."""

import dataclasses

import numpy as np
import pytest

from blender_addon.sampling.mesh import MARK_AVOID, MARK_USE, Geometry
from blender_addon.sampling.room_analysis import RoomAnalysis
from blender_addon.sampling.sampler import sample_trajectory
from lightdata.records import Pose

from .rooms import (
    LAMPS,
    LIVING_ROOM,
    Block,
    analyze_room,
    create_geometry,
    create_shell,
    find_collisions,
    get_locations,
    remove_blocks,
    sample_anchors,
    sample_swept_points,
    sample_test_shot,
)

INSIDE = Block((0, 6), (0, 5), (0, 2.7))
LAWN = Block((-500, 500), (-500, 500), (-0.1, 0))
IRREGULAR_ROOMS = {
    "no ceiling": remove_blocks(LIVING_ROOM, "ceiling"),
    "no ceiling, on a lawn": {**remove_blocks(LIVING_ROOM, "ceiling", "floor"), "lawn": LAWN},
    "open side": remove_blocks(LIVING_ROOM, "east", "door", "poster"),
    "open side, on a lawn": {**remove_blocks(LIVING_ROOM, "east", "door", "poster"), "lawn": LAWN},
    "two walls": remove_blocks(
        LIVING_ROOM, "ceiling", "east", "door", "poster", "south", "picture"
    ),
    "on solid ground": {**LIVING_ROOM, "ground": Block((-3, 9), (-3, 8), (-3, -0.2))},
    "under a loft": {**LIVING_ROOM, "loft": Block((0, 6), (0, 5), (2.9, 5.5))},
}


def create_marked_room(name, mark):
    return {**LIVING_ROOM, name: LIVING_ROOM[name]._replace(mark=mark)}


@pytest.mark.parametrize("name", IRREGULAR_ROOMS)
def test_movers_and_cameras_stay_inside(name):
    room = IRREGULAR_ROOMS[name]
    analysis = analyze_room(room)
    for seed, mount in enumerate(("floor", "table", "wall", "floor")):
        shot = sample_test_shot(analysis, LAMPS[mount], seed, cameras=6, frames=4)
        assert shot.rejection == ""
        assert INSIDE.contains(get_locations(shot.poses), 0.01).all()
        assert INSIDE.contains(get_locations(camera.pose for camera in shot.cameras), 0.2).all()
        assert find_collisions(room, LAMPS[mount], shot.poses) == []


def test_a_pendant_is_rejected_in_a_room_without_a_ceiling():
    shot = sample_test_shot(analyze_room(IRREGULAR_ROOMS["no ceiling"]), LAMPS["ceiling"])
    assert (shot.poses, shot.cameras) == ((), ())
    assert shot.rejection == "the room has no level ceiling"


@pytest.mark.parametrize("mount", LAMPS)
def test_a_rotated_room_far_from_the_origin_with_flipped_normals(mount):
    angle, shift = 0.6, np.array([830.0, -410.0, 57.0])
    rotation = np.array(
        [[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]]
    )
    geometry = create_geometry(LIVING_ROOM)
    moved = (geometry.triangles[:, ::-1] @ rotation.T + shift).astype(np.float32)
    analysis = RoomAnalysis(dataclasses.replace(geometry, triangles=moved))
    for seed in range(3):
        shot = sample_test_shot(analysis, LAMPS[mount], seed, cameras=3, frames=6)
        assert shot.rejection == ""
        anchors = (get_locations(shot.poses) - shift) @ rotation
        yaws = [np.arctan2(pose.rotation[3], pose.rotation[0]) - angle / 2 for pose in shot.poses]
        poses = [Pose(a, (np.cos(y), 0, 0, np.sin(y))) for a, y in zip(anchors, yaws, strict=True)]
        assert find_collisions(LIVING_ROOM, LAMPS[mount], poses) == []
        assert any(block.contains(anchors, 0.001).all() for block in LIVING_ROOM.values())


def test_several_rooms_and_stories_are_all_used():
    upstairs = {
        f"upper {name}": block._replace(z=tuple(z + 2.9 for z in block.z))
        for name, block in LIVING_ROOM.items()
    }
    next_door = {
        f"next {name}": block._replace(x=tuple(x + 8 for x in block.x))
        for name, block in LIVING_ROOM.items()
    }
    analysis, used = analyze_room({**LIVING_ROOM, **upstairs, **next_door}), set()
    for seed in range(12):
        shot = sample_test_shot(analysis, LAMPS["floor"], seed, cameras=3, frames=3)
        positions = get_locations([*shot.poses, *(camera.pose for camera in shot.cameras)])
        rooms = {(x > 7, z > 2.8) for x, _, z in positions.tolist()}
        assert (len(rooms), len(shot.cameras)) == (1, 3)
        used |= rooms
    assert len(used) == 3


def test_very_small_and_very_large_empty_rooms():
    for room in (create_shell(2.2, 2.8, 2.3), create_shell(40, 25, 8)):
        assert (
            sample_test_shot(analyze_room(room), LAMPS["floor"], cameras=4, frames=4).rejection
            == ""
        )


@pytest.mark.parametrize("scale", [0.01, 1000])
def test_a_wrong_scale_is_reported(scale):
    geometry = create_geometry(LIVING_ROOM)
    shot = sample_test_shot(
        RoomAnalysis(Geometry(geometry.triangles * scale, geometry.attributes)), LAMPS["floor"]
    )
    assert "check its scale" in shot.rejection
    assert f"{6.4 * scale:.3g} x {5.4 * scale:.3g}" in shot.rejection


def test_an_empty_model_and_a_floor_without_walls_are_rejected():
    geometry = create_geometry({"lawn": LAWN._replace(z=(0, 0))})
    assert (
        "found no floor with walls"
        in sample_test_shot(RoomAnalysis(geometry), LAMPS["wall"]).rejection
    )
    empty = RoomAnalysis(Geometry(geometry.triangles[:0], geometry.attributes[:0]))
    assert sample_test_shot(empty, LAMPS["floor"]).rejection == "the room has no surfaces"


def test_shots_depend_only_on_geometry_and_seed(living_room):
    sample_anchors(living_room, "table", 3)
    reordered = analyze_room(dict(reversed(LIVING_ROOM.items())))
    for shape in LAMPS.values():
        shot = sample_test_shot(living_room, shape, 5, cameras=3)
        assert shot == sample_test_shot(reordered, shape, 5, cameras=3)
        assert shot.poses != sample_test_shot(reordered, shape, 6, cameras=3).poses


def test_a_surface_marked_for_use_is_the_only_one_of_its_mount():
    analysis = analyze_room(create_marked_room("sofa seat", MARK_USE))
    assert LIVING_ROOM["sofa seat"].contains(sample_anchors(analysis, "table", 6), 0.001).all()
    assert sample_anchors(analysis, "floor", 2)[:, 2] == pytest.approx(0, abs=1e-4)


def test_a_surface_marked_to_avoid_is_never_a_support():
    analysis = analyze_room(create_marked_room("sideboard", MARK_AVOID))
    assert LIVING_ROOM["table top"].contains(sample_anchors(analysis, "table"), 0.001).all()
    trajectory = sample_trajectory(
        analyze_room(create_marked_room("floor", MARK_AVOID)), LAMPS["floor"], 4, 0
    )
    assert trajectory.rejection == "the room has no level floor outside the marks to avoid"


def test_a_volume_marked_for_use_contains_the_paths():
    corner = Block((3.6, 6.1), (0.2, 2.2), (-0.1, 2.8))
    analysis = analyze_room(LIVING_ROOM, [corner.create_volume(MARK_USE)])
    for mount in ("floor", "ceiling"):
        assert corner.contains(sample_anchors(analysis, mount, 6), 0.04).all()


def test_a_volume_marked_to_avoid_contains_no_mover_and_no_camera():
    floating_box = Block((3.2, 6), (0, 4), (0.9, 2.2))
    analysis = analyze_room(LIVING_ROOM, [floating_box.create_volume(MARK_AVOID)])
    for seed in range(3):
        for shape in LAMPS.values():
            shot = sample_test_shot(analysis, shape, seed, carried=seed == 0, cameras=4, frames=6)
            assert shot.rejection == ""
            assert not floating_box.contains(sample_swept_points(shape, shot.poses)).any()
            assert not floating_box.contains(
                get_locations(camera.pose for camera in shot.cameras)
            ).any()
