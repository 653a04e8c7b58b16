"""Kitchen units. Those that stand against a wall have their backs on y=0."""

from random import Random

from .. import finishes as f
from ..finishes import Finish
from ..model import Model
from ..shapes import (
    create_box,
    create_cylinder,
    create_lathe,
    create_tube,
    list_rectangle_corners,
    smooth_polyline,
)
from ..style import Style
from . import decor
from .common import build_frame, build_panel, list_interval_centers
from .storage import build_cabinet_front, build_doors, build_wall_shelves

BAY_WIDTH = 0.6
WORKTOP_HEIGHT = 0.9
DARK_GLASS = f.create_glaze("101113")


def build_counter(rng: Random, style: Style, bay_count: int, splashback: Finish) -> Model:
    """A run with a cooker, a sink and wall cupboards."""
    width = bay_count * BAY_WIDTH
    centers = list_interval_centers(bay_count, width)
    cooker, sink = centers[1], centers[-2]
    model = _build_carcass("counter", style, width, 0.62)
    model.attach_model(build_panel(splashback, width, 0.6, 0.008), (0, 0, WORKTOP_HEIGHT))
    for index, x in enumerate(centers):
        if x == cooker:
            model.attach_model(_build_oven(), (x, 0.58, 0.11))
        elif index % 2 == 0 and x != sink:
            for z in (0.11, 0.36, 0.61):
                model.attach_model(
                    build_cabinet_front(style, style.cabinet, BAY_WIDTH, 0.25), (x, 0.58, z)
                )
        else:
            model.attach_model(
                build_doors(style, style.cabinet, BAY_WIDTH, 0.75, 2, 0.62), (x, 0.58, 0.11)
            )
    model.attach_model(_build_hob(), (cooker, 0.33, WORKTOP_HEIGHT)).attach_model(
        _build_sink(), (sink, 0.33, WORKTOP_HEIGHT)
    )
    model.add_shape(f.STEEL, create_box(0.6, 0.48, 0.07), (cooker, 0.24, 1.62))
    model.add_shape(f.STEEL, create_box(0.26, 0.26, 0.56), (cooker, 0.13, 1.69))
    cupboards = width - 2 * BAY_WIDTH - 0.1
    x = (width - cupboards) / 2
    model.add_shape(style.cabinet, create_box(cupboards, 0.32, 0.75), (x, 0.16, 1.5))
    row = build_doors(style, style.cabinet, cupboards, 0.75, 2 * round(cupboards / 0.9), 0.12)
    model.attach_model(row, (x, 0.32, 1.5))
    model.attach_model(build_wall_shelves(rng, style, 0.52), (centers[0], 0, 1.5))
    model.add_shape(
        style.wood,
        create_box(0.24, 0.018, 0.36),
        (centers[0] - 0.08, 0.085, WORKTOP_HEIGHT),
        tilt=10,
    )
    for index, height in enumerate((0.2, 0.15, 0.11)):
        location = (centers[-1] + 0.2 - 0.13 * index, 0.12, WORKTOP_HEIGHT)
        model.add_shape(
            f.create_glaze(style.colors[2]), create_cylinder(0.055, height, 16), location
        )
        model.add_shape(
            style.wood, create_cylinder(0.057, 0.016, 16).translate_by(0, 0, height), location
        )
    return model


def build_island(style: Style, bay_count: int) -> Model:
    """Its worktop overhangs on the +Y side, for stools."""
    width = bay_count * BAY_WIDTH
    model = _build_carcass("island", style, width, 0.88)
    model.attach_model(
        build_doors(style, style.cabinet, width, 0.75, bay_count + 1, 0.62), (0, 0.02, 0.11), 180
    )
    return model.attach_model(
        decor.build_fruit_bowl(style), (width / 2 - 0.24, 0.42, WORKTOP_HEIGHT)
    )


def build_fridge() -> Model:
    model = Model("fridge").add_shape(
        f.create_paint("55575a"), create_box(0.7, 0.6, 1.86), (0, 0.3, 0)
    )
    for z, height, grip in ((0.05, 0.62, 0.3), (0.68, 1.18, 0.78)):
        model.add_shape(f.STEEL, create_box(0.7, 0.05, height, 0.012), (0, 0.625, z))
        bar = smooth_polyline([(0, 0, 0), (0, 0.05, 0.01), (0, 0.05, 0.31), (0, 0, 0.32)], 1)
        model.add_shape(f.CHROME, create_tube(bar, 0.009), (0.28, 0.645, grip))
    return model


def _build_carcass(name: str, style: Style, width: float, top_depth: float) -> Model:
    model = Model(name).add_shape(style.cabinet, create_box(width - 0.02, 0.48, 0.1), (0, 0.28, 0))
    model.add_shape(style.cabinet, create_box(width, 0.56, 0.765), (0, 0.3, 0.1))
    return model.add_shape(
        style.stone, create_box(width + 0.02, top_depth, 0.035), (0, top_depth / 2, 0.865)
    )


def _build_oven() -> Model:
    model = build_panel(f.STEEL, BAY_WIDTH - 0.006, 0.745, 0.018)
    model.attach_model(build_panel(DARK_GLASS, 0.5, 0.4, 0.006), (0, 0.018, 0.12))
    bar = smooth_polyline([(-0.24, 0, 0), (-0.23, 0.05, 0), (0.23, 0.05, 0), (0.24, 0, 0)], 1)
    model.add_shape(f.CHROME, create_tube(bar, 0.008), (0, 0.016, 0.57))
    for x in list_interval_centers(4, 0.48):
        model.add_shape(f.BLACK, create_cylinder(0.018, 0.02, 12), (x, 0.018, 0.68), tilt=-90)
    return model


def _build_hob() -> Model:
    model = Model("hob").add_shape(DARK_GLASS, create_box(0.56, 0.48, 0.008))
    for x, y in list_rectangle_corners(0.27, 0.22):
        model.add_shape(f.BLACK, create_cylinder(0.07, 0.012, 16), (x, y, 0.008))
    pan = [(0.095, 0), (0.1, 0.12), (0.104, 0.125), (0.015, 0.145), (0.018, 0.17)]
    return model.add_shape(f.STEEL, create_lathe(pan), (0.135, -0.11, 0.02))


def _build_sink() -> Model:
    model = Model("sink").add_shape(
        f.create_metal("5f6163", 0.4), create_box(0.46, 0.34, 0.002, 0), (0, 0.03, 0)
    )
    model.attach_model(build_frame(f.STEEL, 0.5, 0.38, 0.025, 0.008), (0, 0.22, 0), tilt=90)
    spout = [(0, -0.21, 0), (0, -0.21, 0.2), (0, -0.21, 0.36), (0, -0.02, 0.36), (0, -0.02, 0.24)]
    model.add_shape(f.CHROME, create_tube(smooth_polyline(spout), 0.011))
    return model.add_shape(f.CHROME, create_cylinder(0.022, 0.06, 12), (0, -0.21, 0))
