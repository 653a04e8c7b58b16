"""An occupancy grid over one plane of the room and the space in front of it.

Each cell is a 64-bit column with one bit per layer, set where the layer is occupied. The mover is
rasterized to the same form, so one AND tests a whole column for collision.
"""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array, compute_normals_and_areas, cover_with_points, crop_triangles
from ..core.morphology import dilate
from .mesh import MARK_AVOID, MARK_USE, Geometry, Volume

LAYER_COUNT = 63
_NO_SUPPORT = np.uint64(1 << LAYER_COUNT)  # the last bit; the mover sets it under its base
_ONE = np.uint64(1)
_MIN_PARALLEL_COSINE = np.cos(np.radians(2.5))


@dataclass(frozen=True, eq=False)
class GridFrame:
    """The coordinate system and extent of a grid on a plane."""

    origin: Array  # a corner of the grid
    axes: Array  # rows: across, along (up, on a wall), and the normal
    shape: tuple[int, int]
    cell_size: float
    layer_height: float
    plane_tolerance: float  # geometry within this distance is part of the plane

    def to_local(self, points: Array) -> Array:
        return (points - self.origin) @ self.axes.T

    def to_world(self, positions: Array) -> Array:
        return self.origin + positions @ self.axes[:2]

    def get_cell_indices(self, positions: Array) -> tuple[Array, Array]:
        """Return the cell indices of `positions`, clamped to the grid."""
        cells = np.clip(
            np.floor(positions[..., :2] / self.cell_size), 0, np.subtract(self.shape, 1)
        )
        return cells[..., 0].astype(int), cells[..., 1].astype(int)

    def compute_cell_centers(self) -> Array:
        return self.to_world((np.moveaxis(np.indices(self.shape), 0, -1) + 0.5) * self.cell_size)

    def get_layer_mask(self, low: Array | float, high: Array | float) -> Array:
        """Return the bit mask of the layers between two distances from the plane."""
        first = np.clip(np.floor(np.divide(low, self.layer_height)), 0, LAYER_COUNT).astype(
            np.uint64
        )
        last = np.clip(np.ceil(np.divide(high, self.layer_height)), 0, LAYER_COUNT).astype(
            np.uint64
        )
        return ((_ONE << last) - _ONE) & ~((_ONE << first) - _ONE)


