"""The mover's mask: its body and its bulbs. The room's clear glass hides neither."""

import math

import bpy
import numpy as np
from mathutils import Vector

from ..core.morphology import box_blur, dilate
from .render_scene import MOVER_INDEX, RenderScene
from .tracer import Tracer

_MAX_PANE_THICKNESS = 0.05  # meters


class MoverMasker:
    """Construct it while the mover is hidden. Depth and index layers are (height, width, 1)."""

    def __init__(self, render_scene: RenderScene, tracer: Tracer) -> None:
        self._render_scene, self._tracer = render_scene, tracer
        self.plate_depth, behind = (tracer.trace_surfaces(x)["depth"] for x in (False, True))
        self._pane = (behind > self.plate_depth + _MAX_PANE_THICKNESS)[..., 0]
        self.glass = dilate(self._pane, 1)

    def compute_mask(self, index: np.ndarray, depth: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """`seen` is where any sample hit the mover, which may be behind glass."""
        body = index[..., 0] == MOVER_INDEX
        candidates = seen & self.glass
        if (candidates & ~dilate(body, 1)).any() and self._is_behind_glass(candidates & ~body):
            behind = self._tracer.trace_surfaces(through_glass=True)
            hit = behind["index"][..., 0] == MOVER_INDEX
            # A sample that the glass reflects stops there, and would leave a hole.
            reflected = ~hit & (behind["depth"] < depth + _MAX_PANE_THICKNESS)[..., 0]
            body |= hit | (reflected & candidates & (box_blur(hit, 1) > 0.3))
            depth = behind["depth"]
        return body | self.find_bulbs(depth)

    def _is_behind_glass(self, pixels: np.ndarray) -> bool:
        """Return whether any of the mover's bounding box is deeper than the glass at `pixels`."""
        bpy.context.view_layer.update()
        to_camera = self._render_scene.camera.matrix_world.inverted()
        max_depth = max(
            -(to_camera @ mesh.matrix_world @ Vector(corner)).z
            for mesh in self._render_scene.mover.meshes
            for corner in mesh.bound_box
        )
        return bool((self.plate_depth[..., 0][pixels & self._pane] < max_depth).any())

    def find_bulbs(self, depth: np.ndarray) -> np.ndarray:
        """Return the pixels whose center sees a bulb in front of `depth`.

        Bulbs are lights, which Cycles' index pass omits.
        """
        camera, size = self._render_scene.camera, len(depth)
        mask = np.zeros((size, size), bool)
        bpy.context.view_layer.update()
        slopes = ((np.arange(size) + 0.5) / size * 2 - 1) * math.tan(camera.data.angle / 2)
        for bulb in self._render_scene.mover.lights:
            x, y, z = camera.matrix_world.inverted() @ bulb.matrix_world.translation
            radius = bulb.data.shadow_soft_size
            # Only rows and columns whose plane through the camera cuts the sphere.
            rows, columns = (
                np.flatnonzero((offset + slopes * z) ** 2 < radius**2 * (slopes**2 + 1))
                for offset in (-y, x)
            )
            right, up = slopes[None, columns], -slopes[rows, None]
            lengths = right**2 + up**2 + 1
            nearest = (right * x + up * y - z) / lengths
            inside = radius**2 - (x * x + y * y + z * z - nearest**2 * lengths)
            surface = nearest - np.sqrt(inside.clip(0, None) / lengths)
            pixels = np.ix_(rows, columns)
            mask[pixels] |= (inside > 0) & (surface > 0) & (surface < depth[..., 0][pixels])
        return mask
