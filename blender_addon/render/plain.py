"""Passes with no shortcut: one render each per frame."""

from collections.abc import Sequence

import numpy as np

from lightdata.records import Pose

from .change_detection import find_mover
from .context import AmbientFrame, ViewContext
from .denoiser import GUIDES
from .energy_compensation import EnergyCompensator
from .masks import MoverMasker
from .tracer import SURFACE_LAYERS, Samples

# Below this many samples per pass, a GPU is expected to spend longer starting the shortcuts'
# seven renders a frame than tracing two plain ones.
_MIN_GPU_SAMPLES = 512 * 512 * 64
# The mover is traced in full anyway, so above this fraction of the image little is saved.
_MAX_MOVER_AREA = 0.4


def should_trace_plainly(samples_per_pass: int, mover_area: float, on_gpu: bool) -> bool:
    """Decide from the view alone, never from a clock, so that CPU pixels are reproducible."""
    return mover_area > _MAX_MOVER_AREA or (on_gpu and samples_per_pass < _MIN_GPU_SAMPLES)


class PlainPasses:
    """The constructor renders the plate. Frames repeat its samples, so noise does not flicker."""

    def __init__(self, context: ViewContext, masker: MoverMasker) -> None:
        self._context, self._masker = context, masker
        self._samples = Samples(context.seed, 0, context.counts.full, context.counts.full)
        layers = context.tracer.trace(self._samples, *context.layer_names)
        color = context.denoiser.denoise(layers, prefilter=True)
        self.plate = layers | {"color": color, "depth": masker.plate_depth}

    def render_frames(self, poses: Sequence[Pose]) -> list[AmbientFrame]:
        context, frames = self._context, []
        for pose in poses:
            context.render_scene.mover.set_pose(pose)
            layers = context.tracer.trace(self._samples, *context.layer_names, *SURFACE_LAYERS)
            seen = find_mover(layers, self.plate, GUIDES)
            mask = self._masker.compute_mask(layers["index"], layers["depth"], seen)
            layers["color"] = context.denoiser.denoise(layers, prefilter=True)
            frames.append(context.create_frame(layers, mask, seen | mask))
        return frames


def render_plain_direct(
    context: ViewContext, poses: Sequence[Pose], seen: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """`seen` is where each frame shows the mover."""
    samples = Samples(context.seed + 1, 0, context.counts.full, context.counts.full)
    compensator = EnergyCompensator()
    for pose, region in zip(poses, seen, strict=True):
        context.render_scene.mover.set_pose(pose)
        noisy = context.tracer.trace(samples, "color", *GUIDES)
        compensator.add_frame(
            noisy["color"], context.denoiser.denoise(noisy, prefilter=True), region
        )
    return compensator.compensate_frames()
