"""Measures a prepared fixture's light by rendering, independently of the preparation code."""

import math
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from blender_addon.blender import compat
from blender_addon.fixtures.material_probe import render_pixels
from blender_addon.fixtures.mover import load_mover
from lightdata.photometry import compute_luminance


class LightMeter:
    """A fixture in an otherwise empty, dark scene. The constructor replaces the open file."""

    def __init__(self, directory: Path) -> None:
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        self.scene = scene = bpy.context.scene
        self.mover = load_mover(directory, scene.collection)
        low, high = np.array(self.mover.record.bounds)
        self.center, self.diagonal = (low + high) / 2, float(np.linalg.norm(high - low))
        scene.render.engine = "CYCLES"
        scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
        scene.cycles.sample_clamp_indirect = scene.cycles.light_sampling_threshold = 0
        scene.cycles.diffuse_bounces, scene.cycles.transparent_max_bounces = 12, 64
        scene.camera = bpy.data.objects.new("Meter", bpy.data.cameras.new("Meter"))
        scene.collection.objects.link(scene.camera)

    def measure_watts(self, samples: int = 16, mounted: bool = False) -> np.ndarray:
        """Return the flux per channel that reaches a sphere around the fixture.

        With `mounted`, a wall or ceiling fixture is placed against a plane of reflectance 0.7.
        """
        mount, radius = self.mover.record.mount, 1.2 * self.diagonal
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=4, radius=radius, location=self.center)
        sphere = _assign_diffuse_material(1.0)
        sphere.visible_diffuse = sphere.visible_glossy = sphere.visible_transmission = False
        added, hidden = [sphere], [*self.mover.meshes, *self.mover.lights]
        if mounted and mount in ("wall", "ceiling"):
            location, tilt = (
                ((0, -0.001, 0), math.pi / 2) if mount == "wall" else ((0, 0, 0.001), 0)
            )
            bpy.ops.mesh.primitive_plane_add(
                size=4 * radius, location=location, rotation=(tilt, 0, 0)
            )
            added.append(_assign_diffuse_material(0.7))
            added[-1].visible_camera = False
        camera = self.scene.camera
        camera.location, camera.rotation_euler = self.center, (math.pi / 2, 0, 0)
        camera.data.type, camera.data.panorama_type = "PANO", "EQUIRECTANGULAR"
        for obj in hidden:
            obj.visible_camera = False
        pixels = self._render(48, 24, samples)
        for obj in hidden:
            obj.visible_camera = True
        bpy.data.batch_remove(added)
        rings = np.sin((np.arange(24) + 0.5) / 24 * math.pi)
        radiance = np.average(pixels.mean(axis=1), axis=0, weights=rings)
        return math.pi * radiance * 4 * math.pi * radius**2

    def measure_peak_radiance(self) -> float:
        """Return the radiance of the brightest point visible from typical viewpoints in a room."""
        camera, peak = self.scene.camera, 0.0
        camera.data.type, camera.data.ortho_scale = "ORTHO", self.diagonal
        elevation = {"ceiling": -0.6, "wall": -0.2, "floor": -0.25}.get(
            self.mover.record.mount, 0.0
        )
        for azimuth in (0.9, -0.9) if self.mover.record.mount == "wall" else (0.5, 2.6, 4.7):
            view = np.array([math.sin(azimuth), math.cos(azimuth), math.tan(elevation)]) * math.cos(
                elevation
            )
            camera.location = self.center + view * self.diagonal
            camera.rotation_euler = (math.pi / 2 - elevation, 0, math.pi - azimuth)
            luminances = np.sort(compute_luminance(self._render(32, 32, 4)), axis=None)
            peak = max(peak, float(luminances[-2]))
        return peak

    def _render(self, width: int, height: int, samples: int) -> np.ndarray:
        self.scene.render.resolution_x, self.scene.render.resolution_y = width, height
        self.scene.cycles.samples, self.scene.render.use_persistent_data = samples, True
        return render_pixels(self.scene)[..., :3]


def _assign_diffuse_material(reflectance: float) -> Any:
    """Make the active object perfectly diffuse, and return it."""
    material = bpy.data.materials.new("Paint")
    tree = compat.ensure_node_tree(material)
    diffuse = tree.nodes.new("ShaderNodeBsdfDiffuse")
    diffuse.inputs["Color"].default_value = (reflectance, reflectance, reflectance, 1)
    tree.links.new(diffuse.outputs[0], tree.get_output_node("CYCLES").inputs["Surface"])
    obj = bpy.context.view_layer.objects.active
    obj.data.materials.append(material)
    return obj
