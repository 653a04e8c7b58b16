"""Sofas, chairs, stools and beds."""

from math import cos, radians, sin
from random import Random

import numpy as np

from .. import finishes as f
from ..finishes import Finish
from ..model import Model
from ..shapes import (
    create_box,
    create_cushion,
    create_cylinder,
    create_lathe,
    create_leg,
    create_pillow,
    create_rounded_slab,
    create_sheet,
    create_sphere,
    create_torus,
    create_tube,
    list_circle_points,
    list_rectangle_corners,
    smooth_polyline,
    smooth_profile,
)
from ..style import Style
from .common import build_legs, build_panel, list_interval_centers


def build_sofa(rng: Random, style: Style, width: float, cover: Finish | None = None) -> Model:
    cover = cover or style.upholstery
    arm, arm_top = rng.uniform(0.12, 0.2), rng.uniform(0.54, 0.62)
    inner, lift = width - 2 * arm, rng.uniform(0.09, 0.15)
    model = Model("sofa" if width > 1.2 else "armchair")
    model.attach_model(build_legs(style, width - 0.08, 0.76, lift + 0.01, 0.028))
    model.add_shape(cover, create_cushion(width - 0.03, 0.84, 0.3 - lift, 0.025), (0, 0, lift))
    model.add_shape(cover, create_cushion(width - 0.05, 0.16, 0.55), (0, -0.36, 0.22))
    for side in (-1, 1):
        x = side * (width - arm) / 2
        model.add_shape(
            cover, create_cushion(arm, 0.86, arm_top - lift - 0.005), (x, 0.005, lift + 0.005)
        )
        if style.classic:
            roll = create_lathe(
                [(arm * 0.45, 0), (arm * 0.62, 0.025), (arm * 0.62, 0.83), (arm * 0.45, 0.86)], 16
            )
            model.add_shape(cover, roll, (x + side * 0.015, -0.41, arm_top - 0.04), tilt=-90)
    seat_count = max(1, round(inner / 0.72))
    for x in list_interval_centers(seat_count, inner):
        model.add_shape(
            cover, create_cushion(inner / seat_count, 0.7, 0.16, 0.055), (x, 0.1, 0.295)
        )
        model.add_shape(
            cover, create_cushion(inner / seat_count, 0.19, 0.45, 0.08), (x, -0.17, 0.44), tilt=12
        )
    pillow_positions = (
        [(-inner / 2 + 0.24, -18), (inner / 2 - 0.24, 18)] if seat_count > 1 else [(0.0, 0)]
    )
    if inner > 1.7:
        pillow_positions.append((-inner / 2 + 0.58, 4))
    for index, (x, yaw) in enumerate(pillow_positions):
        size = rng.uniform(0.38, 0.45) if seat_count > 1 else 0.34
        cloth = create_pillow_finish(style, index if seat_count > 1 else 2)
        model.add_shape(cloth, create_pillow(size, size, 0.16), (x, 0.07, 0.43), yaw, 22)
    return model


def create_pillow_finish(style: Style, index: int) -> Finish:
    first, second, pale = style.colors
    return (
        f.create_fabric(first),
        f.create_fabric(second),
        f.create_printed_pattern("bands", pale, first, 0.06),
    )[index % 3]


def build_armchair(rng: Random, style: Style) -> Model:
    cover = rng.choice(
        [f.create_fabric(style.colors[0]), f.create_fabric(style.colors[1]), style.upholstery]
    )
    if style.classic or rng.random() < 0.35:
        return build_sofa(rng, style, 0.88, cover)
    model = Model("armchair")
    for x in (-0.32, 0.32):
        model.add_shape(style.wood, create_leg((x, 0.33), (x, 0.27, 0.55), 0.014, 0.022))
        model.add_shape(style.wood, create_leg((x, -0.4), (x, -0.27, 0.55), 0.014, 0.022))
        model.add_shape(style.wood, create_rounded_slab(0.06, 0.68, 0.025, 0.025), (x, 0, 0.545))
    model.add_shape(style.wood, create_box(0.64, 0.62, 0.04), (0, 0, 0.25))
    model.add_shape(style.wood, create_box(0.6, 0.025, 0.5), (0, -0.27, 0.28), tilt=15)
    model.add_shape(cover, create_cushion(0.58, 0.6, 0.14, 0.055), (0, 0.04, 0.285))
    return model.add_shape(cover, create_cushion(0.57, 0.14, 0.48, 0.06), (0, -0.22, 0.39), tilt=15)


