from itertools import combinations, product

import numpy as np
import pytest

from scenes import catalog, finishes
from scenes.rooms.interiors import BLUEPRINTS
from scenes.rooms.joinery import TRIM_DEPTH

from .geometry import (
    build_bvh_tree,
    create_sphere_directions,
    find_connected_components,
    get_models,
    list_parts,
)

ARCHITECTURE = {"shell", "trim", "window", "door", "beam"}
REQUIRED_FURNITURE = {
    "living_room": {"sofa", "coffee table", "armchair", "side table", "bookcase"},
    "bedroom": {"bed", "nightstand", "wardrobe", "dresser", "rug"},
    "kitchen": {"counter", "fridge", "sideboard"},
    "dining_room": {"dining table", "chair", "sideboard", "rug"},
    "office": {"desk", "desk chair", "bookcase", "rug"},
    "hall": {"console", "bench", "mirror", "rug"},
}

for_every_room = pytest.mark.parametrize("name", catalog.list_names("room"))


def get_blueprint(name):
    item = catalog.find_item("room", name)
    return BLUEPRINTS[item.family][item.variant]


@for_every_room
def test_a_room_has_its_furniture_within_triangle_and_albedo_limits(name):
    present = {piece.name for piece in get_models("room", name)}
    assert (
        REQUIRED_FURNITURE[catalog.find_item("room", name).family] | {"door", "window", "plant"}
        <= present
    )
    parts = list_parts("room", name)
    assert sum(len(face) - 2 for part in parts for face in part.shape.faces) < 80_000
    colors = [
        (*p.finish.color, *p.finish.second_color) for p in parts if p.finish.shader == "matte"
    ]
    assert np.max(colors) <= 0.8
    if get_blueprint(name).big_mirror:
        mirrors = [p.shape.points for p in parts if p.finish == finishes.MIRROR]
        assert max(np.linalg.norm(np.ptp(points, axis=0)) for points in mirrors) > 1.8


@for_every_room
def test_furniture_intersects_nothing(name):
    pieces = [piece for piece in get_models("room", name) if piece.name != "rug"]
    # Moving 1 mm toward the room's center separates faces that only touch.
    center = np.array(get_blueprint(name).size) / 2
    trees = {}
    for piece in pieces:
        offset = 0.001 * np.sign(center - np.mean(piece.compute_bounds(), axis=0))
        moved = piece if piece.name in ARCHITECTURE else piece.copy_to(tuple(offset))
        trees[piece] = build_bvh_tree(moved.parts)
    intersections = [
        (first.name, second.name)
        for first, second in combinations(pieces, 2)
        if not {first.name, second.name} <= ARCHITECTURE and trees[first].overlap(trees[second])
    ]
    assert intersections == []


@for_every_room
def test_every_piece_is_supported(name):
    pieces = get_models("room", name)
    building = build_bvh_tree(
        [part for p in pieces if p.name in ("shell", "trim") for part in p.parts]
    )
    for piece in pieces:
        for points in find_connected_components(piece) if piece.name not in ARCHITECTURE else ():
            lowest = points[:, 2].min()
            assert lowest > -0.001, piece.name
            hung = (
                building.find_nearest(point, TRIM_DEPTH + 0.001)[0] for point in points.tolist()
            )
            may_hang = lowest > 0.2 or piece.name == "curtains"
            assert lowest < 0.001 or (may_hang and any(hung)), piece.name


@for_every_room
def test_light_enters_only_through_glass(name):
    pieces, room_blueprint = get_models("room", name), get_blueprint(name)
    shell = build_bvh_tree(pieces[0].parts)
    windows = build_bvh_tree([part for p in pieces if p.name == "window" for part in p.parts])
    through_windows = []
    for x, z in product((0.3, 0.6), (0.2, 0.8)):
        origin = (np.array(room_blueprint.size) * (x, 0.4, z)).tolist()
        for direction in create_sphere_directions(400):
            point, normal, _, _ = shell.ray_cast(origin, direction)
            through_windows.append(point is None)
            if point is None:
                assert windows.ray_cast(origin, direction)[0]
            else:
                assert normal.dot(direction) < 0
    assert np.mean(through_windows) > 0.02
