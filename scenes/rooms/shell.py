"""Floor, ceiling and thick walls, as one light-tight solid with window openings."""

from itertools import pairwise, product

import numpy as np

from ..finishes import Finish
from ..model import Model
from ..shapes import Array, compute_rotation, create_polygon
from .blueprint import Blueprint, Wall

WALL_THICKNESS = 0.22


def build_room_shell(blueprint: Blueprint) -> Model:
    style, height, walls = blueprint.style, blueprint.size[2], blueprint.compute_walls()
    inner = blueprint.compute_outline()
    normals = np.array([compute_rotation(wall.start.yaw)[:2, 1] for wall in walls])
    previous_normals = np.roll(normals, 1, axis=0)
    miters = (normals + previous_normals) / (
        1 + (normals * previous_normals).sum(axis=1, keepdims=True)
    )
    outer = inner - WALL_THICKNESS * miters
    model = Model("shell")
    for finish, corners, z in (
        (style.floor, inner, 0),
        (style.ceiling, inner[::-1], height),
        (style.wall, outer[::-1], -WALL_THICKNESS),
        (style.wall, outer, height + WALL_THICKNESS),
    ):
        model.add_shape(finish, create_polygon([(x, y, z) for x, y in corners]))
    for index, wall in enumerate(walls):
        ends = [index, (index + 1) % len(walls)]
        finish = style.feature if wall.name == "back" else style.wall
        _add_wall_face(model, finish, wall, inner[ends], 0, (0, height))
        _add_wall_face(
            model,
            style.wall,
            wall,
            outer[ends],
            -WALL_THICKNESS,
            (-WALL_THICKNESS, height + WALL_THICKNESS),
        )
        _add_window_reveals(model, style.wall, wall)
    return model


def _add_wall_face(
    model: Model, finish: Finish, wall: Wall, ends: Array, offset: float, span: tuple[float, float]
) -> None:
    """Add one side of a wall, as a grid of quads without the window cells."""
    edges = [w.center + side * w.width / 2 for w in wall.windows for side in (-1, 1)]
    columns = [ends[0], *(wall.start.offset_by(u, offset)[:2] for u in edges), ends[1]]
    levels = [span[0], *(z for w in wall.windows[:1] for z in (w.sill, w.head)), span[1]]
    cells = product(enumerate(pairwise(columns)), enumerate(pairwise(levels)))
    for (column, (left, right)), (row, (low, high)) in cells:
        if not (column % 2 and row % 2):
            quad = [(*left, low), (*left, high), (*right, high), (*right, low)]
            model.add_shape(finish, create_polygon(quad[::-1] if offset else quad))


def _add_window_reveals(model: Model, finish: Finish, wall: Wall) -> None:
    for window in wall.windows:
        left, right = window.center - window.width / 2, window.center + window.width / 2
        rim = [(left, window.sill), (right, window.sill), (right, window.head), (left, window.head)]
        for start, end in pairwise([*rim, rim[0]]):
            quad = [(start, 0), (start, -WALL_THICKNESS), (end, -WALL_THICKNESS), (end, 0)]
            model.add_shape(
                finish, create_polygon([(*wall.start.offset_by(u, y)[:2], z) for (u, z), y in quad])
            )