def build_chair(style: Style, design: int) -> Model:
    """A dining chair: spindle-backed, upholstered, or with a bent rail."""
    model = Model("chair").attach_model(build_legs(style, 0.42, 0.42, 0.43, 0.019))
    model.add_shape(style.wood, create_rounded_slab(0.44, 0.44, 0.03, 0.06), (0, 0, 0.42))
    if design % 3 == 1:
        model.add_shape(style.upholstery, create_cushion(0.45, 0.44, 0.07, 0.03), (0, 0.005, 0.44))
        return model.add_shape(
            style.upholstery, create_cushion(0.43, 0.06, 0.46), (0, -0.19, 0.44), tilt=8
        )
    top, count = (0.86, 6) if design % 3 == 0 else (0.76, 2)
    for x in np.linspace(-0.17, 0.17, count):
        spindle = [(x * 0.92, -0.18, 0.44), (x, -0.26 + x * x * 1.3, top)]
        model.add_shape(style.wood, create_tube(spindle, 0.008 if count > 2 else 0.014))
    rail = [(x, -0.26 + x * x * 1.3, 0) for x in np.linspace(-0.22, 0.22, 9)]
    model.add_shape(
        style.wood, create_tube(rail, 0.013).scale_by(1, 1, 2.4 if count > 2 else 4), (0, 0, top)
    )
    if count == 2:
        model.add_shape(
            f.create_fabric(style.colors[0]), create_cushion(0.38, 0.36, 0.035), (0, 0.02, 0.448)
        )
    return model


def build_desk_chair(style: Style) -> Model:
    model = Model("desk chair").add_shape(f.CHROME, create_cylinder(0.024, 0.36, 12), (0, 0, 0.08))
    for x, y in list_circle_points(0.28, 5):
        model.add_shape(f.CHROME, create_tube([(0, 0, 0.12), (x, y, 0.06)], 0.018, 0.012))
        model.add_shape(f.BLACK, create_sphere(0.028, 10), (x, y, 0.028))
    model.add_shape(style.upholstery, create_cushion(0.48, 0.47, 0.08), (0, 0, 0.43))
    model.add_shape(style.upholstery, create_cushion(0.45, 0.07, 0.5), (0, -0.22, 0.48), tilt=9)
    for x in (-0.26, 0.26):
        arm = [(x * 0.8, 0.12, 0.45), (x, 0.16, 0.67), (x, -0.1, 0.67), (x * 0.8, -0.25, 0.66)]
        model.add_shape(f.CHROME, create_tube(smooth_polyline(arm), 0.011))
    return model


def build_stool(style: Style, height: float) -> Model:
    model = Model("stool").add_shape(style.wood, create_cylinder(0.17, 0.04), (0, 0, height - 0.04))
    for x, y in list_circle_points(0.2, 4, 45):
        model.add_shape(
            style.metal, create_leg((x, y), (x * 0.6, y * 0.6, height - 0.035), 0.011, 0.011)
        )
    return model.add_shape(style.metal, create_torus(0.172, 0.007), (0, 0, height * 0.33))


def build_pouf(cover: Finish) -> Model:
    outline = smooth_profile([(0.18, 0), (0.28, 0.06), (0.28, 0.32), (0.16, 0.38), (0.01, 0.365)])
    return Model("pouf").add_shape(cover, create_lathe(outline, 48, 0.025))


def build_bench(style: Style, width: float) -> Model:
    model = Model("bench").attach_model(build_legs(style, width - 0.06, 0.36, 0.36))
    model.add_shape(style.wood, create_box(width, 0.4, 0.04), (0, 0, 0.35))
    for x in list_interval_centers(2, width - 0.02):
        model.add_shape(
            style.upholstery, create_cushion(width / 2 - 0.01, 0.39, 0.08), (x, 0, 0.388)
        )
    return model


