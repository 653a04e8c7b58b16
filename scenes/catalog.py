"""The names of the built-in content. Imports neither bpy nor NumPy."""

from functools import cache
from typing import Literal, NamedTuple

from lightdata.errors import LumifarmError
from lightdata.records import Mount

Kind = Literal["room", "fixture", "prop"]

HELD_OUT_PREFIX = "test_"


class Family(NamedTuple):
    kind: Kind
    mount: Mount | None
    training_count: int
    held_out_count: int


class Item(NamedTuple):
    name: str
    family: str
    variant: int  # From 0; held-out variants follow the training ones.
    held_out: bool


FAMILIES = {
    "living_room": Family("room", None, 6, 1),
    "bedroom": Family("room", None, 5, 1),
    "kitchen": Family("room", None, 4, 0),
    "dining_room": Family("room", None, 4, 0),
    "office": Family("room", None, 3, 0),
    "hall": Family("room", None, 3, 0),
    "floor_lamp": Family("fixture", "floor", 9, 1),
    "tripod_lamp": Family("fixture", "floor", 6, 1),
    "arc_lamp": Family("fixture", "floor", 6, 1),
    "torchiere": Family("fixture", "floor", 5, 1),
    "paper_lamp": Family("fixture", "floor", 3, 0),
    "table_lamp": Family("fixture", "table", 12, 2),
    "desk_lamp": Family("fixture", "table", 7, 1),
    "globe_lamp": Family("fixture", "table", 6, 1),
    "lantern": Family("fixture", "table", 5, 1),
    "bulb_lamp": Family("fixture", "table", 4, 0),
    "wall_sconce": Family("fixture", "wall", 9, 1),
    "wall_spot": Family("fixture", "wall", 5, 1),
    "pendant": Family("fixture", "ceiling", 8, 1),
    "glass_pendant": Family("fixture", "ceiling", 4, 1),
    "drum_pendant": Family("fixture", "ceiling", 4, 0),
    "chandelier": Family("fixture", "ceiling", 4, 0),
    "ceiling_light": Family("fixture", "ceiling", 3, 0),
    "crate": Family("prop", "floor", 1, 0),
    "armchair": Family("prop", "floor", 2, 1),
    "chair": Family("prop", "floor", 2, 0),
    "stool": Family("prop", "floor", 1, 0),
    "pouf": Family("prop", "floor", 1, 1),
    "suitcase": Family("prop", "floor", 1, 0),
    "basket": Family("prop", "floor", 1, 0),
    "floor_plant": Family("prop", "floor", 1, 0),
    "table_plant": Family("prop", "table", 1, 0),
    "vase": Family("prop", "table", 2, 1),
    "books": Family("prop", "table", 1, 0),
    "fruit_bowl": Family("prop", "table", 1, 0),
    "teapot": Family("prop", "table", 1, 1),
    "chrome_ball": Family("prop", "table", 1, 0),
    "bottle": Family("prop", "table", 1, 0),
}


def list_names(kind: str) -> tuple[str, ...]:
    """List the built-ins of a kind ("room", "fixture" or "prop"), including held-out ones."""
    return tuple(name for name, item in _get_items().items() if FAMILIES[item.family].kind == kind)


def get_mount(name: str) -> Mount:
    """Return the kind of support that a built-in fixture or prop is mounted on."""
    item = _get_items().get(name)
    mount = FAMILIES[item.family].mount if item else None
    if mount is None:
        raise LumifarmError(f"there is no built-in fixture or prop named {name!r}")
    return mount


def find_item(kind: str, name: str) -> Item:
    if name not in list_names(kind):
        raise LumifarmError(f"there is no built-in {kind} named {name!r}")
    return _get_items()[name]


@cache
def _get_items() -> dict[str, Item]:
    items = []
    for name, family in FAMILIES.items():
        items += [
            Item(_format_variant_name(name, n), name, n, False)
            for n in range(family.training_count)
        ]
        items += [
            Item(
                HELD_OUT_PREFIX + _format_variant_name(name, n),
                name,
                family.training_count + n,
                True,
            )
            for n in range(family.held_out_count)
        ]
    return {item.name: item for item in items}


def _format_variant_name(family: str, index: int) -> str:
    return f"{family}_{index + 1}" if index else family
