import numpy as np
import pytest
from mathutils import Quaternion

from blender_addon.sampling.sampler import MoverShape, sample_cameras, sample_trajectory
from blender_addon.sampling.visibility import compute_visible_fraction, project_box
from lightdata.records import Camera, Pose, Shot
from lightdata.schema import from_plain, to_plain

from .rooms import (
    LAMPS,
    LIVING_ROOM,
    Block,
    analyze_room,
    create_shell,
    get_locations,
    sample_test_shot,
)

CUBE = MoverShape(Block((-0.25, 0.25), (-0.25, 0.25), (-0.25, 0.25)).get_triangles(), "floor")
FACING_NORTH = Camera(Pose((3, 0.75, 1.5), (0.5**0.5, 0.5**0.5, 0, 0)), 90)


@pytest.mark.parametrize("mount", LAMPS)
def test_cameras_look_like_photographs_of_the_mover(living_room, mount):
    shape, offsets = LAMPS[mount], []
    shot = sample_test_shot(living_room, shape, frames=6, fov=(45, 70))
    assert (len(shot.poses), len(shot.cameras), shot.rejection) == (6, 10, "")
    eyes = get_locations(camera.pose for camera in shot.cameras)
    assert Block((0, 6), (0, 5), (1.0, 1.8)).contains(eyes).all()
    assert not any(block.contains(eyes, 0.15).any() for block in LIVING_ROOM.values())
    assert (np.linalg.norm(eyes[:, None] - eyes, axis=-1) + np.eye(10)).min() > 0.19
    for camera in shot.cameras:
        right, up, _ = np.array(Quaternion(camera.pose.rotation).to_matrix()).T
        assert right[2] == pytest.approx(0, abs=1e-5)
        assert up[2] > 0.75
        assert 45 <= camera.fov <= 70
        assert (
            min(compute_visible_fraction(living_room, shape, pose, camera) for pose in shot.poses)
            > 0.5
        )
        boxes = np.array([project_box(shape, pose, camera, 1000) for pose in shot.poses])
        assert (boxes[:, 2:] - boxes[:, :2]).max(axis=1).min() > 65
        assert np.ptp(boxes, axis=0).max() > 50
        offsets.append(boxes[:, ::2].mean() - 500)
    assert np.ptp(offsets) > 200


def test_a_shot_matches_its_plan_and_round_trips_through_serialization(living_room):
    shot = sample_test_shot(living_room, LAMPS["table"], seed=7, cameras=2, frames=1)
    assert (shot.room, shot.mover, shot.split, shot.seed) == ("room", "lamp", "test", 7)
    assert (len(shot.poses), len(shot.cameras)) == (1, 2)
    assert from_plain(Shot, to_plain(shot), "shot") == shot


def test_maximum_camera_and_frame_counts(living_room):
    shot = sample_test_shot(living_room, LAMPS["floor"], cameras=100, frames=256)
    assert (len(shot.poses), len(set(shot.cameras)), shot.rejection) == (256, 100, "")


def test_a_tiny_prop_still_gets_cameras(living_room):
    mug = MoverShape(Block((-0.04, 0.04), (-0.04, 0.04), (0, 0.1)).get_triangles(), "table")
    assert sample_test_shot(living_room, mug).rejection == ""


def test_cameras_for_poses_that_the_artist_made(living_room):
    poses = [Pose((3.6, 3.2, 0)), Pose((3.65, 3.2, 0), (0.97, 0.2, 0, 0))]
    first, second = (
        sample_cameras(living_room, LAMPS["floor"], poses, 5, (50, 60), s) for s in (1, 2)
    )
    assert len(first.cameras) == len(second.cameras) == 5
    assert not set(first.cameras) & set(second.cameras)


def test_a_fully_occluded_mover_is_rejected_with_a_reason(living_room):
    in_the_wardrobe = [Pose((5, 4.7, 0.1))]
    actual = sample_cameras(living_room, LAMPS["floor"], in_the_wardrobe, 3, (50, 60), 0)
    assert actual.cameras == ()
    assert actual.rejection.startswith("found 0 of 3 cameras")


@pytest.mark.parametrize("mount", LAMPS)
def test_a_new_path_stays_in_view_of_the_old_cameras(living_room, mount):
    shape = LAMPS[mount]
    shot = sample_test_shot(living_room, shape, frames=5)
    poses = sample_trajectory(living_room, shape, 5, 99, cameras=shot.cameras).poses
    assert len(poses) == 5
    assert poses != shot.poses
    assert (
        min(compute_visible_fraction(living_room, shape, p, c) for p in poses for c in shot.cameras)
        > 0.3
    )


def test_cameras_that_face_a_wall_allow_no_path(living_room):
    camera = Camera(Pose((3.5, 4.8, 1.5), FACING_NORTH.pose.rotation), 50)
    trajectory = sample_trajectory(living_room, LAMPS["floor"], 5, 0, cameras=[camera])
    assert trajectory.rejection == "no path on a level floor stays in view of every camera"


@pytest.mark.parametrize(
    ("location", "box"),
    [
        ((3, 3, 1.5), (437, 437, 563, 563)),
        ((3, 3, 2.0), (437, 312, 563, 451)),
        ((5.25, 3, 1.5), (900, 437, 1000, 563)),
        ((3, 0, 1.5), None),
        ((9, 3, 1.5), None),
    ],
)
def test_project_box(location, box):
    actual = project_box(CUBE, Pose(location), FACING_NORTH, 1000)
    assert actual == (box and pytest.approx(box, abs=1))


@pytest.mark.parametrize(
    ("screen", "fraction"),
    [
        (Block((0, 1), (2, 2.1), (0, 2.7)), 1.0),
        (Block((0, 3), (2, 2.1), (0, 2.7)), 0.5),
        (Block((0, 6), (2, 2.1), (0, 1.42)), 0.75),
        (Block((0, 6), (2, 2.1), (0, 2.7)), 0.0),
        (Block((0, 6), (2, 2.1), (0, 2.7), is_transparent=True), 1.0),
    ],
)
def test_visible_fraction(screen, fraction):
    analysis = analyze_room({**create_shell(), "screen": screen})
    actual = compute_visible_fraction(analysis, CUBE, Pose((3, 3, 1.5)), FACING_NORTH)
    assert actual == pytest.approx(fraction, abs=0.05)


def test_parts_out_of_frame_are_not_visible():
    analysis = analyze_room(create_shell())
    assert compute_visible_fraction(analysis, CUBE, Pose((3, 0.3, 1.5)), FACING_NORTH) == 0
    assert compute_visible_fraction(
        analysis, CUBE, Pose((5.25, 3, 1.5)), FACING_NORTH
    ) == pytest.approx(0.45, abs=0.1)
