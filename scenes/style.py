"""The materials of one room."""

from dataclasses import dataclass

from . import finishes as f
from .finishes import Finish

WHITE_MARBLE = f.create_marble("e2e0db", "9c9a97")
PLASTER = f.create_matte("e7e6e3")


@dataclass(frozen=True)
class Style:
    floor: Finish
    wall: Finish
    feature: Finish  # The wall behind the main piece of furniture.
    wood: Finish
    upholstery: Finish
    colors: tuple[str, str, str]  # Hex codes for soft furnishings and art: two accents, one pale.
    metal: Finish = f.BLACK
    cabinet: Finish = f.WHITE
    stone: Finish = WHITE_MARBLE
    trim: Finish = f.WHITE
    ceiling: Finish = PLASTER
    classic: bool = False  # Moldings, glazing bars and turned legs.
