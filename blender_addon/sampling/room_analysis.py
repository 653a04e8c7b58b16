"""The analysis of a room, computed once and shared by its shots."""

import numpy as np

from lightdata.records import Mount

from ..core.geometry import Array, compute_lengths, sample_surface_points, subsample_evenly
from .interior import MIN_HEADROOM, find_interior, sample_visible_surfaces
from .mesh import MARK_AVOID, MARK_USE, Geometry, simplify_geometry
from .rays import RayCaster
from .supports import Patch, Support, find_patches, find_supports, quantize_grid_depth


class RoomAnalysis:
    """Results depend only on the geometry, never on earlier queries."""

    def __init__(self, geometry: Geometry) -> None:
        rng = np.random.default_rng(0)
        self.rays = RayCaster(simplify_geometry(geometry))
        self.interior = find_interior(self.rays, rng)
        self.has_avoid_marks = (
            bool(geometry.get_volumes(MARK_AVOID)) or MARK_AVOID in geometry.attributes["mark"]
        )
        self._patches: dict[Mount, list[Patch]] = {}
        self._supports: dict[tuple[Patch, float], list[Support]] = {}
        self.problem = (
            "" if len(self.interior.viewpoints) else _describe_missing_interior(self.rays.geometry)
        )
        if not self.problem:
            self._surface_samples = sample_visible_surfaces(
                self.rays, self.interior.viewpoints, self._sample_ray_targets(rng), rng
            )

    def get_patches(self, mount: Mount) -> list[Patch]:
        if mount not in self._patches:
            self._patches[mount] = find_patches(
                self.rays, self.interior.viewpoints, self._surface_samples, mount
            )
        return self._patches[mount]

    def get_supports(self, patch: Patch, min_depth: float) -> list[Support]:
        """Return the supports in `patch`, with grids at least `min_depth` meters deep."""
        key = patch, quantize_grid_depth(patch.mount, min_depth)
        if key not in self._supports:
            self._supports[key] = find_supports(self.rays, *key)
        return self._supports[key]

    def compute_interest_weights(self, points: Array) -> Array:
        """Return weights from 0.2 in empty space to 1 near furniture, which casts shadows."""
        surface_samples = self._surface_samples
        height = surface_samples.points[:, 2] - surface_samples.floor_heights
        furniture = surface_samples.points[
            (surface_samples.normals[:, 2] > 0.5) & (height > 0.3) & (height < 1.3)
        ]
        distances = compute_lengths(points[:, None, :2] - subsample_evenly(furniture, 120)[:, :2])
        return np.interp(distances.min(axis=1, initial=9.0), [1.0, 2.8], [1.0, 0.2])

    def intersects_avoided_volume(self, points: Array) -> bool:
        return any(
            volume.contains(points).any() for volume in self.rays.geometry.get_volumes(MARK_AVOID)
        )

    def _sample_ray_targets(self, rng: np.random.Generator) -> Array:
        """Return points on what random rays could miss: table tops and the artist's marks."""
        geometry, viewpoints = self.rays.geometry, self.interior.viewpoints
        horizontal = np.flatnonzero(
            (np.abs(self.rays.normals[:, 2]) > 0.999) & (self.rays.areas > 1e-4)
        )
        centers = geometry.triangles[horizontal].mean(axis=1)
        near = np.zeros(len(horizontal), bool)
        for viewpoint in viewpoints:
            offsets = centers - viewpoint
            near |= (np.abs(offsets[:, 2] - 0.85) < 0.6) & (compute_lengths(offsets) < 3)
        targets = [np.empty((0, 3))]
        marked = np.flatnonzero(geometry.attributes["mark"] == MARK_USE)
        for indices, count in ((horizontal[near], 500), (marked, 200)):
            if len(indices):
                weights = np.minimum(self.rays.areas[indices], 1.0)
                targets.append(
                    sample_surface_points(geometry.triangles[indices], weights, count, rng)
                )
        for volume in geometry.get_volumes(MARK_USE):
            targets.append(rng.uniform(-1, 1, (60, 3)) @ volume.matrix[:3, :3].T)
            targets[-1] += volume.matrix[:3, 3]
        return np.concatenate(targets)


def _describe_missing_interior(geometry: Geometry) -> str:
    if not len(geometry.triangles):
        return "the room has no surfaces"
    x, y, z = np.ptp(geometry.triangles.reshape(-1, 3), axis=0)
    return (
        f"found no floor with walls around it and {MIN_HEADROOM} m of headroom in a model that "
        f"measures {x:.3g} x {y:.3g} x {z:.3g} m; check its scale and that Z is up"
    )
