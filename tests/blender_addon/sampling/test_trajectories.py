import numpy as np
import pytest

from blender_addon.sampling.sampler import MoverShape, sample_trajectory

from .rooms import (
    LAMPS,
    LIVING_ROOM,
    Block,
    analyze_room,
    create_shell,
    find_collisions,
    get_locations,
    remove_blocks,
    sample_anchors,
)

TABLES = ("table top", "sideboard")


def find_support_names(anchors):
    return {name for name, block in LIVING_ROOM.items() if block.contains(anchors, 1e-4).any()}


@pytest.mark.parametrize(
    ("mount", "min_length"), [("floor", 0.85), ("table", 0.38), ("wall", 0.6), ("ceiling", 0.85)]
)
def test_paths_are_long_smooth_and_clear_between_keyframes(living_room, mount, min_length):
    for seed in range(12):
        poses = sample_trajectory(living_room, LAMPS[mount], 16, seed).poses
        assert find_collisions(LIVING_ROOM, LAMPS[mount], poses) == []
        steps = np.diff(get_locations(poses), axis=0)
        sizes = np.linalg.norm(steps, axis=1)
        assert sizes.sum() > min_length
        assert sizes.min() > 0.95 * sizes.max()
        assert (np.sum(steps[1:] * steps[:-1], axis=1) / sizes[1:] / sizes[:-1]).min() > 0.9


@pytest.mark.parametrize("frames", [2, 3])
def test_few_keyframes_cut_no_corners(living_room, frames):
    for seed in range(15):
        poses = sample_trajectory(living_room, LAMPS["floor"], frames, seed).poses
        assert len(poses) == frames
        assert find_collisions(LIVING_ROOM, LAMPS["floor"], poses) == []


def test_floor_and_ceiling_lamps_touch_their_support(living_room):
    assert sample_anchors(living_room, "floor")[:, 2] == pytest.approx(0, abs=1e-4)
    assert sample_anchors(living_room, "ceiling")[:, 2] == pytest.approx(2.7, abs=1e-4)


def test_table_lamps_use_tables_and_not_the_sofa(living_room):
    assert find_support_names(sample_anchors(living_room, "table", 20)) == set(TABLES)


def test_sconces_stay_on_bare_wall_and_face_the_room(living_room):
    walls = {"north", "south", "east", "left of window", "right of window"}
    for seed in range(30):
        poses = sample_trajectory(living_room, LAMPS["wall"], 8, seed).poses
        anchors = get_locations(poses)
        assert set() < find_support_names(anchors) <= walls
        assert not LIVING_ROOM["poster"].contains(anchors, 0.07).any()
        assert ((anchors[:, 2] > 1.3) & (anchors[:, 2] < 2.15)).all()
        yaw = 2 * np.arctan2(poses[0].rotation[3], poses[0].rotation[0])
        ahead = anchors + 0.2 * np.array([-np.sin(yaw), np.cos(yaw), 0])
        assert Block((0.19, 5.81), (0.19, 4.81), (0, 3)).contains(ahead, 0.12).all()
        assert Block((0.19, 5.81), (0.19, 4.81), (0, 3)).contains(anchors).sum() == 0


def test_floor_lamps_rotate_within_the_yaw_limit(living_room):
    yaw_changes = []
    for seed in range(6):
        poses = sample_trajectory(living_room, LAMPS["floor"], 8, seed).poses
        yaw_changes.append(
            2 * np.degrees(np.arccos(min(np.dot(poses[0].rotation, poses[-1].rotation), 1)))
        )
    assert 14 < max(yaw_changes) <= 50


def test_an_arc_lamp_keeps_its_arm_out_of_the_walls(living_room):
    arm = Block((0, 1.2), (-0.1, 0.1), (1.7, 1.9)).get_triangles()
    arc = MoverShape(np.concatenate([LAMPS["floor"].triangles, arm]), "floor")
    for seed in range(6):
        assert (
            find_collisions(LIVING_ROOM, arc, sample_trajectory(living_room, arc, 8, seed).poses)
            == []
        )


