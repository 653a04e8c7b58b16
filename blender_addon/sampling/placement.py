"""Finds the cells of a support where a mover fits."""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array
from .occupancy_grid import rasterize_mover
from .rays import RayCaster
from .shape import MoverShape, compute_wall_yaw, rotate_about_z
from .supports import Support

MIN_PENDANT_HEIGHT = 1.4  # from the floor to the bottom of a ceiling lamp
_PENDANT_CLEARANCE = 0.4  # above a table or a cabinet
_SCONCE_HEIGHT_RANGE = (1.4, 2.05)
_MIN_FLOOR_HEADROOM = 1.0  # keeps floor movers from being placed under a table
_MARGINS = {"floor": 1, "table": 1, "wall": 3, "ceiling": 2}  # in cells
_MAX_YAW_CHANGE = np.radians(50)


@dataclass(frozen=True, eq=False)
class Placement:
    """The cells of a support where the mover is collision-free over a range of yaws."""

    support: Support
    free: Array
    yaws: tuple[float, float]

    def sample_positions(self, count: int, rng: np.random.Generator) -> Array:
        """Return random positions in free cells, in the grid's coordinates."""
        cells = np.argwhere(self.free)
        cells = cells[rng.integers(len(cells), size=count)]
        return (cells + rng.random((count, 2))) * self.support.grid.frame.cell_size

    def is_free(self, positions: Array) -> Array:
        return self.free[self.support.grid.frame.get_cell_indices(positions)]


def compute_required_depth(shape: MoverShape) -> float:
    """Return the depth of the occupancy grid that this mover requires."""
    return shape.protrusion + _get_clearance(shape) + 0.1


def compute_placement(
    support: Support,
    shape: MoverShape,
    allow_rotation: bool,
    rng: np.random.Generator,
    yaw: float | None = None,
) -> Placement:
    """Compute the free cells, starting at `yaw` or a random yaw. A wall determines the yaw."""
    grid, patch = support.grid, support.patch
    frame = grid.frame
    anchors = grid.preferred if patch.is_marked_for_use else support.cells
    if shape.mount == "wall":
        start_yaw = end_yaw = compute_wall_yaw(patch.normal)
        heights = frame.compute_cell_centers()[..., 2] + shape.center[2] - patch.floor_height
        anchors = (
            anchors & (heights > _SCONCE_HEIGHT_RANGE[0]) & (heights < _SCONCE_HEIGHT_RANGE[1])
        )
    else:
        start_yaw = rng.uniform(-np.pi, np.pi) if yaw is None else yaw
        end_yaw = (
            start_yaw + allow_rotation * rng.choice([-1, 1]) * rng.uniform(0.3, 1) * _MAX_YAW_CHANGE
        )
    arc_length = abs(end_yaw - start_yaw) * np.hypot(*shape.points[:, :2].T).max()
    yaws = np.linspace(
        start_yaw, end_yaw, int(arc_length / frame.cell_size) + 2 if arc_length else 1
    )
    body = rotate_about_z(shape.points, yaws).reshape(-1, 3) @ frame.axes.T
    # All of a sconce needs a wall behind it; otherwise its shade could overlap a window.
    base = (
        body
        if shape.mount == "wall"
        else rotate_about_z(shape.base, yaws).reshape(-1, 3) @ frame.axes.T
    )
    margin = _MARGINS[shape.mount] + int(shape.spacing / 2 / frame.cell_size)
    footprint = rasterize_mover(frame, body, base, margin, _get_clearance(shape))
    return Placement(
        support, grid.find_free_cells(support.cells, anchors, footprint), (start_yaw, end_yaw)
    )


def snap_to_support(
    rays: RayCaster, support: Support, shape: MoverShape, positions: Array, yaws: Array
) -> Array | None:
    """Return anchors exactly on the surface, or None if too few contact points are supported."""
    frame = support.grid.frame
    normal, ray_offset = frame.axes[2], frame.plane_tolerance + 0.004
    anchors = frame.to_world(positions)
    contact_points = anchors[:, None] + rotate_about_z(shape.contact_points, yaws)
    heights = (
        ray_offset
        - rays.cast_rays(contact_points + ray_offset * normal, -normal, 2 * ray_offset)[0]
    )
    if (np.isfinite(heights).mean(axis=1) < 0.75).any():  # the others may be over a joint
        return None
    return anchors + np.outer(heights.max(axis=1), normal)


def _get_clearance(shape: MoverShape) -> float:
    if shape.mount == "floor":
        return max(_MIN_FLOOR_HEADROOM - shape.protrusion, 0.02)
    return {"table": 0.0, "wall": 0.25, "ceiling": _PENDANT_CLEARANCE}[shape.mount]