def build_bed(rng: Random, style: Style, width: float) -> Model:
    linen = f.create_matte(style.colors[2])
    padded = rng.random() < 0.6
    model = Model("bed")
    for x, y in list_rectangle_corners(width - 0.1, 1.9):
        model.add_shape(style.wood, create_cylinder(0.03, 0.15, 12), (x, y + 1.08, 0))
    base = style.upholstery if padded else style.wood
    model.add_shape(base, create_cushion(width + 0.08, 2.06, 0.2, 0.025), (0, 1.08, 0.14))
    if padded:
        channels = rng.choice([2, 6, 9])
        for x in list_interval_centers(channels, width + 0.2):
            model.add_shape(
                base, create_cushion((width + 0.2) / channels, 0.1, 1.05), (x, 0.05, 0.14)
            )
    else:
        for z in (0.3, 0.56, 0.82):
            model.attach_model(build_panel(style.wood, width + 0.06, 0.24, 0.03), (0, 0.03, z))
        for x in list_interval_centers(2, 2 * width + 0.12):
            model.add_shape(style.wood, create_box(0.06, 0.07, 1.12), (x, 0.04, 0))
    model.add_shape(linen, create_cushion(width, 1.98, 0.22, 0.06), (0, 1.08, 0.33))
    model.attach_model(
        _build_bedding(rng, linen, width + 0.11, (0.72, 2.13), 0.585, 0.3, covers_foot=True)
    )
    model.attach_model(_build_bedding(rng, linen, width + 0.15, (0.68, 0.98), 0.61, 0.27))
    model.attach_model(
        _build_bedding(
            rng, f.create_fabric(style.colors[0]), width + 0.16, (1.4, 1.98), 0.607, 0.38
        )
    )
    for index, x in enumerate(list_interval_centers(2 if width > 1.2 else 1, width)):
        model.add_shape(linen, create_pillow(0.68, 0.46, 0.2), (x, 0.35, 0.54), 0, 30)
        cloth = create_pillow_finish(style, index + 1)
        model.add_shape(
            cloth, create_pillow(0.42, 0.38, 0.15), (x * 0.8, 0.62, 0.55), rng.uniform(-5, 5), 30
        )
    return model


def _build_bedding(
    rng: Random,
    cloth: Finish,
    width: float,
    span: tuple[float, float],
    top: float,
    drop: float,
    covers_foot: bool = False,
) -> Model:
    """Bedding that lies across a mattress in soft folds and hangs down its sides."""
    half, bend = width / 2, 0.08
    side = [(half, -depth) for depth in np.linspace(drop, bend + 0.04, 3)]
    side += [(half - bend + bend * cos(a), bend * (sin(a) - 1)) for a in map(radians, (0, 30, 60))]
    flat = [(x, 0.0) for x in np.linspace(half - bend, bend - half, 20)]
    x, z = np.array([*side, *flat, *[(-x, z) for x, z in reversed(side)]]).T
    start, end = span
    rows = [(start, 0.04), (start + 0.006, 0.012)]
    rows += [(y, 0) for y in np.linspace(start + 0.03, end - 0.06, round((end - start) * 22))]
    rows += (
        [(end - 0.02, 0.012), (end, 0.06), (end + 0.005, drop)]
        if covers_foot
        else [(end - 0.05, 0.03)]
    )
    phase = rng.uniform(0, 6)
    grid = []
    for y, sag in reversed(rows):
        ripple = np.sin(9 * y + 5 * x + phase + 2 * np.sin(4 * x - 3 * y)) * 0.006
        fold = (1 + np.sin(24 * y + phase + 2 * np.sin(7 * y))) * -z * 0.035
        height = top + np.minimum(z, -sag) + ripple
        grid.append(np.stack([x + np.sign(x) * fold, np.full_like(x, y), height], axis=-1))
    return Model("cover").add_shape(cloth, create_sheet(grid))
