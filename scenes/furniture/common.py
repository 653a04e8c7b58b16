"""Legs, frames and panels shared by many pieces."""

from ..finishes import Finish
from ..model import Model
from ..shapes import create_box, create_lathe, create_leg, list_rectangle_corners, smooth_profile
from ..style import Style


def build_legs(
    style: Style, width: float, depth: float, height: float, radius: float = 0.022
) -> Model:
    """Four legs within a rectangle: turned in a classic room, otherwise tapered and splayed."""
    model = Model("legs")
    for x, y in list_rectangle_corners(width - 2 * radius, depth - 2 * radius):
        if style.classic:
            steps = [(0.6, 0), (0.7, 0.1), (1.4, 0.66), (0.5, 0.74), (1.3, 0.82), (1.1, 1)]
            outline = smooth_profile([(r * radius, z * height) for r, z in steps])
            model.add_shape(style.wood, create_lathe(outline, 10), (x, y, 0))
        else:
            top = (x * (1 - 0.07 / width), y * (1 - 0.07 / depth), height)
            model.add_shape(style.wood, create_leg((x, y), top, radius * 0.6, radius))
    return model


def build_frame(
    finish: Finish, width: float, height: float, bar_width: float, depth: float
) -> Model:
    """An upright rectangular frame with its back on y=0 and its foot on z=0."""
    model = Model("frame")
    for side in (-1, 1):
        model.add_shape(
            finish,
            create_box(bar_width, depth, height),
            (side * (width - bar_width) / 2, depth / 2, 0),
        )
    for z in (0, height - bar_width):
        model.add_shape(
            finish, create_box(width - 2 * bar_width, depth, bar_width), (0, depth / 2, z)
        )
    return model


def build_panel(finish: Finish, width: float, height: float, depth: float = 0.012) -> Model:
    """An upright board with its back on y=0 and its foot on z=0."""
    return Model("panel").add_shape(finish, create_box(width, depth, height), (0, depth / 2, 0))


def list_interval_centers(count: int, length: float) -> list[float]:
    """Return the centers of `count` equal intervals of a length centered on zero."""
    return [length * ((n + 0.5) / count - 0.5) for n in range(count)]
