"""Tables and desks."""

from random import Random

from .. import finishes as f
from ..model import Model
from ..shapes import (
    create_box,
    create_cylinder,
    create_lathe,
    create_leg,
    create_rounded_slab,
    list_circle_points,
    list_rectangle_corners,
    smooth_profile,
)
from ..style import Style
from . import decor
from .common import build_frame, build_legs
from .storage import build_cabinet_front

TABLE_HEIGHT = 0.75


def build_table(name: str, style: Style, width: float, depth: float, height: float) -> Model:
    model = Model(name)
    leg_radius = 0.032 if height > 0.6 and depth > 0.6 else 0.022
    model.attach_model(build_legs(style, width - 0.1, depth - 0.07, height - 0.025, leg_radius))
    model.add_shape(
        style.wood, create_box(width - 0.17, depth - 0.13, 0.055), (0, 0, height - 0.08)
    )
    top = create_rounded_slab(width, depth, 0.032, 0.02 if style.classic else min(0.1, depth / 6))
    return model.add_shape(style.wood, top, (0, 0, height - 0.032))


def build_round_table(
    name: str, style: Style, radius: float, height: float, pedestal: bool
) -> Model:
    model = Model(name)
    if pedestal:
        foot = radius * 0.55
        stem = [(foot, 0.012), (0.04, 0.04), (0.025, height * 0.7), (foot / 2, height - 0.025)]
        model.add_shape(
            style.wood if style.classic else style.metal,
            create_lathe([(foot, 0), *smooth_profile(stem)]),
        )
    else:
        for x, y in list_circle_points(radius * 0.85, 3):
            model.add_shape(
                style.wood, create_leg((x, y), (x * 0.7, y * 0.7, height - 0.02), 0.012, 0.02)
            )
    top = style.stone if pedestal else style.wood
    return model.add_shape(top, create_cylinder(radius, 0.028, 48), (0, 0, height - 0.028))


def build_coffee_table(rng: Random, style: Style) -> Model:
    design = rng.randrange(4)
    if design == 0:
        model = build_round_table("coffee table", style, 0.46, 0.42, rng.random() < 0.5)
        return model.attach_model(decor.build_book_stack(rng, style), (-0.27, 0, 0.42), 80)
    width = rng.uniform(1.1, 1.3)
    if design == 1:
        model = Model("coffee table").add_shape(
            style.stone, create_box(width, 0.6, 0.03), (0, 0, 0.39)
        )
        for y in (-0.28, 0.26):
            model.attach_model(build_frame(style.metal, width - 0.04, 0.39, 0.02, 0.02), (0, y, 0))
    else:
        model = build_table("coffee table", style, width, 0.62, 0.42)
    model.attach_model(decor.build_book_stack(rng, style), (0.19 - width / 2, -0.12, 0.42), 8)
    return model.attach_model(decor.build_mug(style), (0.2 - width / 2, 0.16, 0.42))


def build_side_table(rng: Random, style: Style) -> Model:
    if rng.random() < 0.6:
        return build_round_table("side table", style, 0.28, 0.55, rng.random() < 0.5)
    return build_table("side table", style, 0.52, 0.52, 0.55)


def build_console(rng: Random, style: Style, width: float) -> Model:
    model = build_table("console", style, width, 0.44, 0.8)
    return model.attach_model(decor.build_ornament(rng, style), (width / 2 - 0.17, 0.02, 0.8))


def build_desk(rng: Random, style: Style, width: float) -> Model:
    """Drawers and a computer at one end; the other end is clear."""
    model = Model("desk").add_shape(
        style.wood, create_box(width, 0.74, 0.035), (0, 0, TABLE_HEIGHT - 0.035)
    )
    underside_height, drawers_x = TABLE_HEIGHT - 0.035, width / 2 - 0.23
    model.attach_model(
        build_frame(style.metal, 0.66, underside_height, 0.03, 0.03), (0.08 - width / 2, 0, 0), 90
    )
    model.add_shape(style.cabinet, create_box(0.42, 0.64, underside_height), (drawers_x, -0.01, 0))
    for z in (0.04, 0.26, 0.48):
        model.attach_model(
            build_cabinet_front(style, style.cabinet, 0.41, 0.22), (drawers_x, 0.31, z)
        )
    x = 0.42 - width / 2
    model.add_shape(
        f.STEEL, create_rounded_slab(0.22, 0.16, 0.008, 0.03, 0.002), (x, -0.2, TABLE_HEIGHT)
    )
    model.add_shape(f.STEEL, create_box(0.05, 0.015, 0.25), (x, -0.24, TABLE_HEIGHT))
    model.attach_model(decor.build_screen(0.56), (x, -0.235, TABLE_HEIGHT + 0.12))
    model.add_shape(
        f.WHITE, create_box(0.38, 0.12, 0.014), (x, 0.12, TABLE_HEIGHT), rng.uniform(-6, 6)
    )
    return model.attach_model(decor.build_mug(style), (x - 0.31, 0.1, TABLE_HEIGHT))


def build_glass_table(style: Style, width: float, depth: float) -> Model:
    """A low display table with books under a glass top."""
    model = Model("glass table").add_shape(f.GLASS, create_box(width, depth, 0.01, 0), (0, 0, 0.45))
    for x, y in list_rectangle_corners(width - 0.06, depth - 0.06):
        model.add_shape(style.metal, create_cylinder(0.012, 0.449, 12), (x, y, 0))
    return model.add_shape(style.wood, create_box(width - 0.05, depth - 0.05, 0.02), (0, 0, 0.14))
