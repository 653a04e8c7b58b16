"""Path tracing a scene, one range of samples at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..blender import compat
from ..core.morphology import Window
from .engine import Layers, enable_readback, render_layers
from .stencil import Stencil

# The minimum opacity at which the depth and index passes stop. Cut-outs have none, glass a little.
_ANY_SURFACE_ALPHA, _OPAQUE_ALPHA = 0.02, 0.5
_MIN_STENCIL_ALPHA = 0.5
SURFACE_LAYERS = ("depth", "index")  # from sample 0 alone, which is at the center of its pixel


def crop_layers(layers: Layers, window: Window) -> Layers:
    return {name: layer[window] for name, layer in layers.items()}


def copy_layers(layers: Layers, names: Sequence[str]) -> Layers:
    return {name: layers[name].copy(order="K") for name in names}


def paste_layers(target: Layers, source: Layers, mask: np.ndarray) -> None:
    """Overwrite the `mask` pixels of each layer of `target` with those of `source`."""
    for name, layer in target.items():
        np.copyto(layer, source[name], where=mask[..., None])


def average_layers(parts: Sequence[tuple[int, Layers]]) -> Layers:
    """Return the mean of renders, each given with its sample count."""
    total = sum(count for count, _ in parts)
    (first_count, first), *others = parts
    mean = {name: layer * (first_count / total) for name, layer in first.items()}
    for count, layers in others:
        for name, layer in mean.items():
            layer += layers[name] * (count / total)
    return mean


@dataclass(frozen=True)
class Samples:
    """A range of a sample sequence. Equal ranges give equal paths wherever nothing changed."""

    seed: int
    start: int
    stop: int
    total: int

    @property
    def count(self) -> int:
        return self.stop - self.start


class Tracer:
    def __init__(self, scene: Any, thread_count: int, on_gpu: bool) -> None:
        self._scene, self._bounces = scene, scene.cycles.max_bounces
        scene.cycles.device = "GPU" if on_gpu else "CPU"
        # So strict that only constant pixels stop early, which skips most samples of the stencil.
        scene.cycles.adaptive_threshold, scene.cycles.adaptive_min_samples = 1e-9, 8
        scene.view_layers[0].pass_alpha_threshold = _ANY_SURFACE_ALPHA
        enable_readback(scene, thread_count)
        self._stencil = Stencil(scene)

    def reset_persistent_data(self) -> None:
        """Drop Cycles' persistent data, so that pixels never depend on earlier views."""
        self._stencil.free_geometry()
        self._scene.render.use_persistent_data = False
        self._scene.render.use_persistent_data = True

    def trace_surfaces(self, through_glass: bool = False) -> Layers:
        """Return the `SURFACE_LAYERS` of the whole image."""
        layer = self._scene.view_layers[0]
        if through_glass:
            layer.pass_alpha_threshold = _OPAQUE_ALPHA
        layers = self.trace(Samples(0, 0, 1, 1), *SURFACE_LAYERS, bounce=False)
        if through_glass:
            layer.pass_alpha_threshold = _ANY_SURFACE_ALPHA
        return layers

    def add_samples(self, mean: Layers, samples: Samples) -> Layers:
        """Add `samples` to `mean`, which holds all the earlier samples of their sequence."""
        if not samples.count:
            return mean
        return average_layers([(samples.start, mean), (samples.count, self.trace(samples, *mean))])

    def trace(
        self, samples: Samples, *names: str, region: np.ndarray | None = None, bounce: bool = True
    ) -> Layers:
        """Return the named layers.

        With a `region`, they are cropped to `get_render_window(region)` and undefined outside it.
        """
        cycles = self._scene.cycles
        cycles.seed = samples.seed
        cycles.max_bounces = self._bounces if bounce else 0
        compat.set_sample_range(cycles, samples.start, samples.count, samples.total)
        cycles.use_adaptive_sampling = region is not None
        if region is None:
            return render_layers(self._scene, names)
        self._stencil.set_region(region)
        try:
            layers = render_layers(self._scene, ("alpha", *names))
        finally:
            self._stencil.set_region(None)
        # Compensate for the few samples at a hole's edge that the stencil blocked.
        alpha = np.maximum(layers.pop("alpha"), _MIN_STENCIL_ALPHA)
        for name in layers.keys() - SURFACE_LAYERS:
            layers[name] /= alpha
        return layers
