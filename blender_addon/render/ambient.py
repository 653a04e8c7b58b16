"""Ambient passes: one plate per view, and per frame only what the mover changes.

Each frame repeats a few of the plate's samples with the mover in place. Paths that miss the mover
cancel exactly, so the difference is its shadows and reflections alone. Soft changes are filtered
along the trajectory and scale the plate. The mover itself and strong changes are traced in full.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lightdata.photometry import compute_luminance
from lightdata.records import Pose

from ..core.morphology import box_blur, dilate, remove_isolated_pixels
from .change_detection import (
    ChangeDetector,
    apply_soft_change,
    compute_shared_fraction,
    find_mover,
)
from .context import AmbientFrame, ViewContext
from .denoiser import GUIDES
from .engine import Layers
from .masks import MoverMasker
from .stencil import add_bright_neighbors, get_render_window
from .temporal_filter import compute_variance_fractions, filter_frame
from .tracer import (
    SURFACE_LAYERS,
    Samples,
    average_layers,
    copy_layers,
    crop_layers,
    paste_layers,
)
from .white_level import estimate_white

_PROBE_GUIDES = (*GUIDES, "guide_depth")
_MAX_PROBE_COUNT = 8  # distinct sample ranges; frames further apart than this share no samples


@dataclass(frozen=True)
class _ProbeResult:
    difference: np.ndarray  # frame minus plate; zero where `seen`
    seen: np.ndarray  # where a sample hit the mover
    sharp: np.ndarray  # thin shadows


class AmbientPasses:
    """The constructor renders the plate. `weights` are the temporal filter's."""

    def __init__(
        self, context: ViewContext, masker: MoverMasker, weights: np.ndarray, mover_area: float
    ) -> None:
        self._context, self._masker, self._weights = context, masker, weights
        tracer, counts, seed = context.tracer, context.counts, context.seed
        total = counts.get_plate_count(mover_area)
        count = counts.get_probe_count(compute_variance_fractions(weights), mover_area)
        self._full_samples = Samples(seed, 0, counts.full, total)
        starts = range(0, counts.full, count)[: min(len(weights), _MAX_PROBE_COUNT)]
        ranges = [Samples(seed, start, start + count, total) for start in starts]
        names = context.layer_names
        self._probes = [(part, tracer.trace(part, *names, "guide_depth")) for part in ranges]
        mean = average_layers(
            [(count, {n: layers[n] for n in names}) for _, layers in self._probes]
        )
        # The plate at exactly the samples that a frame's full trace takes.
        self._correlated = tracer.add_samples(
            mean, Samples(seed, ranges[-1].stop, counts.full, total)
        )
        self._noisy = tracer.add_samples(self._correlated, Samples(seed, counts.full, total, total))
        color = context.denoiser.denoise(self._noisy)
        self.plate = self._noisy | {"color": color, "depth": masker.plate_depth}
        self._bright = compute_luminance(color) > estimate_white(color)
        self._detector = ChangeDetector(color)

    def render_frames(self, poses: Sequence[Pose]) -> list[AmbientFrame]:
        mover, probes = self._context.render_scene.mover, []
        for index, pose in enumerate(poses):
            mover.set_pose(pose)
            probes.append(self._trace_probe(*self._probes[index % len(self._probes)]))
        differences = [probe.difference for probe in probes]
        excluded = [dilate(probe.seen, 1) for probe in probes]
        frames = []
        for index, (pose, probe) in enumerate(zip(poses, probes, strict=True)):
            difference = filter_frame(differences, excluded, self._weights, index)
            # Filtering would leave a trail of a thin shadow, too narrow to be rejected.
            sharp = np.any([probes[i].sharp for i in np.flatnonzero(self._weights[index])], axis=0)
            np.copyto(difference, probe.difference, where=dilate(sharp, 1)[..., None])
            mover.set_pose(pose)
            frames.append(self._compose_frame(difference, probe))
        return frames

    def _trace_probe(self, samples: Samples, plate: Layers) -> _ProbeResult:
        frame = self._context.tracer.trace(samples, "color", *_PROBE_GUIDES)
        seen = remove_isolated_pixels(find_mover(frame, plate, _PROBE_GUIDES), 2)
        seen |= self._masker.find_bulbs(self._masker.plate_depth)
        difference = frame["color"] - plate["color"]
        np.copyto(difference, 0, where=seen[..., None])
        return _ProbeResult(difference, seen, self._detector.find_sharp(difference, seen))

    def _compose_frame(self, difference: np.ndarray, probe: _ProbeResult) -> AmbientFrame:
        plate, seen = self.plate["color"], probe.seen.copy()
        # A few samples miss pixels that the mover's edge barely covers.
        strong = dilate(seen | probe.sharp, 1) | self._detector.find_strong(difference)
        changed = self._detector.find_faint(difference, strong)
        layers = copy_layers(self.plate | self._noisy, [*self._noisy, "depth"])
        apply_soft_change(layers["color"], difference, plate, changed & ~strong, ~strong)
        mask = self._trace_changes(layers, strong, seen) if strong.any() else np.zeros_like(seen)
        # Fade into the plate at the region's edge, so that the threshold leaves no step.
        fade = np.maximum(2 * box_blur(changed, 1) - 1, dilate(strong, 1)) * changed
        color = self._context.denoiser.denoise(layers)
        color -= plate
        color *= fade[..., None]
        color += plate
        return self._context.create_frame(layers | {"color": color}, mask, seen | mask)

    def _trace_changes(self, layers: Layers, strong: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Trace `strong` in full into `layers`, add to `seen`, and return the mover's mask."""
        holes = add_bright_neighbors(strong, self._bright)
        names = (*self._noisy, *SURFACE_LAYERS)
        traced = self._context.tracer.trace(self._full_samples, *names, region=holes)
        window = get_render_window(holes)
        inside, correlated = strong[window], crop_layers(self._correlated, window)
        seen[window] |= inside & find_mover(traced, correlated, GUIDES)
        # The plate's further samples cancel the noise of the paths that it shares with the frame.
        color = np.where(inside[..., None], traced["color"], correlated["color"])
        shared = compute_shared_fraction(color, correlated["color"]) * ~seen[window]
        color += shared[..., None] * (self._noisy["color"][window] - correlated["color"])
        target = crop_layers(layers, window)
        paste_layers({"color": target.pop("color")}, {"color": color}, inside)
        paste_layers(target, traced, seen[window])
        index = np.zeros_like(layers["depth"])
        index[window] = traced["index"] * inside[..., None]
        return self._masker.compute_mask(index, layers["depth"], seen)
