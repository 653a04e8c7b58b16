"""Potted plants and cut stems."""

from random import Random

import numpy as np

from .. import finishes as f
from ..finishes import Finish
from ..model import Model
from ..shapes import (
    Shape,
    create_cylinder,
    create_lathe,
    create_sheet,
    create_tube,
    smooth_polyline,
)

GREENS = (f.create_paint("35592c"), f.create_paint("4a7034"), f.create_paint("2b4a2c"))
BARK = f.create_matte("5a4632")
SOIL = f.create_matte("2c231b")


def build_houseplant(rng: Random, finish: Finish) -> Model:
    """A floor plant under 0.9 m across."""
    return rng.choice([build_fig, build_fig, build_palm, build_snake_plant])(rng, finish)


def build_fig(rng: Random, finish: Finish) -> Model:
    model = _build_pot(finish, 0.18, 0.36)
    for stem, height in enumerate((rng.uniform(1.35, 1.6), rng.uniform(1.0, 1.2), 0.85)):
        x, y = 0.1 * np.cos(stem * 2.1), 0.1 * np.sin(stem * 2.1)
        path = smooth_polyline([(x / 4, y / 4, 0.3), (x / 3, y, height * 0.6), (x, y, height)], 3)
        model.add_shape(BARK, create_tube(path, 0.012, 0.005))
        for index, location in enumerate(np.repeat(path[3:], 3 - stem // 2, axis=0)):
            length = rng.uniform(0.19, 0.27)
            blade = _create_leaf(length, length * 0.62, rng.uniform(0.2, 0.5))
            model.add_shape(
                rng.choice(GREENS), blade, tuple(location), index * 137.5, rng.uniform(5, 60)
            )
    return model


def build_palm(rng: Random, finish: Finish) -> Model:
    model = _build_pot(finish, 0.17, 0.34)
    for index in range(10):
        reach, height = rng.uniform(0.14, 0.33), rng.uniform(0.85, 1.4)
        ends = [(0, 0.02, 0.3), (0, reach * 0.25, height * 0.8), (0, reach, height)]
        path = smooth_polyline(ends, 3)
        frond = Model("frond").add_shape(GREENS[1], create_tube(path, 0.005, 0.002))
        green = rng.choice(GREENS)
        for step in np.linspace(1.7, len(path) - 1, 13):
            x, y, z = (float(np.interp(step, range(len(path)), axis)) for axis in path.T)
            for side in (-1, 1):
                blade = _create_leaf(0.24 - step * 0.009, 0.03, 0.45)
                frond.add_shape(green, blade, (x, y, z), side * (80 - step * 5), 35)
        model.attach_model(frond, yaw=index * 137.5)
    return model


def build_snake_plant(rng: Random, finish: Finish) -> Model:
    model = _build_pot(finish, 0.16, 0.4)
    for index in range(22):
        blade = _create_leaf(rng.uniform(0.45, 0.85), 0.075, 0.05)
        leaf = Model("leaf").add_shape(
            rng.choice(GREENS), blade, (0, index * 0.004, 0.35), 0, 90 - index * 0.7
        )
        model.attach_model(leaf, yaw=index * 137.5)
    return model


def build_succulent(rng: Random, finish: Finish) -> Model:
    model = _build_pot(finish, 0.07, 0.12)
    for index in range(24):
        blade = _create_leaf(rng.uniform(0.13, 0.19), 0.04, 0.3)
        model.add_shape(rng.choice(GREENS), blade, (0, 0, 0.1), index * 137.5, 88 - index * 1.8)
    return model


def build_sprigs(rng: Random) -> Model:
    """Leafy stems that rise from the origin."""
    model = Model("sprigs")
    for stem in range(5):
        lean, height = rng.uniform(0.04, 0.11), rng.uniform(0.22, 0.36)
        path = smooth_polyline([(0, 0, 0), (0, lean / 5, height * 0.6), (0, lean, height)])
        sprig = Model("sprig").add_shape(BARK, create_tube(path, 0.002))
        for index, location in enumerate(np.repeat(path[1:], 2, axis=0)):
            sprig.add_shape(
                GREENS[stem % 2],
                _create_leaf(0.065, 0.035, 0.2),
                tuple(location),
                index * 137.5,
                35,
            )
        model.attach_model(sprig, yaw=stem * 72)
    return model


def _build_pot(finish: Finish, radius: float, height: float) -> Model:
    outline = [(0.72, 0), (0.92, 0.45), (1, 1), (0.9, 1), (0.88, 0.8)]
    model = Model("plant").add_shape(
        finish, create_lathe([(r * radius, z * height) for r, z in outline])
    )
    return model.add_shape(SOIL, create_cylinder(radius * 0.9, height * 0.1), (0, 0, height * 0.8))


def _create_leaf(length: float, width: float, droop: float) -> Shape:
    """A blade that grows along +Y from the origin, creased along its midrib."""
    along = np.linspace(0, 1, 7)[:, None]
    half = width / 2 * (0.04 + np.sin(np.pi * along**0.9) ** 0.7)
    x = half * np.array([-1, 0, 1])
    y = np.broadcast_to(along * length, x.shape)
    return create_sheet(np.stack([x, y, np.abs(x) * 0.3 - droop * length * along**2], axis=-1))
