"""Blender's Open Image Denoise, on arrays."""

from pathlib import Path

import bpy
import numpy as np

from ..blender import compat
from ..blender.images import create_image, fill_image, read_uncompressed_exr
from ..core.recipe import Recipe
from .engine import Layers, render_scene, set_thread_count

GUIDES = ("albedo", "guide_normal")
_OUTPUT_NAME = "denoised"


class Denoiser:
    """Composites in a scene of its own, so that Cycles keeps the room's scene data."""

    def __init__(
        self, scratch_directory: Path, recipe: Recipe, thread_count: int, on_gpu: bool
    ) -> None:
        self._scratch_directory, self._is_enabled = scratch_directory, recipe.denoise
        resolution = recipe.resolution
        scene = self._scene = bpy.data.scenes.new("Lumifarm denoiser")
        scene.render.engine = "CYCLES"
        scene.render.resolution_x = scene.render.resolution_y = resolution
        scene.render.resolution_percentage = 100
        scene.render.use_compositing, scene.render.use_sequencer = True, False
        scene.render.compositor_device = "CPU"
        set_thread_count(scene, thread_count)
        if hasattr(scene.render, "compositor_denoise_device"):
            scene.render.compositor_denoise_device = "GPU" if on_gpu else "CPU"
        scene.camera = bpy.data.objects.new("Unused", bpy.data.cameras.new("Unused"))
        tree = compat.create_compositor_tree(scene)
        self._node = tree.nodes.new("CompositorNodeDenoise")
        # The images are reused: adding or removing one makes Cycles synchronize every object.
        self._images = {}
        for name, socket in zip(("color", *GUIDES), ("Image", "Albedo", "Normal"), strict=True):
            source = tree.nodes.new("CompositorNodeImage")
            source.image = self._images[name] = create_image(resolution, resolution)
            tree.links.new(source.outputs["Image"], self._node.inputs[socket])
        output = compat.add_exr_output(tree, str(scratch_directory), _OUTPUT_NAME)
        tree.links.new(self._node.outputs[0], output)

    def denoise(self, layers: Layers, prefilter: bool = False) -> np.ndarray:
        """Return the denoised "color" layer. `layers` also holds the `GUIDES`.

        `prefilter` denoises the guides first, which triples the cost.
        """
        color = np.maximum(layers["color"], 0)  # shared samples can overshoot
        if not self._is_enabled:
            return color
        compat.set_denoise_prefilter(self._node, prefilter)
        for name, image in self._images.items():
            fill_image(image, color if name == "color" else layers[name])
        render_scene(self._scene)
        path = next(self._scratch_directory.glob(f"{_OUTPUT_NAME}*.exr"), None)
        if path is None:
            raise RuntimeError(
                f"Blender wrote no denoised image to {self._scratch_directory}; is it full?"
            )
        denoised = read_uncompressed_exr(path, *color.shape[:2])
        path.unlink()
        validate_denoised(color, denoised)
        return denoised


def validate_denoised(noisy: np.ndarray, denoised: np.ndarray) -> None:
    """The Denoise node reports no failure: it outputs its input, zeros or uninitialized memory."""
    if noisy.min() == noisy.max():
        return
    if np.array_equal(noisy, denoised):
        raise RuntimeError("the denoiser failed: its output equals its input")
    # A mostly black image can be denoised to black.
    is_black = not denoised.any() and np.count_nonzero(noisy) > noisy.size / 2
    if is_black or not np.isfinite(denoised).all():
        raise RuntimeError("the denoiser failed: its output is black or not finite")
