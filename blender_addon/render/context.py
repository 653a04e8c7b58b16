"""What the passes of one view are rendered with, and what they return."""

from dataclasses import dataclass

import numpy as np

from .denoiser import GUIDES, Denoiser
from .engine import Layers
from .render_scene import RenderScene
from .sample_counts import SampleCounts
from .tracer import Tracer


@dataclass(frozen=True)
class AmbientFrame:
    layers: Layers  # the denoised "color", and the recipe's extra passes
    mask: np.ndarray
    seen: np.ndarray  # the mask, and wherever else the mover is visible, as in mirrors


@dataclass(frozen=True)
class ViewContext:
    render_scene: RenderScene
    tracer: Tracer
    denoiser: Denoiser
    counts: SampleCounts
    seed: int
    extra_passes: tuple[str, ...]

    @property
    def layer_names(self) -> tuple[str, ...]:
        """The layers of an ambient pass that are means over samples."""
        return ("color", *GUIDES, *(["normal"] if "normal" in self.extra_passes else []))

    def create_frame(self, layers: Layers, mask: np.ndarray, seen: np.ndarray) -> AmbientFrame:
        stored = {name: layers[name] for name in ("color", *self.extra_passes)}
        return AmbientFrame(stored, mask, seen)
