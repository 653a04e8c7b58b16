"""An empty room: the shell with its windows, doors, trim and ceiling."""

from itertools import product
from random import Random

from .. import finishes as f
from ..furniture.common import list_interval_centers
from ..model import Model
from ..shapes import create_box
from . import joinery
from .blueprint import Blueprint, Placement, Wall
from .floorplan import Floorplan, Prism
from .shell import build_room_shell

DOOR_POSITIONS = {"right": 0.85, "front": 0.15, "left": 0.15, "corner": 0.5}


def build_empty_room(rng: Random, blueprint: Blueprint) -> Floorplan:
    room = Floorplan(blueprint)
    room.pieces.append(build_room_shell(blueprint))
    cloth = f.create_fabric(rng.choice([*blueprint.style.colors[1:], blueprint.style.colors[2]]))
    for index, wall in enumerate(room.walls.values()):
        _add_trim(room, wall, index)
        _add_windows(rng, room, wall, cloth)
    add_door(room, blueprint.door, DOOR_POSITIONS[blueprint.door])
    _add_ceiling(room)
    return room


def add_door(room: Floorplan, wall: str, fraction: float) -> None:
    room.place_against_wall(
        wall, joinery.build_door(room.blueprint.style), fraction=fraction, clearance=0.9, gap=0
    )


def _add_trim(room: Floorplan, wall: Wall, index: int) -> None:
    blueprint, style = room.blueprint, room.blueprint.style
    height = blueprint.size[2]
    trim = Model("trim").attach_model(joinery.build_skirting(style, wall.length))
    if style.classic:
        # Neighboring cornices cross in the corner; a step keeps their faces from coinciding.
        trim.attach_model(joinery.build_cornice(style, wall.length), (0, 0, height + 0.001 * index))
    if wall.name == "back" and blueprint.cladding != "none":
        build_cladding = (
            joinery.build_slats if blueprint.cladding == "slats" else joinery.build_panels
        )
        trim.attach_model(build_cladding(style, wall.length, height))
    room.add_piece(wall.start.offset_by(wall.length / 2, 0), trim)


def _add_windows(rng: Random, room: Floorplan, wall: Wall, cloth: f.Finish) -> None:
    blueprint = room.blueprint
    for opening in wall.windows:
        placement, half = wall.start.offset_by(opening.center, 0), opening.width / 2
        room.add_piece(placement, joinery.build_window(blueprint.style, opening))
        room.solids.append(
            Prism.from_bounds(
                placement, (-half - 0.1, 0, opening.sill - 0.08), (half + 0.1, 0.05, opening.head)
            )
        )
        room.walkways.append(
            Prism.from_bounds(placement, (-half, 0, opening.sill + 0.3), (half, 0.5, opening.head))
        )
        if blueprint.curtains and blueprint.windows[wall.name] != "tall":
            room.add_piece(placement, joinery.build_curtains(rng, blueprint.style, cloth, opening))
            for x in (-half - 0.3, half - 0.15):
                room.solids.append(
                    Prism.from_bounds(placement, (x, 0, 0), (x + 0.45, 0.15, blueprint.size[2]))
                )
        if opening.sill >= 0.7:
            room.place_group(placement, joinery.build_radiator(min(1.4, opening.width - 0.4)))


def _add_ceiling(room: Floorplan) -> None:
    blueprint = room.blueprint
    width, depth, height = blueprint.size
    if blueprint.ceiling == "beams":
        beam = Model("beam").add_shape(blueprint.style.wood, create_box(0.13, depth, 0.15, 0.008))
        for x in list_interval_centers(round(width / 1.3), width):
            room.add_piece(Placement(width / 2 + x, depth / 2, 0, height - 0.15), beam)
    if blueprint.ceiling == "downlights":
        for x, y in product((0.2 * width, 0.8 * width), (0.2 * depth, 0.8 * depth)):
            room.place_group(Placement(x, y, 0, height), joinery.build_downlight(blueprint.style))
