"""Movable objects that emit no light. Each stands on z=0, centered on the origin."""

from collections.abc import Callable
from random import Random

from . import finishes as f
from .furniture import decor, plants, seating
from .furniture.common import build_frame
from .model import Model
from .shapes import (
    create_box,
    create_cushion,
    create_cylinder,
    create_lathe,
    create_sphere,
    create_torus,
    create_tube,
    list_rectangle_corners,
    smooth_polyline,
    smooth_profile,
)
from .style import Style


def build_crate(rng: Random, style: Style) -> Model:
    """A bulky slatted box."""
    size, height = rng.uniform(0.62, 0.72), rng.uniform(0.62, 0.75)
    model = Model("crate").add_shape(style.wood, create_box(size, size, 0.02), (0, 0, height))
    side = build_frame(style.wood, size - 0.04, height, 0.07, 0.018)
    for index in range(5):
        side.add_shape(
            style.wood,
            create_box(size - 0.06, 0.014, height / 5 - 0.006),
            (0, -0.007, index * height / 5),
        )
    for yaw in range(0, 360, 90):
        model.attach_model(side.copy_to((0, size / 2 - 0.02, 0)), yaw=yaw)
    return model


def build_suitcase(rng: Random, style: Style) -> Model:
    shell, height = f.create_paint(style.colors[0], 0.3), rng.uniform(0.55, 0.68)
    model = Model("suitcase").add_shape(shell, create_cushion(0.44, 0.26, height), (0, 0, 0.045))
    for x, y in list_rectangle_corners(0.32, 0.15):
        model.add_shape(f.BLACK, create_sphere(0.026, 10), (x, y, 0.026))
    for x in (-0.12, -0.04, 0.04, 0.12):
        model.add_shape(shell, create_box(0.025, 0.275, height - 0.14), (x, 0, 0.115))
    grip = [
        (-0.08, 0, 0),
        (-0.08, 0, 0.3),
        (-0.08, 0, 0.31),
        (0.08, 0, 0.31),
        (0.08, 0, 0.3),
        (0.08, 0, 0),
    ]
    return model.add_shape(
        f.STEEL, create_tube(smooth_polyline(grip, 1), 0.008), (0, -0.07, height)
    )


def build_basket(rng: Random, style: Style) -> Model:
    height, straw = rng.uniform(0.35, 0.45), f.create_fabric(style.colors[2])
    outline = [(0.17, 0), (0.22, height), (0.21, height), (0.16, 0.02)]
    model = Model("basket").add_shape(straw, create_lathe(outline))
    for index in range(1, 15):
        model.add_shape(
            style.wood,
            create_torus(0.17 + 0.05 * index / 14, 0.009, 24),
            (0, 0, height * index / 14),
        )
    return model


def build_teapot(rng: Random, style: Style) -> Model:
    finish = rng.choice([f.create_glaze(style.colors[1]), style.metal])
    body = smooth_profile([(0.055, 0), (0.11, 0.04), (0.1, 0.13), (0.04, 0.155), (0.005, 0.165)])
    model = (
        Model("teapot")
        .add_shape(finish, create_lathe(body))
        .add_shape(finish, create_sphere(0.014), (0, 0, 0.174))
    )
    spout = smooth_polyline([(0.08, 0, 0.05), (0.14, 0, 0.06), (0.14, 0, 0.12), (0.175, 0, 0.145)])
    handle = smooth_polyline(
        [(-0.08, 0, 0.12), (-0.17, 0, 0.15), (-0.16, 0, 0.05), (-0.085, 0, 0.045)]
    )
    return model.add_shape(finish, create_tube(spout, 0.02, 0.008)).add_shape(
        finish, create_tube(handle, 0.008)
    )


def build_chrome_ball(rng: Random, style: Style) -> Model:
    radius = rng.uniform(0.1, 0.13)
    model = Model("chrome ball").add_shape(style.wood, create_cylinder(radius * 0.65, 0.035))
    return model.add_shape(
        f.create_metal("dcdee0", 0.03), create_sphere(radius, 36), (0, 0, radius + 0.025)
    )


def build_bottle(rng: Random, style: Style) -> Model:
    height = rng.uniform(0.3, 0.38)
    outline = smooth_profile(
        [(0.06, 0), (0.085, 0.03), (0.085, height * 0.6), (0.018, height * 0.72), (0.018, height)]
    )
    model = Model("bottle").add_shape(
        f.Finish("glass", f.parse_albedo("a9d6b4"), 0.0), create_lathe(outline)
    )
    return model.add_shape(style.wood, create_cylinder(0.015, 0.035, 12), (0, 0, height - 0.012))


PROP_BUILDERS: dict[str, Callable[[Random, Style], Model]] = {
    "crate": build_crate,
    "armchair": seating.build_armchair,
    "chair": lambda rng, style: seating.build_chair(style, rng.randrange(3)),
    "stool": lambda rng, style: seating.build_stool(style, rng.uniform(0.45, 0.7)),
    "pouf": lambda _, style: seating.build_pouf(style.upholstery),
    "suitcase": build_suitcase,
    "basket": build_basket,
    "floor_plant": lambda rng, style: plants.build_fig(rng, f.create_glaze(style.colors[2])),
    "table_plant": lambda rng, style: plants.build_succulent(rng, f.create_glaze(style.colors[0])),
    "vase": lambda rng, style: decor.build_vase(rng, style, rng.uniform(0.28, 0.38)),
    "books": decor.build_book_stack,
    "fruit_bowl": lambda _, style: decor.build_fruit_bowl(style),
    "teapot": build_teapot,
    "chrome_ball": build_chrome_ball,
    "bottle": build_bottle,
}
