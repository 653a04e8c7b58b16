"""Cycles as a render engine whose passes are read straight from memory.

`Render Result` has no readable pixels, but an engine can read its own result.
"""

import atexit
from collections.abc import Collection
from functools import cache
from typing import Any, ClassVar

import bpy
import numpy as np

from ..blender import compat
from ..blender.images import to_planar

Layers = dict[str, np.ndarray]  # each (height, width, channels), top row first

# Per layer: the render pass, by its Blender 5 name, and the view layer property that enables it.
_PASSES = {
    "color": ("Combined", "use_pass_combined"),
    "alpha": ("Combined", "use_pass_combined"),
    "albedo": ("Denoising Albedo", "denoising_store_passes"),
    "guide_normal": ("Denoising Normal", "denoising_store_passes"),
    "guide_depth": ("Denoising Depth", "denoising_store_passes"),
    "normal": ("Normal", "use_pass_normal"),
    "position": ("Position", "use_pass_position"),
    "depth": ("Depth", "use_pass_z"),
    "index": ("Object Index", "use_pass_object_index"),
    "emission": ("Emission", "use_pass_emit"),
    "diffuse_light": ("Diffuse Direct", "use_pass_diffuse_direct"),
    "diffuse_color": ("Diffuse Color", "use_pass_diffuse_color"),
    "glossy_light": ("Glossy Direct", "use_pass_glossy_direct"),
    "glossy_color": ("Glossy Color", "use_pass_glossy_color"),
}


class _ReadbackEngine(bpy.types.RenderEngine):
    """Delegates to Cycles' engine class, which Blender does not allow to be subclassed."""

    bl_idname = bl_label = "LUMIFARM_CYCLES"
    bl_use_exclude_layers = True
    session: Any = None
    passes: ClassVar[dict[str, np.ndarray]] = {}  # of the last render, bottom row first

    def __del__(self) -> None:
        if vars(self).get("session"):
            _import_cycles().engine.free(self)

    def update(self, data: Any, depsgraph: Any) -> None:
        _import_cycles().CyclesRender.update(self, data, depsgraph)

    def update_render_passes(self, scene: Any, view_layer: Any) -> None:
        _import_cycles().CyclesRender.update_render_passes(self, scene, view_layer)

    def render(self, depsgraph: Any) -> None:
        _import_cycles().CyclesRender.render(self, depsgraph)

    def render_frame_finish(self) -> None:
        _import_cycles().CyclesRender.render_frame_finish(self)
        result = self.get_result()
        for render_pass in result.layers[0].passes:
            shape = (result.resolution_y, result.resolution_x, render_pass.channels)
            pixels = _ReadbackEngine.passes[render_pass.name] = np.empty(shape, np.float32)
            render_pass.rect.foreach_get(pixels.ravel())


def _import_cycles() -> Any:
    import cycles  # importable only after bpy

    return cycles


@cache
def _register_engine() -> None:
    bpy.utils.register_class(_ReadbackEngine)
    # The bpy module hangs at exit while a class is registered.
    atexit.register(bpy.utils.unregister_class, _ReadbackEngine)


def set_thread_count(scene: Any, thread_count: int) -> None:
    """A `thread_count` of 0 uses every core."""
    scene.render.threads_mode = "FIXED" if thread_count else "AUTO"
    scene.render.threads = max(thread_count, 1)


def enable_readback(scene: Any, thread_count: int) -> None:
    """Configure `scene` for `render_layers`. Cycles keeps its scene data between renders."""
    _register_engine()
    render = scene.render
    render.engine = _ReadbackEngine.bl_idname
    render.use_compositing = render.use_sequencer = False
    render.use_persistent_data = render.use_crop_to_border = True
    set_thread_count(scene, thread_count)


def render_scene(scene: Any) -> None:
    """Raise RuntimeError if Blender reports an error or cancels the render."""
    if "FINISHED" not in bpy.ops.render.render(scene=scene.name):
        raise RuntimeError(f"Blender cancelled the render of scene {scene.name!r}")


def render_layers(scene: Any, names: Collection[str]) -> Layers:
    """Render only the passes that the named layers need. A border crops them."""
    _enable_passes(scene.view_layers[0], {_PASSES[name][1] for name in ("color", *names)})
    # Setting Cycles' properties does not tag the scene, and `update_tag` would tag every object.
    scene.render.resolution_percentage = 100
    passes = _ReadbackEngine.passes = {}
    render_scene(scene)
    if "Combined" not in passes or not passes["Combined"][..., 3].any():
        raise RuntimeError("Cycles finished without an error, but rendered no pixels")
    layers = {}
    for name in names:
        pixels = passes[compat.get_pass_name(_PASSES[name][0])][::-1]
        layer = layers[name] = to_planar(pixels[..., 3:] if name == "alpha" else pixels[..., :3])
        if not np.isfinite(layer).all():
            np.nan_to_num(layer, copy=False, nan=0, posinf=0, neginf=0)
    return layers


def _enable_passes(view_layer: Any, enabled: set[str]) -> None:
    for _, name in _PASSES.values():
        owner = view_layer if name.startswith("use_pass") else view_layer.cycles
        if getattr(owner, name) != (name in enabled):
            setattr(owner, name, name in enabled)
