"""Builds the models of a catalog name, without Blender."""

from collections.abc import Callable
from random import Random

from .catalog import FAMILIES, Item, find_item
from .fixtures import ceiling, floor, table, wall
from .fixtures.style import FixtureStyle, choose_fixture_style
from .model import Model
from .props import PROP_BUILDERS
from .rooms.interiors import BLUEPRINTS
from .rooms.layouts import build_room
from .style import Style

FIXTURE_BUILDERS: dict[str, Callable[[Random, FixtureStyle, int], Model]] = {
    builder.__name__.removeprefix("build_"): builder
    for builder in (
        floor.build_floor_lamp,
        floor.build_tripod_lamp,
        floor.build_arc_lamp,
        floor.build_torchiere,
        floor.build_paper_lamp,
        table.build_table_lamp,
        table.build_desk_lamp,
        table.build_globe_lamp,
        table.build_lantern,
        table.build_bulb_lamp,
        wall.build_wall_sconce,
        wall.build_wall_spot,
        ceiling.build_pendant,
        ceiling.build_glass_pendant,
        ceiling.build_drum_pendant,
        ceiling.build_chandelier,
        ceiling.build_ceiling_light,
    )
}


def design_models(kind: str, name: str) -> list[Model]:
    """Return one model for each object of a room, or one for a fixture or prop."""
    item = find_item(kind, name)
    rng = Random(name)
    if kind == "room":
        return build_room(rng, item.family, BLUEPRINTS[item.family][item.variant])
    if kind == "fixture":
        model = FIXTURE_BUILDERS[item.family](
            rng, choose_fixture_style(rng, item.held_out), item.variant
        )
    else:
        model = PROP_BUILDERS[item.family](rng, _choose_prop_style(rng, item))
    model.name = name
    return [model]


def _choose_prop_style(rng: Random, prop: Item) -> Style:
    """Choose the materials of a room in the same split as `prop`."""
    styles = [
        blueprint.style
        for room_type, blueprints in BLUEPRINTS.items()
        for variant, blueprint in enumerate(blueprints)
        if (variant >= FAMILIES[room_type].training_count) == prop.held_out
    ]
    return rng.choice(styles)
