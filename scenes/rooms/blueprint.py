"""The plan of a room: its outline, walls and window openings."""

from dataclasses import dataclass
from itertools import pairwise
from math import atan2, degrees
from typing import Literal, NamedTuple

import numpy as np

from ..furniture.common import list_interval_centers
from ..shapes import Array, compute_rotation
from ..style import Style

Glazing = Literal["single", "pair", "tall", "wide", "glazed"]


class Placement(NamedTuple):
    """A position and a yaw in degrees; at yaw 0, forward is +Y."""

    x: float
    y: float
    yaw: float = 0.0
    z: float = 0.0

    def offset_by(
        self, across: float, forward: float, yaw: float = 0, up: float = 0
    ) -> "Placement":
        x, y, _ = compute_rotation(self.yaw) @ (across, forward, 0)
        return Placement(self.x + x, self.y + y, self.yaw + yaw, self.z + up)


class Window(NamedTuple):
    center: float  # Along the wall.
    width: float
    sill: float
    head: float


@dataclass(frozen=True)
class Wall:
    name: str
    start: Placement  # Its +X runs along the wall and its +Y points into the room.
    length: float
    windows: tuple[Window, ...]


@dataclass(frozen=True)
class Blueprint:
    """The back wall, on y=0, has the main furniture. The left wall is on x=0."""

    size: tuple[float, float, float]
    windows: dict[str, Glazing]
    door: str
    style: Style
    cut: tuple[float, float] | None = None  # The size removed from the front right corner.
    angled: bool = False  # The cut is one diagonal wall, named "corner".
    ceiling: Literal["plain", "beams", "downlights"] = "plain"
    cladding: Literal["none", "slats", "panels"] = "none"  # On the back wall.
    curtains: bool = True
    big_mirror: bool = False

    def compute_outline(self) -> Array:
        """Return the floor's corners, counterclockwise."""
        width, depth, _ = self.size
        corner = [(width, depth)]
        if self.cut:
            x, y = width - self.cut[0], depth - self.cut[1]
            corner = [(width, y), *([] if self.angled else [(x, y)]), (x, depth)]
        return np.array([(0, 0), (width, 0), *corner, (0, depth)], dtype=float)

    def compute_walls(self) -> list[Wall]:
        cut = [] if not self.cut else ["corner"] if self.angled else ["corner", "return"]
        names = ["back", "right", *cut, "front", "left"]
        corners = self.compute_outline()
        walls = []
        for name, (start, end) in zip(names, pairwise([*corners, corners[0]]), strict=True):
            x, y = end - start
            length = float(np.hypot(x, y))
            origin = Placement(start[0], start[1], degrees(atan2(y, x)))
            walls.append(Wall(name, origin, length, self._compute_windows(name, length)))
        return walls

    def _compute_windows(self, wall: str, length: float) -> tuple[Window, ...]:
        if wall not in self.windows:
            return ()
        count, width, sill = {
            "single": (1, min(1.6, length - 0.9), 0.85),
            "pair": (2, min(1.4, length * 0.26), 0.7),
            "tall": (max(1, int(length / 1.7)), 1.05, 0.35),
            "wide": (1, length * 0.62, 0.8),
            "glazed": (1, length * 0.7, 0.12),
        }[self.windows[wall]]
        head = self.size[2] - 0.36
        return tuple(
            Window(length / 2 + x, width, sill, head)
            for x in list_interval_centers(count, length - 0.3)
        )
