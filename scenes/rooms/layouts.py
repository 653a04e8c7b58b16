"""The furniture of each room type: the main group first, then other pieces that fit."""

from collections.abc import Callable
from random import Random

from .. import finishes as f
from ..furniture import decor, kitchen, plants, seating, storage, tables
from ..furniture.common import list_interval_centers
from ..model import Model
from ..shapes import list_circle_points
from .architecture import add_door, build_empty_room
from .blueprint import Blueprint, Placement
from .floorplan import Floorplan

ANY_WALL = "front right left corner return back"
LAMP_PATH_SIZE = (2.2, 0.75)  # The length and width of open floor reserved for a lamp's path.


def build_room(rng: Random, room_type: str, blueprint: Blueprint) -> list[Model]:
    room = build_empty_room(rng, blueprint)
    LAYOUTS[room_type](rng, room)
    style = blueprint.style
    for _ in range(2):
        pot = rng.choice(
            [f.create_glaze(style.colors[2]), f.create_paint(style.colors[1]), style.stone]
        )
        plant = plants.build_houseplant(rng, pot)
        if not room.place_in_corner(plant):
            room.place_against_wall(ANY_WALL, plant, fraction=0.1, clearance=0, gap=0.16)
    room.hang_on_wall(
        "right left front corner", decor.build_pictures(rng, style, rng.uniform(0.7, 1.4)), 1.2, 0.3
    )
    return room.pieces


def furnish_living_room(rng: Random, room: Floorplan) -> None:
    style, (width, depth, _) = room.blueprint.style, room.blueprint.size
    length = min(2.6, width * 0.42)
    sofa = _require_placement(
        room.place_against_wall(
            "back", seating.build_sofa(rng, style, length), fraction=0.47, clearance=0.3
        )
    )
    room.place_rug(sofa.offset_by(0, 1.25), decor.build_rug(rng, style, length + 0.7, 2.1))
    room.place_group(sofa.offset_by(0, 1.3), tables.build_coffee_table(rng, style))
    room.hang_above(sofa, decor.build_pictures(rng, style, length * 0.85), 1.2)
    armchair = seating.build_armchair(rng, style)
    room.place_group(sofa.offset_by(-1.5, 1.6, -110), armchair)
    opposite = armchair if width > 5.6 else seating.build_pouf(f.create_fabric(style.colors[1]))
    room.place_group(sofa.offset_by(1.45, 1.55, 105), opposite)
    room.place_group(sofa.offset_by(length / 2 + 0.38, 0), tables.build_side_table(rng, style))
    if style.classic:
        hearth = room.place_against_wall("front right left", storage.build_fireplace(rng, style))
        room.hang_above(hearth, decor.build_mirror(style, 1.1, 0.85), 1.48)
    else:
        room.place_against_wall(
            "front right left", storage.build_media_unit(rng, style), fraction=0.55
        )
    room.reserve_floor(*LAMP_PATH_SIZE)
    _add_big_mirror(room)
    _add_sideboard(rng, room, "right left front corner", rng.uniform(1.4, 1.8))
    for bay_count in (2, 1) if depth > 5 else (1,):
        if room.place_against_wall(
            ANY_WALL, storage.build_bookcase(rng, style, bay_count), fraction=0.9, clearance=0.45
        ):
            break
    if not any(piece.name == "sideboard" for piece in room.pieces):
        room.place_against_wall(
            ANY_WALL, tables.build_console(rng, style, 1.3), clearance=0.4, gap=0.17
        )


def furnish_bedroom(rng: Random, room: Floorplan) -> None:
    style = room.blueprint.style
    size = 1.8 if room.blueprint.size[0] > 4.7 else 1.5
    bed = _require_placement(
        room.place_against_wall("back", seating.build_bed(rng, style, size), clearance=0)
    )
    room.place_rug(bed.offset_by(0, 1.85), decor.build_rug(rng, style, size + 1.3, 2.0))
    nightstand = storage.build_cabinet("nightstand", rng, style, 0.56, 0.55, 2)
    for side in (-1, 1):
        room.place_group(bed.offset_by(side * (size / 2 + 0.44), 0.02), nightstand)
    room.hang_above(bed, decor.build_pictures(rng, style, size), 1.35)
    if room.blueprint.size[1] > 4.5:
        room.place_group(bed.offset_by(0, 2.42), seating.build_bench(style, size - 0.3))
    room.reserve_floor(*LAMP_PATH_SIZE)
    _add_sideboard(rng, room, ANY_WALL, 1.3, drawer_rows=3)
    for door_count in (4, 2):
        if room.place_against_wall(
            ANY_WALL,
            storage.build_wardrobe(style, door_count, room.blueprint.big_mirror),
            fraction=0.9,
        ):
            break
    _add_reading_chair(rng, room)