def test_a_carried_lamp_is_lifted_from_one_table_to_another(living_room):
    for seed in range(8):
        trajectory = sample_trajectory(living_room, LAMPS["table"], 12, seed, carried=True)
        anchors = get_locations(trajectory.poses)
        assert trajectory.carried
        assert find_support_names(anchors[:1]) | find_support_names(anchors[-1:]) == set(TABLES)
        assert anchors[:, 2].max() > 0.85
        assert find_collisions(LIVING_ROOM, LAMPS["table"], trajectory.poses) == []


def test_a_carried_floor_lamp_lands_on_the_floor(living_room):
    for seed in range(8):
        trajectory = sample_trajectory(living_room, LAMPS["floor"], 9, seed, carried=True)
        heights = get_locations(trajectory.poses)[:, 2]
        assert heights[[0, -1]] == pytest.approx(0, abs=1e-4)
        assert heights[1:-1].min() > 0.05
        assert find_collisions(LIVING_ROOM, LAMPS["floor"], trajectory.poses) == []


def test_with_one_table_the_lamp_slides_instead():
    analysis = analyze_room(remove_blocks(LIVING_ROOM, "sideboard"))
    trajectory = sample_trajectory(analysis, LAMPS["table"], 8, 0, carried=True)
    assert not trajectory.carried
    assert get_locations(trajectory.poses)[:, 2] == pytest.approx(0.44, abs=1e-4)


def test_between_tables_too_small_to_slide_on_the_lamp_is_carried():
    stands = {x: Block((x, x + 0.35), (2, 2.35), (0, 0.7)) for x in (2.0, 3.5)}
    wide = MoverShape(Block((-0.1, 0.1), (-0.1, 0.1), (0, 0.4)).get_triangles(), "table")
    trajectory = sample_trajectory(analyze_room({**create_shell(), **stands}), wide, 8, 0)
    assert trajectory.carried
    assert np.ptp(get_locations(trajectory.poses)[:, 0]) > 1.3


@pytest.mark.parametrize("thickness", [0.008, 0.04])
def test_a_lamp_stands_on_a_rug_and_not_in_it(thickness):
    room = {**create_shell(), "rug": Block((1.5, 4.5), (1, 4), (0, thickness))}
    analysis, heights = analyze_room(room), set()
    for seed in range(20):
        poses = sample_trajectory(analysis, LAMPS["floor"], 8, seed).poses
        heights.update(get_locations(poses)[:, 2].round(3))
        for pose in poses:
            assert find_collisions(room, LAMPS["floor"], [pose, pose]) == []
    assert heights == {0, thickness}


@pytest.mark.parametrize(
    "furniture",
    [
        [Block((2, 4), (1, 2.6), (0, 0.55))],
        [Block((2, 4), (1, 2.6), (0, 0.55)), Block((2, 2.6), (1, 2.6), (0.55, 0.57))],
        [Block((2, 2.6), (2, 2.6), (0.4, 0.45))]
        + [Block((x, x + 0.03), (2, 2.03), (0, 0.95)) for x in np.arange(2, 2.6, 0.11)],
        [Block((1 + 0.3 * n, 6), (0, 1.4), (0, 0.18 * (n + 1))) for n in range(12)],
    ],
    ids=["bed", "bed with a blanket", "chair", "stairs"],
)
def test_beds_chairs_and_stairs_are_not_tables(furniture):
    analysis = analyze_room({**create_shell(), **dict(enumerate(furniture))})
    trajectory = sample_trajectory(analysis, LAMPS["table"], 8, 0)
    assert trajectory.poses == ()
    assert trajectory.rejection == "the room has no table, desk, counter or shelf"
    assert sample_anchors(analysis, "floor", 4)[:, 2] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("mount", "z", "reason"),
    [
        ("floor", (0, 3.0), "no level floor has free space for the mover (0.40 x 0.40 x 3.00 m)"),
        ("ceiling", (-1.6, 0), "the mover hangs 1.60 m, and no level ceiling is high enough"),
    ],
)
def test_a_mover_that_is_too_big_is_rejected_with_a_reason(living_room, mount, z, reason):
    shape = MoverShape(Block((-0.2, 0.2), (-0.2, 0.2), z).get_triangles(), mount)
    assert sample_trajectory(living_room, shape, 8, 0).rejection.startswith(reason)
