"""Places furniture so that it intersects no wall, walkway or other furniture."""

from dataclasses import dataclass

import numpy as np

from ..model import Model
from ..shapes import Array, compute_rotation
from .blueprint import Blueprint, Placement, Wall
from .joinery import TRIM_DEPTH

WALL_GAP = TRIM_DEPTH + 0.004
SIDE_CLEARANCE = 0.14  # Between neighbors along a wall.
SEARCH_STEP = 0.1
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Prism:
    """An upright prism over a convex footprint."""

    corners: Array
    low: float
    high: float

    @staticmethod
    def from_bounds(
        placement: Placement, low: Array | tuple[float, ...], high: Array | tuple[float, ...]
    ) -> "Prism":
        local = [(low[0], low[1]), (high[0], low[1]), (high[0], high[1]), (low[0], high[1])]
        corners = np.array(local) @ compute_rotation(placement.yaw)[:2, :2].T + placement[:2]
        return Prism(corners, low[2] + placement.z, high[2] + placement.z)

    def overlaps(self, other: "Prism") -> bool:
        if self.high <= other.low or other.high <= self.low:
            return False
        for corners in (self.corners, other.corners):
            axes = ((corners - np.roll(corners, 1, axis=0))[:, ::-1] * (1, -1)).T
            projected, other_projected = self.corners @ axes, other.corners @ axes
            start = np.maximum(projected.min(0), other_projected.min(0))
            overlap = np.minimum(projected.max(0), other_projected.max(0)) - start
            if overlap.min() < TOLERANCE:
                return False
        return True