def furnish_kitchen(rng: Random, room: Floorplan) -> None:
    style, (width, depth, _) = room.blueprint.style, room.blueprint.size
    bay_count = min(7, int((width - 1.3) / kitchen.BAY_WIDTH))
    splashback = f.create_tiles(style.colors[0], 0.1, "wall_tiles")
    counter = kitchen.build_counter(rng, style, bay_count, splashback)
    fridge = kitchen.build_fridge().copy_to((bay_count * kitchen.BAY_WIDTH / 2 + 0.4, 0.02, 0))
    run = _require_placement(
        room.place_against_wall("back", counter, fridge, fraction=0.42, clearance=0.95, gap=0.001)
    )
    if depth > 4.7:
        stools = [
            seating.build_stool(style, 0.64).copy_to((x, 1.0, 0))
            for x in list_interval_centers(3, 1.7)
        ]
        room.place_group(run.offset_by(0.1, 1.75), kitchen.build_island(style, 3), *stools)
    if depth <= 4.7 or depth > 5.9:
        room.place_group(Placement(width * 0.36, depth - 1.35), *_build_round_dining_set(rng, room))
    room.reserve_floor(*LAMP_PATH_SIZE)
    _add_sideboard(rng, room, ANY_WALL, 1.3)
    room.hang_on_wall(ANY_WALL, decor.build_clock(style), 1.8)
    room.place_against_wall(ANY_WALL, storage.build_bookcase(rng, style, 1, 4), fraction=0.9)


def furnish_dining_room(rng: Random, room: Floorplan) -> None:
    style, (width, depth, _) = room.blueprint.style, room.blueprint.size
    sideboard = room.place_against_wall("back", storage.build_sideboard(rng, style, 2.0))
    if room.blueprint.big_mirror:
        room.hang_above(sideboard, decor.build_mirror(style, 1.9, 0.95), 1.42)
    else:
        room.hang_above(sideboard, decor.build_pictures(rng, style, 1.9), 1.42)
    seat_count = 4 if width > 5.7 else 3
    length, center = seat_count * 0.62 + 0.2, Placement(width * 0.48, max(2.15, depth * 0.45))
    table = tables.build_table("dining table", style, length, 1.0, tables.TABLE_HEIGHT)
    table.attach_model(decor.build_fruit_bowl(style), (length / 2 - 0.3, 0.1, tables.TABLE_HEIGHT))
    table.attach_model(
        decor.build_ornament(rng, style), (length / 2 - 0.62, -0.1, tables.TABLE_HEIGHT)
    )
    chair = seating.build_chair(style, rng.randrange(3))
    chairs = [
        chair.copy_to((x, side * rng.uniform(0.58, 0.68), 0), 90 + 90 * side + rng.uniform(-6, 6))
        for x in list_interval_centers(seat_count, length - 0.36)
        for side in (-1, 1)
    ]
    room.place_group(center, table, *chairs)
    room.place_rug(center, decor.build_rug(rng, style, length + 1.0, 2.4))
    room.reserve_floor(*LAMP_PATH_SIZE)
    room.place_against_wall(ANY_WALL, storage.build_bookcase(rng, style, 2), fraction=0.75)
    room.place_against_wall(ANY_WALL, tables.build_console(rng, style, 1.2))


