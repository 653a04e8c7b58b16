"""The benchmark's scenes. Their shots are pinned, so that references outlive the sampler."""

import json
from dataclasses import dataclass
from pathlib import Path

from blender_addon.recipe import Recipe
from lightdata.records import Shot
from lightdata.schema import from_plain


@dataclass(frozen=True)
class Case:
    name: str
    room: str
    mover: str
    hdri: str
    shaded: bool = False
    quick: bool = False
    tuned_on: bool = True

    @property
    def needs_assets(self) -> bool:
        return not all(entry.startswith("builtin:") for entry in (self.room, self.mover, self.hdri))

    @property
    def shot(self) -> Shot:
        path = Path(__file__).with_name("shots.json")
        return from_plain(Shot, json.loads(path.read_text())[self.name], str(path))

    def recipe(self, resolution: int) -> Recipe:
        fixtures, props = ((), (self.mover,)) if self.shot.kind == "prop" else ((self.mover,), ())
        return Recipe(0, (self.room,), fixtures, props, (self.hdri,), resolution=resolution)


_BREAKFAST = "rooms/breakfast_room/BreakfastRoom.gltf"
_GREY_WHITE, _GODOT = "rooms/grey_white_room.blend", "rooms/godot_living_room.blend"
_CHANDRA, _ART_DECO = "lamps/sf_floor_lamp_chandra.glb", "lamps/sf_art_deco_wall_light.glb"

CASES = (
    Case("opaque", "builtin:bedroom_2", "builtin:arc_lamp", "builtin:courtyard", True, quick=True),
    Case("translucent", "rooms/white_room.blend", "builtin:floor_lamp", "builtin:city", True),
    Case("bare", _BREAKFAST, "builtin:bulb_lamp", "builtin:forest"),
    Case("glass", _GREY_WHITE, "builtin:arc_lamp_6", "builtin:sunset"),
    Case("sun", "builtin:hall_2", "builtin:armchair", "builtin:sunrise"),
    Case("mirror", "builtin:hall_2", "builtin:floor_lamp_2", "builtin:courtyard", True, quick=True),
    Case("imported", _BREAKFAST, _CHANDRA, "hdri/kiara_1_dawn_1k.hdr", True),
    Case("sconce", "builtin:kitchen", "builtin:wall_sconce", "builtin:city", True),
    Case("pendant", "builtin:dining_room", "builtin:drum_pendant", "builtin:sunset", True),
    Case("carried", _GODOT, "lamps/sf_classic_table_lamp.glb", "builtin:forest", True),
    Case("desk", "builtin:office_2", "builtin:desk_lamp", "builtin:city", True, tuned_on=False),
    Case("wall", _GREY_WHITE, _ART_DECO, "builtin:courtyard", True, tuned_on=False),
)
