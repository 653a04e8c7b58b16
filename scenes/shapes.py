"""Mesh primitives as NumPy arrays, in meters, with outward faces."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import cos, pi, radians, sin

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Point = tuple[float, float, float]
Profile = Sequence[tuple[float, float]]
Faces = Sequence[Sequence[int]]


@dataclass(frozen=True, eq=False)
class Shape:
    points: Array
    faces: Faces

    def scale_by(self, x: float, y: float, z: float) -> "Shape":
        return Shape(self.points * (x, y, z), self.faces)

    def translate_by(self, x: float, y: float, z: float) -> "Shape":
        return Shape(self.points + np.array((x, y, z)), self.faces)


def compute_rotation(yaw: float = 0, tilt: float = 0, roll: float = 0) -> Array:
    """Return the matrix for roll about Y, then tilt about X, then yaw about Z, in degrees."""
    (cz, sz), (cx, sx), (cy, sy) = ((cos(a), sin(a)) for a in map(radians, (yaw, tilt, roll)))
    about_z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    return np.asarray(about_z @ about_x @ about_y, dtype=float)


def create_polygon(corners: ArrayLike) -> Shape:
    points = np.asarray(corners, dtype=float)
    return Shape(points, [range(len(points))])


def create_sheet(grid: ArrayLike, wrap: bool = False) -> Shape:
    """Quads over a (rows, columns, 3) grid; `wrap` joins the last column to the first."""
    points = np.asarray(grid, dtype=float)
    index = np.arange(points.size // 3).reshape(points.shape[:2])
    if wrap:
        index = np.hstack([index, index[:, :1]])
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=-1)
    return Shape(points.reshape(-1, 3), quads.reshape(-1, 4).tolist())


def create_loft(rings: ArrayLike) -> Shape:
    """A solid through a stack of counterclockwise rings, closed at both ends."""
    stack = np.asarray(rings, dtype=float)
    side = create_sheet(stack, wrap=True)
    count, total = stack.shape[1], len(side.points)
    return Shape(side.points, [*side.faces, range(count - 1, -1, -1), range(total - count, total)])


def create_box(width: float, depth: float, height: float, bevel: float = 0.004) -> Shape:
    """A box with beveled edges, centered on the Z axis and standing on z=0."""
    bevel = min(bevel, 0.3 * min(width, depth, height))
    if not bevel:
        return create_rounded_slab(width, depth, height, 0, 0)
    return create_rounded_slab(width, depth, height, bevel, bevel, step_count=2)


def create_rounded_slab(
    width: float,
    depth: float,
    height: float,
    corner_radius: float,
    bevel: float = 0.004,
    step_count: int = 6,
) -> Shape:
    """A box whose upright edges are rounded, like a table top."""
    levels = [(bevel * 0.95, 0), (0, bevel), (0, height - bevel), (bevel * 0.95, height)]
    return _loft_rounded_rectangles(
        width,
        depth,
        corner_radius,
        step_count if corner_radius else 1,
        levels if bevel else levels[::3],
    )


def create_cushion(width: float, depth: float, height: float, radius: float = 0.045) -> Shape:
    """A soft box, rounded on every edge and standing on z=0."""
    radius = min(radius, 0.48 * min(width, depth, height))
    arc = [(radius * (1 - sin(a)), radius * (1 - cos(a))) for a in np.linspace(0.1, pi / 2, 4)]
    lower = [(radius * 1.02, 0.0), *arc]
    levels = lower + [(inset, height - z) for inset, z in reversed(lower)]
    return _loft_rounded_rectangles(width, depth, radius * 1.03, 5, levels)


def _loft_rounded_rectangles(
    width: float, depth: float, corner_radius: float, step_count: int, levels: Profile
) -> Shape:
    """Rounded rectangles, one for each (inset, z) level."""
    quadrants = np.repeat(np.arange(4), step_count)
    angles = (quadrants + np.tile(np.linspace(0, 1, step_count), 4)) * pi / 2
    signs = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])[quadrants]
    centers = signs * (width / 2 - corner_radius, depth / 2 - corner_radius)
    outward = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    rows = np.asarray(levels, dtype=float)
    rings = np.empty((len(rows), len(angles), 3))
    rings[..., :2] = centers + outward * (corner_radius - rows[:, :1, None])
    rings[..., 2] = rows[:, 1:]
    return create_loft(rings)


def create_pillow(width: float, height: float, thickness: float) -> Shape:
    """A plump pillow with pinched corners, standing on its edge and facing Y."""
    rings = []
    around = np.linspace(0, 2 * pi, 20, endpoint=False)
    across = np.sin(np.cos(around) * pi / 2)
    for v in np.sin(np.linspace(-pi / 2, pi / 2, 11)):
        bulge = 0.03 + 0.97 * (1 - v**2) ** 0.55
        x = across * width / 2 * (0.93 + 0.07 * v**2)
        y = np.sign(np.sin(around)) * np.abs(1 - across**2) ** 0.55 * thickness / 2 * bulge
        z = height / 2 * (1 + v * (0.93 + 0.07 * across**2))
        rings.append(np.stack([x, y, z], axis=-1))
    return create_loft(rings)


def create_shell(profile: Profile, side_count: int = 32, rib_depth: float = 0) -> Shape:
    """An open surface of revolution through (radius, z) points; `rib_depth` adds pleats."""
    return create_sheet(_compute_rings(profile, side_count, rib_depth), wrap=True)


def create_lathe(profile: Profile, side_count: int = 24, rib_depth: float = 0) -> Shape:
    """A solid of revolution. The profile runs from the bottom, up the outside."""
    return create_loft(_compute_rings(profile, side_count, rib_depth))


def _compute_rings(profile: Profile, side_count: int, rib_depth: float) -> Array:
    angles = (np.arange(side_count) + 0.5) * 2 * pi / side_count
    pleats = 1 + rib_depth * (np.arange(side_count) % 2)
    rows = np.asarray(profile, dtype=float)
    radii = rows[:, :1] * pleats
    heights = np.broadcast_to(rows[:, 1:], radii.shape)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles), heights], axis=-1)


def create_cylinder(radius: float, height: float, side_count: int = 24) -> Shape:
    bevel = min(0.004, radius / 4, height / 4)
    inner = radius - bevel
    return create_lathe(
        [(inner, 0), (radius, bevel), (radius, height - bevel), (inner, height)], side_count
    )


def create_arc_profile(
    radius: float, start: float = 3, end: float = 177, step_count: int = 12
) -> Profile:
    """Part of a sphere's profile; angles are degrees up from its lowest point."""
    angles = np.radians(np.linspace(start, end, step_count))
    return [(radius * sin(a), -radius * cos(a)) for a in angles]


