"""Windows, doors, curtains and trim. Each is built against a wall that lies on y=0."""

from random import Random

import numpy as np

from .. import finishes as f
from ..finishes import Finish
from ..furniture.common import build_frame, build_panel, list_interval_centers
from ..model import Light, Model
from ..shapes import (
    compute_rotation,
    create_box,
    create_cylinder,
    create_loft,
    create_polygon,
    create_sheet,
    create_sphere,
    create_torus,
    create_tube,
    smooth_polyline,
)
from ..style import Style
from .blueprint import Window
from .shell import WALL_THICKNESS

TRIM_DEPTH = 0.018  # The distance that skirting and cladding protrude from a wall.
DOWNLIGHT_WATTS = 5.0


def build_window(style: Style, opening: Window) -> Model:
    _, width, sill, head = opening
    height, y = head - sill, 0.05 - WALL_THICKNESS
    finish = style.trim if style.classic or style.metal != f.BLACK else f.BLACK
    model = Model("window").attach_model(
        build_frame(finish, width, height, 0.05, 0.07), (0, y, sill)
    )
    pane_count = max(2, round(width / 0.95))
    for x in list_interval_centers(pane_count + 1, width + width / pane_count)[1:-1]:
        model.attach_model(
            build_panel(finish, 0.045, height - 0.1, 0.06), (x, y + 0.005, sill + 0.05)
        )
    for fraction in (0.25, 0.5, 0.75) if style.classic else (0.76,):
        model.attach_model(
            build_panel(finish, width - 0.1, 0.024, 0.04), (0, y + 0.015, sill + height * fraction)
        )
    half = width / 2 - 0.02
    pane = [(-half, sill + 0.02), (-half, head - 0.02), (half, head - 0.02), (half, sill + 0.02)]
    model.add_shape(f.GLASS, create_polygon([(x, y + 0.03, z) for x, z in pane]))
    if style.classic:
        model.attach_model(
            build_frame(style.trim, width + 0.15, height + 0.15, 0.08, 0.02), (0, 0, sill - 0.075)
        )
    if sill > 0.3:
        model.add_shape(style.trim, create_box(width + 0.1, 0.16, 0.03), (0, -0.035, sill - 0.018))
    # A portal emits nothing: it tells Cycles where daylight enters.
    center = np.array([0, -WALL_THICKNESS, sill + height / 2])
    model.lights.append(Light("portal", (width, height), 0, center, compute_rotation(tilt=90)))
    return model


def build_curtains(rng: Random, style: Style, cloth: Finish, opening: Window) -> Model:
    reach, top = opening.width / 2 + 0.27, opening.head + 0.13
    model = Model("curtains").add_shape(
        style.metal, create_tube([(-reach, 0.1, top), (reach, 0.1, top)], 0.01)
    )
    across = np.linspace(-1, 1, 41)
    for side in (-1, 1):
        model.add_shape(style.metal, create_sphere(0.02, 10), (side * reach, 0.1, top))
        x = side * (reach - 0.04)
        model.add_shape(style.metal, create_tube([(x, 0, top), (x, 0.1, top)], 0.007))
        phase = rng.uniform(0, 6)
        rows = []
        for fall in np.linspace(1, 0, 6):
            phase_offset = fall * 1.3 * np.sin(across * 3.7 + phase + fall * 1.5)
            y = 0.1 + (0.02 + 0.02 * fall) * np.sin(across * 15 + phase_offset)
            z = np.full_like(y, top - fall * (top - 0.03))
            rows.append(np.stack([side * (reach - 0.22) - across * (0.16 + 0.03 * fall), y, z], -1))
        model.add_shape(cloth, create_sheet(rows))
    return model


def build_radiator(width: float) -> Model:
    model = Model("radiator")
    for x in list_interval_centers(round(width / 0.055), width):
        model.add_shape(f.WHITE, create_box(0.036, 0.07, 0.46, 0.01), (x, 0.075, 0.13))
    for z in (0.18, 0.54):
        model.add_shape(
            f.WHITE, create_tube([(-width / 2, 0.075, z), (width / 2, 0.075, z)], 0.016)
        )
    for x in (-width / 2, width / 2):
        model.add_shape(f.CHROME, create_cylinder(0.01, 0.2, 10), (x, 0.075, 0))
    return model


def build_door(style: Style) -> Model:
    leaf = style.trim if style.classic else style.wood
    model = Model("door").attach_model(build_panel(leaf, 0.84, 2.03, 0.014), (0, 0, 0.006))
    for x in (-0.465, 0.465):
        model.attach_model(build_panel(style.trim, 0.08, 2.04, 0.032), (x, 0, 0))
    model.attach_model(build_panel(style.trim, 1.01, 0.085, 0.034), (0, 0, 2.04))
    for x in (-0.18, 0.18) if style.classic else ():
        for z, height in ((0.2, 0.65), (1.05, 0.83)):
            model.attach_model(build_frame(leaf, 0.26, height, 0.025, 0.012), (x, 0.014, z))
    model.add_shape(style.metal, create_cylinder(0.026, 0.008, 16), (0.36, 0.014, 1.0), tilt=-90)
    lever = smooth_polyline([(0.36, 0.014, 1.0), (0.36, 0.065, 1.0), (0.24, 0.065, 1.0)])
    model.add_shape(style.metal, create_tube(lever, 0.008))
    return model


def build_skirting(style: Style, length: float) -> Model:
    return build_panel(style.trim, length, 0.14 if style.classic else 0.08, TRIM_DEPTH - 0.002)


def build_cornice(style: Style, length: float) -> Model:
    """Its top is on z=0."""
    section = [
        (0, 0),
        (0, -0.11),
        (0.014, -0.11),
        (0.02, -0.075),
        (0.07, -0.022),
        (0.1, -0.015),
        (0.1, 0),
    ]
    rings = [[(x, y, z) for y, z in section] for x in (-length / 2, length / 2)]
    return Model("cornice").add_shape(style.trim, create_loft(rings))


def build_slats(style: Style, length: float, height: float) -> Model:
    model = Model("slats")
    for x in list_interval_centers(round(length / 0.075), length):
        model.attach_model(build_panel(style.wood, 0.05, height, TRIM_DEPTH), (x, 0, 0))
    return model


def build_panels(style: Style, length: float, height: float) -> Model:
    """Moldings in the wall's color, above and below a dado rail."""
    model = Model("panels").attach_model(
        build_panel(style.feature, length, 0.05, TRIM_DEPTH), (0, 0, 0.85)
    )
    count = round(length / 1.05)
    for x in list_interval_centers(count, length - 0.15):
        for z, rise in ((0.26, 0.48), (1.02, height - 1.3)):
            model.attach_model(
                build_frame(style.feature, length / count - 0.18, rise, 0.03, TRIM_DEPTH), (x, 0, z)
            )
    return model


def build_downlight(style: Style) -> Model:
    """Hangs below z=0."""
    beam = Light("downlight", (0.08, 0.08), DOWNLIGHT_WATTS, np.array([0, 0, -0.008]))
    model = Model("downlight", lights=[beam]).add_shape(
        style.metal, create_torus(0.052, 0.007, 20), (0, 0, -0.0065)
    )
    return model.add_shape(f.WHITE, create_cylinder(0.05, 0.003, 20), (0, 0, -0.003))
