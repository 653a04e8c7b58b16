import numpy as np
import pytest

from blender_addon.assets.scale_estimation import infer_scale
from lightdata.errors import LumifarmError

CORNERS = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
QUADS = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)
FRONT, TOP = 2, 5


def create_box(low, size, omitted_faces=()):
    quads = np.delete(QUADS, omitted_faces, axis=0)
    return (low + CORNERS * size)[quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)]


def create_room(height=2.7, omitted_faces=(), x=0):
    table = [
        create_box((1, 1, 0.71), (1.8, 0.9, 0.04)),
        create_box((1.7, 1.3, 0), (0.3, 0.3, 0.71)),
    ]
    seats = [create_box((1 + 0.6 * n, 2.2, 0.0), (0.45, 0.45, 0.45)) for n in range(3)]
    shell = create_box((0, 0, 0), (5, 4, height), omitted_faces)
    return np.concatenate([shell, *table, *seats]) + np.array([x, 0, 0])


def create_garden():
    """Grass and a tree, with a hundred times the triangles of the room."""
    rng = np.random.default_rng(1)
    blades = rng.uniform((6, -3, 0), (14, 7, 0), (4000, 1, 3)) + np.array(
        [(0, 0, 0), (0.02, 0.01, 0), (0, 0, 0.15)]
    )
    leaves = rng.normal((10, 2, 4), 0.7, (4000, 1, 3)) + rng.normal(0, 0.05, (4000, 3, 3))
    return np.concatenate([create_box((-300, -300, -1.01), (600, 600, 1)), blades, leaves])


ROOMS = {
    "closed": create_room(),
    "no ceiling": create_room(omitted_faces=[TOP]),
    "open side": create_room(omitted_faces=[FRONT]),
    "several rooms": np.concatenate([create_room(), create_room(x=5.2), create_room(2.4, x=10.4)]),
    "two storeys": np.concatenate([create_room(), create_room() + np.array([0, 0, 3])]),
    "in a garden": np.concatenate([create_room(), create_garden()]),
}


@pytest.mark.parametrize("name", ROOMS)
def test_units_are_recognized_exactly(name):
    for unit in (1, 0.001, 0.01, 0.0254, 100):
        assert infer_scale(ROOMS[name] / unit).factor == unit


@pytest.mark.parametrize("factor", [0.2, 2.3, 5])
def test_arbitrary_scale_is_corrected_with_warning(factor):
    scale = infer_scale(create_room() * factor)
    assert scale.factor * factor == pytest.approx(1, abs=0.06)
    assert "room_scale" in scale.warning


def test_tall_room_with_ordinary_furniture_is_not_scaled():
    assert infer_scale(create_room(height=6.5)).factor == 1


def test_unusual_furniture_does_not_override_millimeters():
    bar = np.concatenate(
        [create_box((0, 0, 0), (5, 4, 2.7)), create_box((1, 1, 0.86), (3, 2, 0.001))]
    )
    low_bar = np.concatenate(
        [create_box((0, 0, 0), (5, 4, 2.7)), create_box((1, 1, 0.6), (3, 2, 0.001))]
    )
    assert {infer_scale(triangles * 1000).factor for triangles in (bar, low_bar)} == {0.001}


def test_stairs_determine_scale_of_empty_hall():
    treads = [create_box((1 + 0.28 * n, 0, 0.175 * n + 0.135), (0.3, 1.1, 0.04)) for n in range(14)]
    hall = np.concatenate([create_box((0, 0, 0), (7, 3, 2.9)), *treads])
    assert infer_scale(hall * 2).factor == pytest.approx(0.5, abs=0.03)


def test_declared_unit_is_only_a_hint():
    bare = create_box((0, 0, 0), (5, 4, 2.7))
    assert infer_scale(bare * 2, unit=0.5).factor == 0.5
    assert infer_scale(bare, unit=0.001).factor == 1


def test_model_without_walls_is_rejected():
    with pytest.raises(LumifarmError, match="no floor with walls"):
        infer_scale(create_box((0, 0, 0), (900, 900, 0)))


@pytest.mark.parametrize("board_height", [1.1, 1.4, 1.6])
def test_single_horizontal_board_does_not_shrink_tall_room(board_height):
    scale = infer_scale(
        np.concatenate(
            [create_box((0, 0, 0), (7, 6, 5)), create_box((0, 0, board_height), (3, 1, 0.03))]
        )
    )
    assert scale.factor == 1 and "5.0 m high" in scale.warning