def create_sphere(radius: float, side_count: int = 14) -> Shape:
    """A sphere centered on the origin."""
    return create_lathe(create_arc_profile(radius, step_count=side_count // 2 + 2), side_count)


def smooth_polyline(points: ArrayLike, iteration_count: int = 2) -> Array:
    """Round the corners of a polyline, keeping its ends (Chaikin's corner cutting)."""
    line = np.asarray(points, dtype=float)
    for _ in range(iteration_count):
        cuts = np.stack([0.75 * line[:-1] + 0.25 * line[1:], 0.25 * line[:-1] + 0.75 * line[1:]], 1)
        line = np.vstack([line[:1], cuts.reshape(-1, line.shape[1])[1:-1], line[-1:]])
    return line


def smooth_profile(profile: Profile) -> Profile:
    return [(radius, z) for radius, z in smooth_polyline(profile)]


def create_tube(path: ArrayLike, radius: float, end_radius: float | None = None) -> Shape:
    """A round bar along a path, tapering if `end_radius` is given."""
    line = np.asarray(path, dtype=float)
    tangents = np.gradient(line, axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    side = np.eye(3)[np.argmin(np.abs(tangents[0]))]
    angles = np.linspace(0, 2 * pi, 10, endpoint=False)[:, None]
    radii = np.linspace(radius, end_radius or radius, len(line))
    rings = []
    for center, tangent, size in zip(line, tangents, radii, strict=True):
        side = side - tangent * (side @ tangent)
        side /= np.linalg.norm(side)
        up = np.cross(tangent, side)
        rings.append(center + size * (np.cos(angles) * side + np.sin(angles) * up))
    return create_loft(rings)


def create_leg(foot: tuple[float, float], top: Point, radius: float, top_radius: float) -> Shape:
    """A tapered, possibly splayed leg whose foot is flat on z=0."""
    rings = _compute_rings([(radius, 0), (top_radius, 0)], 10, 0)
    return create_loft(rings + np.array([[(*foot, 0)], [top]]))


def create_torus(radius: float, thickness: float, side_count: int = 32) -> Shape:
    """A ring of wire around the Z axis, centered on the origin."""
    angles = np.linspace(-pi, pi, 7)
    return create_shell(
        [(radius + thickness * cos(a), thickness * sin(a)) for a in angles], side_count
    )


def list_rectangle_corners(width: float, depth: float) -> list[tuple[float, float]]:
    return list(product((-width / 2, width / 2), (-depth / 2, depth / 2)))


def list_circle_points(radius: float, count: int, start: float = 90) -> list[tuple[float, float]]:
    angles = (radians(start) + 2 * pi * n / count for n in range(count))
    return [(radius * cos(a), radius * sin(a)) for a in angles]