class OccupancyGrid:
    def __init__(self, geometry: Geometry, frame: GridFrame, material: int | None) -> None:
        """With a `material`, coplanar other materials (a poster, a door) give no support."""
        self.frame = frame
        local = frame.to_local(geometry.triangles.reshape(-1, 3)).astype(np.float32)
        low = np.array([0, 0, -frame.plane_tolerance], np.float32)
        high = np.array(
            [*np.multiply(frame.shape, frame.cell_size), LAYER_COUNT * frame.layer_height],
            np.float32,
        )
        pieces, sources = crop_triangles(local.reshape(-1, 3, 3), low, high)
        points, piece = cover_with_points(pieces, 0.7 * min(frame.cell_size, frame.layer_height))
        x, y, height = points.T
        inside = (x >= 0) & (x < high[0]) & (y >= 0) & (y < high[1])
        across, along = frame.get_cell_indices(points)
        cell = across * frame.shape[1] + along

        solid = inside & (height > frame.plane_tolerance) & (height < high[2])
        voxels = np.zeros((*frame.shape, 64), bool)
        voxels.reshape(-1)[cell[solid] * 64 + (height[solid] / frame.layer_height).astype(int)] = (
            True
        )
        self.columns = np.packbits(voxels, axis=-1, bitorder="little").view("<u8")[..., 0]

        flat = np.abs(compute_normals_and_areas(pieces)[0][:, 2]) > _MIN_PARALLEL_COSINE
        in_plane = inside & (np.abs(height) <= frame.plane_tolerance) & flat[piece]
        cell, attributes = cell[in_plane], geometry.attributes[sources[piece[in_plane]]]

        def find_cells(selected: Array) -> Array:
            return np.bincount(cell[selected], minlength=voxels.size // 64).reshape(frame.shape) > 0

        self.plane = find_cells(np.ones(len(cell), bool))
        self.surface = self.plane.copy()
        if material is not None:
            self.surface &= ~find_cells(attributes["material"] != material)
        self.avoided = find_cells(attributes["mark"] == MARK_AVOID)
        self.marked_surface = find_cells(attributes["mark"] == MARK_USE)
        self.preferred = self.marked_surface.copy()
        for volume in geometry.get_volumes(MARK_USE):
            self.preferred |= _rasterize_volume(frame, volume) & frame.get_layer_mask(0, 0.1) > 0
        self._obstacles = self.columns.copy()
        for volume in geometry.get_volumes(MARK_AVOID):
            self._obstacles |= _rasterize_volume(frame, volume)

    def find_occupied_cells(self, low: float, high: float) -> Array:
        return self.columns & self.frame.get_layer_mask(low, high) > 0

    def find_free_cells(self, support: Array, anchors: Array, footprint: Array) -> Array:
        """Return the cells of `anchors` in which the mover is collision-free at any position."""
        radius = len(footprint) // 2
        columns = self._obstacles | np.where(support, np.uint64(0), _NO_SUPPORT)
        columns = np.pad(columns, radius, constant_values=~np.uint64(0))
        width = columns.shape[1]
        across, along = np.nonzero(footprint)
        offsets, bits = across * width + along, footprint[across, along]
        candidates = np.argwhere(anchors & support) @ (width, 1)
        # Each batch spans the whole footprint, so the first batches eliminate most candidates.
        batch_count = len(offsets) // 16 + 1
        for first in range(batch_count):
            hit = (
                columns.take(candidates[:, None] + offsets[first::batch_count])
                & bits[first::batch_count]
            )
            candidates = candidates[~hit.any(axis=1)]
        free = np.zeros_like(support)
        free[np.divmod(candidates, width)] = True
        return free


def rasterize_mover(
    frame: GridFrame, body: Array, base: Array, margin: int, clearance: float
) -> Array:
    """Return the mover's columns, in a square centered on its anchor's cell.

    `body` and `base` are points in the frame's axes; `base` needs support. The body has a clearance
    of `margin` cells around it, and of `clearance` meters away from the plane.
    """
    radius = int(np.abs(body[:, :2]).max() / frame.cell_size) + margin + 3
    footprint: Array = np.zeros((2 * radius + 1, 2 * radius + 1), np.uint64)
    bits = frame.get_layer_mask(
        body[:, 2] - frame.layer_height, body[:, 2] + frame.layer_height + clearance
    )
    np.bitwise_or.at(
        footprint, tuple(np.floor(body[:, :2] / frame.cell_size).astype(int).T + radius), bits
    )
    base_bits = np.zeros_like(footprint)
    base_bits[tuple(np.floor(base[:, :2] / frame.cell_size).astype(int).T + radius)] = _NO_SUPPORT
    footprint = dilate(footprint, margin) | dilate(base_bits, margin - 1)
    # The anchor may be anywhere in its cell, which can shift points into the next cell.
    footprint[1:] |= footprint[:-1].copy()
    footprint[:, 1:] |= footprint[:, :-1].copy()
    return footprint


def _rasterize_volume(frame: GridFrame, volume: Volume) -> Array:
    start = volume.to_local(frame.compute_cell_centers())
    step = volume.to_local(frame.origin + frame.axes[2]) - volume.to_local(frame.origin)
    step = np.where(np.abs(step) < 1e-9, 1e-9, step)
    near, far = (-np.sign(step) - start) / step, (np.sign(step) - start) / step
    entry_distance, exit_distance = near.max(axis=-1), far.min(axis=-1)
    return np.where(
        entry_distance < exit_distance,
        frame.get_layer_mask(entry_distance, exit_distance + frame.plane_tolerance),
        np.uint64(0),
    )