class Floorplan:
    """Methods that place pieces return the placement, or None if the pieces do not fit."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.walls = {wall.name: wall for wall in blueprint.compute_walls()}
        self.pieces: list[Model] = []
        self.solids: list[Prism] = []
        self.walkways: list[Prism] = []  # These may overlap each other, but no solid.
        self.outside: list[Prism] = []
        if blueprint.cut:
            removed = np.array([blueprint.size[:2], *blueprint.compute_outline()[2:-1]])
            self.outside.append(Prism(removed, 0, blueprint.size[2]))

    def add_piece(self, placement: Placement, piece: Model) -> None:
        """Add a piece without testing for collisions or reserving space."""
        self.pieces.append(piece.copy_to((placement.x, placement.y, placement.z), placement.yaw))

    def place_group(self, placement: Placement | None, *pieces: Model) -> Placement | None:
        """Place a group of pieces at `placement`."""
        return (
            self._place_at_first_fit([placement], pieces, 0, WALL_GAP - 0.003)
            if placement
            else None
        )

    def place_against_wall(
        self,
        walls: str,
        *pieces: Model,
        fraction: float = 0.5,
        clearance: float = 0.6,
        gap: float = WALL_GAP,
    ) -> Placement | None:
        """Place pieces against the first of `walls` with space, near `fraction` of its length.

        `clearance` meters in front stay free. Walls that this room lacks are skipped.
        """
        low, high = _compute_combined_bounds(pieces)
        placements = [
            wall.start.offset_by(u, gap - low[1])
            for wall in self._get_walls(walls)
            for u in _list_wall_positions(wall, low[0], high[0], fraction)
        ]
        return self._place_at_first_fit(placements, pieces, clearance, 0)

    def place_in_corner(self, piece: Model) -> Placement | None:
        low, high = piece.compute_bounds()
        placements = [
            wall.start.offset_by(u, gap - low[1])
            for gap in (0.04, 0.16)
            for wall in self.walls.values()
            for u in (gap - low[0], wall.length - gap - high[0])
        ]
        return self._place_at_first_fit(placements, (piece,), 0, WALL_GAP)

    def hang_on_wall(
        self, walls: str, piece: Model, z: float, fraction: float = 0.5
    ) -> Placement | None:
        low, high = piece.compute_bounds()
        placements = [
            wall.start.offset_by(u, self._get_cladding_depth(wall), up=z)
            for wall in self._get_walls(walls)
            for u in _list_wall_positions(wall, low[0] - 0.25, high[0] + 0.25, fraction)
        ]
        return self._place_at_first_fit(placements, (piece,), 0.45, 0)

    def hang_above(self, placement: Placement | None, piece: Model, z: float) -> Placement | None:
        """Hang a piece on the wall behind a result of `place_against_wall`."""
        if placement is None:
            return None
        placements = []
        for wall in self.walls.values():
            u, wall_distance, _ = (
                placement.x - wall.start.x,
                placement.y - wall.start.y,
                0,
            ) @ compute_rotation(placement.yaw)
            if wall.start.yaw == placement.yaw and 0 <= wall_distance < 0.6:
                placements.append(wall.start.offset_by(u, self._get_cladding_depth(wall), up=z))
        return self._place_at_first_fit(placements, (piece,), 0, 0)

    def place_rug(self, placement: Placement | None, rug: Model) -> None:
        """Add a rug, which may lie under furniture."""
        if placement and self._is_indoors(Prism.from_bounds(placement, *rug.compute_bounds()), 0.1):
            self.add_piece(placement, rug)

    def reserve_floor(self, length: float, width: float) -> None:
        """Reserve a rectangle of open floor, as near the center of the room as possible."""
        size = np.array(self.blueprint.size[:2])
        grid = np.mgrid[0.4 : size[0] : 0.25, 0.4 : size[1] : 0.25].reshape(2, -1).T
        for x, y in sorted(grid, key=lambda point: float(np.hypot(*(point - size / 2)))):
            for yaw in (0, 90):
                lane = Prism.from_bounds(
                    Placement(x, y, yaw), (-length / 2, -width / 2, 0), (length / 2, width / 2, 2)
                )
                if self._is_indoors(lane, 0.05) and not any(map(lane.overlaps, self.solids)):
                    self.walkways.append(lane)
                    return

    def _place_at_first_fit(
        self,
        placements: list[Placement],
        pieces: tuple[Model, ...],
        clearance: float,
        margin: float,
    ) -> Placement | None:
        low, high = _compute_combined_bounds(pieces)
        for placement in placements:
            body = Prism.from_bounds(placement, low, high)
            if not self._is_indoors(body, margin) or any(
                map(body.overlaps, self.solids + self.walkways)
            ):
                continue
            if clearance:
                side_margin = np.array([SIDE_CLEARANCE, 0, 0])
                if any(
                    map(
                        Prism.from_bounds(
                            placement, low - side_margin, high + side_margin
                        ).overlaps,
                        self.solids,
                    )
                ):
                    continue
                access = Prism.from_bounds(
                    placement, (low[0], high[1], low[2]), high + np.array([0, clearance, 0])
                )
                if any(map(access.overlaps, self.solids)):
                    continue
                self.walkways.append(access)
            self.solids.append(body)
            for piece in pieces:
                self.add_piece(placement, piece)
            return placement
        return None

    def _is_indoors(self, block: Prism, margin: float) -> bool:
        limit = np.array(self.blueprint.size[:2]) - margin + TOLERANCE
        within = (block.corners >= margin - TOLERANCE).all() and (block.corners <= limit).all()
        return bool(within) and not any(map(block.overlaps, self.outside))

    def _get_walls(self, names: str) -> list[Wall]:
        return [self.walls[name] for name in names.split() if name in self.walls]

    def _get_cladding_depth(self, wall: Wall) -> float:
        return TRIM_DEPTH if wall.name == "back" and self.blueprint.cladding != "none" else 0.0


def _compute_combined_bounds(pieces: tuple[Model, ...]) -> tuple[Array, Array]:
    extremes = np.vstack([piece.compute_bounds() for piece in pieces])
    return extremes.min(axis=0), extremes.max(axis=0)


def _list_wall_positions(wall: Wall, left: float, right: float, fraction: float) -> list[float]:
    """List the positions along `wall` for a piece that spans `left` to `right`, best first."""
    first, last = 0.05 - left, wall.length - 0.05 - right
    if first > last:
        return []
    preferred = min(max(fraction * wall.length, first), last)
    others = np.linspace(first, last, int((last - first) / SEARCH_STEP) + 2)
    return [preferred, *sorted(others, key=lambda u: abs(u - preferred))]