def furnish_office(rng: Random, room: Floorplan) -> None:
    style, (width, depth, _) = room.blueprint.style, room.blueprint.size
    desk = tables.build_desk(rng, style, 1.9)
    chair = seating.build_desk_chair(style).copy_to((-0.4, 0.72, 0), 180 + rng.uniform(-25, 25))
    for fraction in (0.24, 0.76) if width > 5.5 else (0.3,):
        placement = room.place_against_wall("back", desk, chair, fraction=fraction, clearance=0.3)
        room.hang_above(placement, storage.build_wall_shelves(rng, style, 1.4), 1.45)
    room.place_rug(Placement(width * 0.42, 1.55), decor.build_rug(rng, style, width * 0.6, 1.5))
    room.place_against_wall(
        "back front right left", storage.build_bookcase(rng, style, 2), fraction=0.85
    )
    sofa = room.place_against_wall(
        "front right left", seating.build_sofa(rng, style, 1.7), fraction=0.65, clearance=0.3
    )
    if sofa:
        room.hang_above(sofa, decor.build_pictures(rng, style, 1.5), 1.2)
        room.place_group(sofa.offset_by(0, 1.1), tables.build_glass_table(style, 0.9, 0.5))
    else:
        meeting = room.place_group(
            Placement(width * 0.35, depth - 1.6), *_build_round_dining_set(rng, room)
        )
        room.place_rug(meeting, decor.build_rug(rng, style, 2.3, 2.3))
    room.reserve_floor(*LAMP_PATH_SIZE)
    _add_big_mirror(room)
    room.place_against_wall(ANY_WALL, storage.build_sideboard(rng, style, 1.2, 3))
    room.hang_on_wall(ANY_WALL, decor.build_clock(style), 1.85)
    _add_reading_chair(rng, room)


def furnish_hall(rng: Random, room: Floorplan) -> None:
    style, (width, depth, _) = room.blueprint.style, room.blueprint.size
    if room.blueprint.cladding == "none":
        add_door(room, "back", 0.87)
    console = room.place_against_wall("back", tables.build_console(rng, style, 1.6), fraction=0.3)
    if room.blueprint.big_mirror:
        room.hang_on_wall("back", decor.build_mirror(style, 1.3, 1.95), 0.25, 0.6)
    room.hang_above(console, decor.build_round_mirror(style, 0.42), 1.38)
    room.place_rug(
        Placement(width * 0.48, depth / 2),
        decor.build_rug(rng, style, width * 0.6, min(1.5, depth - 1.7)),
    )
    room.reserve_floor(*LAMP_PATH_SIZE)
    bench = room.place_against_wall("back front", seating.build_bench(style, 1.3), fraction=0.65)
    room.hang_above(bench, decor.build_pictures(rng, style, 1.5), 1.2)
    room.place_in_corner(storage.build_coat_stand(style))
    _add_sideboard(rng, room, ANY_WALL, 1.2, drawer_rows=3)
    _add_reading_chair(rng, room)


def _build_round_dining_set(rng: Random, room: Floorplan) -> list[Model]:
    style = room.blueprint.style
    table = tables.build_round_table(
        "dining table", style, 0.55, tables.TABLE_HEIGHT, pedestal=True
    )
    table.attach_model(decor.build_mug(style), (0.36, 0.1, tables.TABLE_HEIGHT))
    chair = seating.build_chair(style, rng.randrange(3))
    positions = enumerate(list_circle_points(0.66, 4, 45))
    return [table, *(chair.copy_to((x, y, 0), 135 + 90 * n) for n, (x, y) in positions)]


def _add_sideboard(
    rng: Random, room: Floorplan, walls: str, width: float, drawer_rows: int = 0
) -> None:
    style = room.blueprint.style
    placement = room.place_against_wall(
        walls, storage.build_sideboard(rng, style, width, drawer_rows), fraction=0.4
    )
    decoration = rng.choice(
        [decor.build_round_mirror(style, 0.36), decor.build_pictures(rng, style, width)]
    )
    room.hang_above(placement, decoration, 1.42)


def _add_reading_chair(rng: Random, room: Floorplan) -> None:
    chair = seating.build_armchair(rng, room.blueprint.style).copy_to(
        (0, 0, 0), rng.choice([-20, 20])
    )
    room.place_against_wall(
        "left front right corner", chair, fraction=0.15, clearance=0.3, gap=0.17
    )


def _add_big_mirror(room: Floorplan) -> None:
    if room.blueprint.big_mirror:
        room.place_against_wall(
            "back " + ANY_WALL, decor.build_leaning_mirror(room.blueprint.style), fraction=0.95
        )


def _require_placement(placement: Placement | None) -> Placement:
    assert placement, "the main piece of furniture does not fit in this blueprint"
    return placement


LAYOUTS: dict[str, Callable[[Random, Floorplan], None]] = {
    "living_room": furnish_living_room,
    "bedroom": furnish_bedroom,
    "kitchen": furnish_kitchen,
    "dining_room": furnish_dining_room,
    "office": furnish_office,
    "hall": furnish_hall,
}
