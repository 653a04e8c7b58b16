"""Baking a fixture's emitter proxy from renders of it in an empty black scene."""

import dataclasses
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from lightdata.photometry import compute_luminance
from lightdata.records import Pose

from ..blender import compat
from ..core.recipe import Recipe
from ..fixtures.mover import Mover
from .emitter_fit import EmitterProxy, RadianceSamples, fit_emitter_proxy
from .emitter_proxy import use_emitter_proxy
from .engine import enable_readback, render_layers
from .settings import apply_transport

_DIRECTION_COUNT = 32
_RESOLUTION = 96
_SAMPLE_COUNT = 6
_MIN_SCATTERED_FRACTION = 0.35  # of the emitted light; below it, sampling the bulb is better
_MAX_RELATIVE_ERROR = 0.12  # RMS over directions; mirrored reflectors exceed it
_LAYERS = ("color", "emission", "position", "normal")


def bake_emitter_proxy(mover: Mover, recipe: Recipe, thread_count: int) -> EmitterProxy | None:
    """Return None if diffuse emitters would not help, or would distribute light differently."""
    mover.set_pose(Pose((0, 0, 0)))
    mover.set_light(1)
    triangles = mover.get_triangles()
    with _create_bake_scene(mover, recipe, thread_count) as scene:
        views = _render_directions(scene, triangles, _SAMPLE_COUNT, *_LAYERS)
        scattered = views["color"] - views["emission"]
        total, emitted = _sum_luminance(views["color"]), _sum_luminance(views["emission"])
        if (total - emitted).sum() <= _MIN_SCATTERED_FRACTION * total.sum():
            return None
        hit = np.abs(views["normal"]).sum(axis=-1) > 0.1
        normals = views["normal"][hit] / np.linalg.norm(views["normal"][hit], axis=1)[:, None]
        proxy = fit_emitter_proxy(
            triangles, RadianceSamples(views["position"][hit], normals, scattered[hit])
        )
        if proxy is None:
            return None
        with use_emitter_proxy(mover, proxy, scene):
            fitted = (
                _sum_luminance(_render_directions(scene, triangles, 1, "color")["color"]) - emitted
            )
    gain = (total - emitted).sum() / max(fitted.sum(), 1e-12)
    error = np.sqrt(np.mean((gain * fitted + emitted - total) ** 2)) / total.mean()
    return (
        dataclasses.replace(proxy, radiance=gain * proxy.radiance)
        if error < _MAX_RELATIVE_ERROR
        else None
    )


def _sum_luminance(images: np.ndarray) -> np.ndarray:
    return compute_luminance(images).sum(axis=(1, 2), dtype=np.float64)


@contextmanager
def _create_bake_scene(mover: Mover, recipe: Recipe, thread_count: int) -> Iterator[Any]:
    scene = bpy.data.scenes.new("Lumifarm bake")
    apply_transport(scene, dataclasses.replace(recipe, resolution=_RESOLUTION))
    enable_readback(scene, thread_count)
    scene.cycles.filter_width = 0.01  # so that a pixel's color belongs to its position
    camera_data = bpy.data.cameras.new("Lumifarm bake")
    camera_data.type = "ORTHO"
    scene.camera = bpy.data.objects.new("Lumifarm bake", camera_data)
    for part in (scene.camera, mover.root, *mover.meshes, *mover.lights):
        scene.collection.objects.link(part)
    try:
        yield scene
    finally:
        scene.render.use_persistent_data = False
        bpy.data.batch_remove([scene.camera, camera_data, scene])


def _render_directions(
    scene: Any, triangles: np.ndarray, samples: int, *names: str
) -> dict[str, np.ndarray]:
    """Return stacked orthographic images from evenly distributed directions."""
    points = triangles.reshape(-1, 3)
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = 1.05 * float(np.linalg.norm(points - center, axis=1).max())
    camera: Any = scene.camera
    camera.data.ortho_scale, camera.data.clip_end = 2 * radius, 4 * radius + 2
    compat.set_sample_range(scene.cycles, 0, samples, samples)
    images = []
    for index in range(_DIRECTION_COUNT):
        height = 1 - (2 * index + 1) / _DIRECTION_COUNT
        azimuth, ring_radius = index * math.pi * (3 - math.sqrt(5)), math.sqrt(1 - height**2)
        direction = Vector(
            (ring_radius * math.cos(azimuth), ring_radius * math.sin(azimuth), height)
        )
        camera.location = Vector(center) + direction * (radius + 1)
        camera.rotation_euler = direction.to_track_quat("Z", "Y").to_euler()
        scene.cycles.seed = index
        images.append(render_layers(scene, names))
    return {name: np.stack([image[name] for image in images]) for name in names}
