"""Distinguishes floors, tables, walls and ceilings from surfaces that resemble them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lightdata.records import Mount

from ..core.geometry import Array, compute_lengths, subsample_evenly
from ..core.morphology import dilate, erode, flood_fill
from .interior import SurfaceSamples
from .mesh import MARK_AVOID, MARK_USE
from .occupancy_grid import LAYER_COUNT, GridFrame, OccupancyGrid
from .rays import DOWN, UP, RayCaster, compute_directions


class _GridSettings(NamedTuple):
    cell_size: float
    depth: float  # of the grid, in front of the plane
    plane_tolerance: float
    radius: float  # of one patch
    border: float  # of the grid, around the surface samples


_GRID_SETTINGS: dict[Mount, _GridSettings] = {
    "floor": _GridSettings(0.04, 2.5, 0.016, 7.0, 1.2),  # the tolerance includes thin rugs
    "table": _GridSettings(0.0125, 1.0, 0.003, 2.0, 0.55),
    "wall": _GridSettings(0.03, 0.9, 0.003, 5.0, 0.9),
    "ceiling": _GridSettings(0.05, 2.5, 0.004, 7.0, 1.2),
}
_MIN_HORIZONTAL_COSINE = np.cos(np.radians(2))
_MAX_SEAT_HEIGHT = 0.68


@dataclass(frozen=True, eq=False)
class Patch:
    """Nearby coplanar surface samples. Its grid is built only when a shot needs it."""

    mount: Mount
    points: Array
    normal: Array
    material: int
    floor_height: float
    is_marked_for_use: bool  # at least in part


@dataclass(frozen=True, eq=False)
class Support:
    """One connected surface that a mover can stand on or hang from."""

    patch: Patch
    grid: OccupancyGrid
    cells: Array

    def contains(self, point: Array) -> bool:
        frame = self.grid.frame
        position = frame.to_local(point)
        return bool(
            abs(position[2]) <= frame.plane_tolerance
            and self.cells[frame.get_cell_indices(position)]
        )


def find_patches(
    rays: RayCaster, viewpoints: Array, samples: SurfaceSamples, mount: Mount
) -> list[Patch]:
    attributes = rays.geometry.attributes[samples.triangles]
    height, upward = samples.points[:, 2] - samples.floor_heights, samples.normals[:, 2]
    marked = attributes["mark"] == MARK_USE
    is_plain = ~attributes["is_transparent"] & ~attributes["is_emissive"]
    matches_mount = {
        "floor": (upward > _MIN_HORIZONTAL_COSINE) & (np.abs(height) < 0.08),
        "table": (upward > _MIN_HORIZONTAL_COSINE)
        & (height > np.where(marked, 0.08, 0.28))
        & (height < 1.45),
        "wall": (np.abs(upward) < 0.02) & (height > 1.1) & (height < 2.3) & (is_plain | marked),
        "ceiling": (upward < -_MIN_HORIZONTAL_COSINE) & (height > 2.0) & (is_plain | marked),
    }[mount] & (attributes["mark"] != MARK_AVOID)
    for volume in rays.geometry.get_volumes(MARK_USE):
        marked = marked | volume.contains(samples.points + 0.05 * samples.normals)

    settings, patches = _GRID_SETTINGS[mount], []
    remaining = np.flatnonzero(matches_mount)
    while len(remaining):
        first = remaining[0]
        normal = samples.normals[first]
        normal = normal if mount == "wall" else np.multiply(UP, np.sign(normal[2]))
        offsets = samples.points[remaining] - samples.points[first]
        in_patch = np.abs(offsets @ normal) < settings.plane_tolerance
        in_patch &= compute_lengths(offsets) < settings.radius
        in_patch &= samples.normals[remaining] @ normal > 0.99
        in_patch &= np.abs(samples.floor_heights[remaining] - samples.floor_heights[first]) < 0.1
        if mount == "wall":
            in_patch &= attributes["material"][remaining] == attributes["material"][first]
        members, remaining = remaining[in_patch], remaining[~in_patch]
        offsets = viewpoints - samples.points[first]
        is_walkable = ((np.abs(offsets[:, 2]) < 0.03) & (compute_lengths(offsets) < 2.5)).any()
        if len(members) >= 3 and not (mount == "table" and is_walkable):
            material = int(attributes["material"][first])
            floor_height = float(samples.floor_heights[first])
            is_marked = bool(marked[members].any())
            patches.append(
                Patch(mount, samples.points[members], normal, material, floor_height, is_marked)
            )
    return [patch for patch in patches if patch.is_marked_for_use] or patches


def quantize_grid_depth(mount: Mount, min_depth: float) -> float:
    """Round `min_depth` up to one of a few values, so that movers share grids."""
    depth = _GRID_SETTINGS[mount].depth
    return float(depth * 1.5 ** max(np.ceil(np.log(min_depth / depth) / np.log(1.5)), 0))


def find_supports(rays: RayCaster, patch: Patch, depth: float) -> list[Support]:
    frame = _create_grid_frame(patch, depth)
    grid = OccupancyGrid(rays.geometry, frame, patch.material if patch.mount == "wall" else None)
    supports = []
    # Keep regions connected to a surface sample, which excludes floor inside a closed cabinet.
    open_cells = grid.surface & ~grid.find_occupied_cells(0, frame.layer_height)
    for cells, seed in _iter_regions(
        open_cells, frame.get_cell_indices(frame.to_local(patch.points))
    ):
        if patch.is_marked_for_use and (cells & grid.marked_surface).any():
            is_support = True
        elif patch.mount == "table":
            is_support = _is_table(
                rays, grid, cells, flood_fill(grid.surface, seed), patch.floor_height
            )
        else:
            is_support = patch.mount != "wall" or _is_wall(rays, grid, cells, patch)
        if is_support:
            supports.append(Support(patch, grid, cells & ~grid.avoided))
    return supports


def _create_grid_frame(patch: Patch, depth: float) -> GridFrame:
    settings = _GRID_SETTINGS[patch.mount]
    across = np.cross(UP, patch.normal) if patch.mount == "wall" else np.array([1.0, 0.0, 0.0])
    across /= compute_lengths(across)
    axes = np.array([across, np.cross(patch.normal, across), patch.normal])
    positions = (patch.points - patch.points[0]) @ axes[:2].T
    low, high = positions.min(axis=0) - settings.border, positions.max(axis=0) + settings.border
    if patch.mount == "wall":
        low[1], high[1] = patch.floor_height - patch.points[0, 2] + np.array([0.6, 2.9])
    width, length = np.ceil((high - low) / settings.cell_size).astype(int).tolist()
    origin = patch.points[0] + low @ axes[:2]
    return GridFrame(
        origin,
        axes,
        (width, length),
        settings.cell_size,
        depth / LAYER_COUNT,
        settings.plane_tolerance,
    )


def _iter_regions(
    mask: Array, seeds: tuple[Array, Array]
) -> Iterator[tuple[Array, tuple[int, int]]]:
    remaining = mask.copy()
    for seed in zip(seeds[0].tolist(), seeds[1].tolist(), strict=True):
        if remaining[seed]:
            region = flood_fill(remaining, seed)
            remaining &= ~region
            if region.sum() >= 25:
                yield region, seed


def _is_table(
    rays: RayCaster, grid: OccupancyGrid, cells: Array, top: Array, floor_height: float
) -> bool:
    """`cells` is the unoccupied part of `top`, which continues under objects on it."""
    frame = grid.frame
    height = frame.origin[2] - floor_height
    edge_width = round(0.07 / frame.cell_size)
    min_width, _ = _compute_width_range(cells, frame.cell_size)
    rim = _compute_rim(cells, edge_width)
    if min_width < 0.2 or cells.sum() * frame.cell_size**2 < 0.07 or not rim.any():  # a ledge
        return False
    rim_heights = _measure_heights(rays, frame, rim)

    def compute_rim_fraction(low: float, high: float) -> float:
        return float(((rim_heights > low) & (rim_heights < high)).mean())

    # A book, a blanket, or a flat part of a duvet.
    is_on_other_surface = (
        compute_rim_fraction(-0.11, -0.0005) + compute_rim_fraction(0.0005, 0.008) > 0.3
    )
    is_stair = compute_rim_fraction(0.11, 0.24) > 0.15 and compute_rim_fraction(-0.24, -0.11) > 0.15
    is_arm_or_back = (
        min_width < 0.34 and compute_rim_fraction(0.3 - height, min(0.62 - height, -0.1)) > 0.2
    )
    if is_on_other_surface or is_stair or is_arm_or_back:
        return False
    if height > _MAX_SEAT_HEIGHT:
        return True
    # A backrest rises from the edge and, unlike a wall, ends.
    back = (
        grid.find_occupied_cells(0.16, 0.34)
        & ~dilate(grid.find_occupied_cells(0.85, 1.0), 3)
        & ~erode(top, edge_width)
    )
    rim = _compute_rim(top, edge_width)
    is_seat = (
        dilate(back & dilate(top, 2 * edge_width), edge_width) & rim
    ).sum() > 0.15 * rim.sum()
    min_width, max_width = _compute_width_range(top, frame.cell_size)
    is_bed = min_width > 0.8 and max_width > 1.85 and top.sum() * frame.cell_size**2 > 1.1
    # Padding slopes down at the edge, whereas a table top ends abruptly.
    edge_heights = _measure_heights(rays, frame, _compute_rim(top, 1))
    is_padded = ((edge_heights < -0.001) & (edge_heights > -0.05)).sum() > 0.75 * len(edge_heights)
    return not (is_seat or is_bed or is_padded)


def _measure_heights(rays: RayCaster, frame: GridFrame, cells: Array) -> Array:
    """Return the surface height at a sample of `cells`, relative to the plane.

    Rays start slightly more than one stair above the plane.
    """
    origins = subsample_evenly(frame.compute_cell_centers()[cells], 80) + np.multiply(UP, 0.26)
    return 0.26 - rays.cast_rays(origins, DOWN)[0]


def _compute_rim(cells: Array, distance: int) -> Array:
    return dilate(cells, distance) & ~dilate(cells, distance - 1)


def _compute_width_range(cells: Array, cell_size: float) -> tuple[float, float]:
    """Return the minimum and maximum width over all directions."""
    positions = np.argwhere(cells) * cell_size
    widths = np.ptp(positions @ compute_directions(np.linspace(0, np.pi, 36))[:, :2].T, axis=0)
    return float(widths.min()), float(widths.max())


def _is_wall(rays: RayCaster, grid: OccupancyGrid, cells: Array, patch: Patch) -> bool:
    """A wall's plane reaches the ceiling. Doors, paintings and cabinets do not."""
    frame = grid.frame
    centers = frame.compute_cell_centers()
    heights = centers[0, :, 2] - patch.floor_height
    probes = subsample_evenly(centers[cells], 24)
    in_front = probes + 0.45 * patch.normal
    in_front[:, 2] = patch.floor_height + 1.95
    ceiling = 1.95 + float(np.sort(rays.cast_rays(in_front, UP)[0])[len(probes) // 2])
    ceiling = ceiling if np.isfinite(ceiling) else 2.5
    wall_columns = cells.any(axis=1)

    def find_top_height(mask: Array) -> float:
        rows = mask[wall_columns].mean(axis=0) > 0.3
        return float(heights[rows].max(initial=0))

    if find_top_height(grid.plane) < min(ceiling - 0.22, 2.5):
        return False
    if find_top_height(grid.surface) < min(ceiling - 0.22, 2.2):
        return False
    # A blind or a flat curtain has a window right behind it.
    return bool(rays.hits_glass(probes, -patch.normal, 0.5).sum() < 4)
