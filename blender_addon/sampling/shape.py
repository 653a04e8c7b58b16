"""The mover's shape, reduced to the point sets that sampling tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lightdata.records import Mount, Pose, Quaternion, Vector

from ..core.geometry import (
    Array,
    compute_cell_keys,
    compute_lengths,
    compute_normals_and_areas,
    cover_with_points,
    sample_surface_points,
    subsample_evenly,
)

SUPPORT_NORMALS = {"floor": (0, 0, 1), "table": (0, 0, 1), "wall": (0, 1, 0), "ceiling": (0, 0, -1)}


@dataclass(frozen=True, eq=False)
class MoverShape:
    """Create one per mover, since it caches its derived data."""

    triangles: Array  # (n, 3, 3) in the anchor's frame
    mount: Mount
    bulb: Vector | None = None

    @cached_property
    def vertices(self) -> Array:
        return np.asarray(self.triangles, float).reshape(-1, 3)

    @cached_property
    def size(self) -> Array:
        return np.ptp(self.vertices, axis=0)

    @cached_property
    def center(self) -> Array:
        """The surface centroid, which for a lamp is in its shade rather than its pole or cord."""
        return self.samples.mean(axis=0)

    @cached_property
    def protrusion(self) -> float:
        """The maximum distance from its support."""
        return float((self.vertices @ SUPPORT_NORMALS[self.mount]).max())

    @cached_property
    def spacing(self) -> float:
        return float(max(self.size.max() / 70, 0.002))

    @cached_property
    def points(self) -> Array:
        """Points about `spacing` apart on the whole surface, including thin parts."""
        points = cover_with_points(self.vertices.reshape(-1, 3, 3), 0.7 * self.spacing)[0]
        return points[
            np.unique(compute_cell_keys(points, 0.7 * self.spacing), return_index=True)[1]
        ]

    @cached_property
    def base(self) -> Array:
        """The points that touch its support."""
        points = np.concatenate([self.points, self.vertices])
        heights = points @ SUPPORT_NORMALS[self.mount]
        points = points[heights < heights.min() + 0.012]
        return points[np.unique(compute_cell_keys(points, 0.01), return_index=True)[1]]

    @cached_property
    def contact_points(self) -> Array:
        """A few points of the base, including the outermost, projected to the contact plane."""
        normal = np.array(SUPPORT_NORMALS[self.mount])
        directions = np.argwhere(np.ones((3, 3, 3))) - 1
        outermost = self.base[np.unique((self.base @ directions.T).argmax(axis=0))]
        contact_points = np.concatenate(
            [subsample_evenly(outermost, 10), subsample_evenly(self.base, 5)]
        )
        return contact_points - np.outer(contact_points @ normal, normal)

    @cached_property
    def samples(self) -> Array:
        """A few points distributed by area, which represent it in visibility tests."""
        triangles = self.vertices.reshape(-1, 3, 3)
        triangles = triangles[np.argsort(triangles[:, :, 2].sum(axis=1), kind="stable")]
        return sample_surface_points(
            triangles, compute_normals_and_areas(triangles)[1], 20, np.random.default_rng(0)
        )

    @cached_property
    def bounding_spheres(self) -> tuple[Array, Array]:
        """The centers and radii of spheres that together contain it."""
        size = max(float(np.prod(self.size + 0.05)) ** (1 / 3) / 4, 0.05)
        _, sphere_indices, counts = np.unique(
            compute_cell_keys(self.points, size), return_inverse=True, return_counts=True
        )
        centers = np.stack(
            [np.bincount(sphere_indices, column) / counts for column in self.points.T], axis=1
        )
        radii = np.zeros(len(centers))
        np.maximum.at(radii, sphere_indices, compute_lengths(self.points - centers[sphere_indices]))
        return centers, radii + self.spacing


def compute_rotation_matrix(rotation: Quaternion) -> Array:
    w, x, y, z = np.divide(rotation, np.linalg.norm(rotation))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def transform_points(points: Array, poses: Sequence[Pose]) -> Array:
    """Return `points` in room coordinates at each pose, shaped (poses, points, 3)."""
    return np.array(
        [points @ compute_rotation_matrix(pose.rotation).T + pose.location for pose in poses]
    )


def rotate_about_z(points: Array, yaws: Array) -> Array:
    """Return `points` rotated about Z by each yaw in radians, shaped (yaws, points, 3)."""
    plane = np.exp(1j * yaws)[:, None] * (points[:, 0] + 1j * points[:, 1])
    return np.stack([plane.real, plane.imag, np.broadcast_to(points[:, 2], plane.shape)], axis=-1)


def compute_wall_yaw(normal: Array) -> float:
    """Return the yaw at which a wall lamp faces along the wall's `normal`."""
    return float(np.arctan2(normal[1], normal[0]) - np.pi / 2)


def create_pose(location: Array, yaw: float, tilt: float = 0.0) -> Pose:
    """Rotate by `tilt` about X, then by `yaw` about Z. Rounding keeps the record short."""
    (cz, cx), (sz, sx) = np.cos([yaw / 2, tilt / 2]), np.sin([yaw / 2, tilt / 2])
    w, i, j, k = np.round([cz * cx, cz * sx, sz * sx, sz * cx], 7).tolist()
    x, y, z = np.round(location, 5).tolist()
    return Pose((x, y, z), (w, i, j, k))
