"""Direct passes: few samples per frame, with the bounced light filtered along the trajectory."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from lightdata.photometry import compute_luminance
from lightdata.records import Pose

from ..core.morphology import box_blur, dilate
from .context import ViewContext
from .denoiser import GUIDES
from .emitter_fit import EmitterProxy
from .emitter_proxy import use_emitter_proxy
from .energy_compensation import EnergyCompensator
from .engine import Layers
from .stencil import add_bright_neighbors, get_render_window
from .temporal_filter import compute_variance_fractions, filter_frame
from .tracer import Samples, average_layers, copy_layers, crop_layers, paste_layers
from .white_level import estimate_white

# Times white.
_SATURATED_LEVEL, _GLINT_LEVEL, _BULB_LEVEL = 1.5, 2.0, 64.0
_GLARE_LEVEL = 16.0  # of bounced light, such as a bulb's image in a mirror's mirror
# Guides of fewer samples are prefiltered, or the denoiser would keep their noise as detail.
_MIN_GUIDE_SAMPLES, _MIN_GLASS_GUIDE_SAMPLES = 48, 256
_FIREFLY_CONTRAST = 2.0  # over the mean of the 5 x 5 neighborhood
_FIRST_HIT = ("emission", "diffuse_light", "diffuse_color", "glossy_light", "glossy_color")


class DirectPasses:
    """`emitter` replaces the light that the fixture's surfaces scatter, if it is not None."""

    def __init__(self, context: ViewContext, emitter: EmitterProxy | None) -> None:
        self._context, self._emitter, self._baked = context, emitter, emitter is not None

    def render_frames(
        self,
        poses: Sequence[Pose],
        weights: np.ndarray,
        seen: Sequence[np.ndarray],
        glass: np.ndarray,
    ) -> list[np.ndarray]:
        """`seen` is where each frame shows the mover, and `glass` where the view shows glass."""
        context, emitter, render_scene = self._context, self._emitter, self._context.render_scene
        counts = context.counts.get_path_counts(compute_variance_fractions(weights), self._baked)
        on_mover = [dilate(region, 1) for region in seen]
        with (
            use_emitter_proxy(render_scene.mover, emitter, render_scene.scene)
            if emitter
            else nullcontext()
        ):
            unshared, bounced, guides = self._trace_room(poses, counts, on_mover, glass)
        excluded = [
            region
            | dilate(compute_luminance(light) > _GLARE_LEVEL * estimate_white(rest + light), 1)
            for region, rest, light in zip(on_mover, unshared, bounced, strict=True)
        ]
        noisy_guides = sum(counts) < _MIN_GUIDE_SAMPLES or (
            bool(glass.any()) and len(poses) * context.counts.full < _MIN_GLASS_GUIDE_SAMPLES
        )
        compensator = EnergyCompensator()
        for index, pose in enumerate(poses):
            render_scene.mover.set_pose(pose)
            noisy = copy_layers(guides, GUIDES) | {"color": unshared.pop(0)}
            noisy["color"] += filter_frame(bounced, excluded, weights, index)
            self._trace_fixture(noisy, on_mover[index])
            denoised = context.denoiser.denoise(noisy, prefilter=noisy_guides)
            compensator.add_frame(noisy["color"], denoised, on_mover[index])
        return compensator.compensate_frames()

    def _trace_room(
        self,
        poses: Sequence[Pose],
        counts: list[int],
        on_mover: list[np.ndarray],
        glass: np.ndarray,
    ) -> tuple[list[np.ndarray], list[np.ndarray], Layers]:
        """Return each frame's unshared light and bounced light, and the guides of the room.

        The ambient pass's guides cannot be used: its albedo shows the sky.
        """
        tracer, unshared, bounced = self._context.tracer, [], []
        guides: Layers = {}
        guide_counts = np.zeros((*glass.shape, 1), np.float32)
        first_hit_count = self._context.counts.get_first_hit_count(self._baked)
        # Samples are best stratified within a block whose size is a power of two.
        block = 2 ** (max(first_hit_count, *counts) - 1).bit_length()
        for index, (pose, count) in enumerate(zip(poses, counts, strict=True)):
            self._context.render_scene.mover.set_pose(pose)
            start = index * block
            paths = Samples(self._context.seed + 1, start, start + count, len(poses) * block)
            layers = tracer.trace(paths, "color", *_FIRST_HIT, *GUIDES)
            first_hit = _sum_first_hit(layers)
            bounced.append(layers["color"] - first_hit)
            if count < first_hit_count:
                # A sample that stops at the first surface costs about a third of a path.
                extra = replace(paths, start=paths.stop, stop=start + first_hit_count)
                more = _sum_first_hit(tracer.trace(extra, *_FIRST_HIT, bounce=False))
                first_hit += (more - first_hit) * (extra.count / first_hit_count)
            unshared.append(first_hit)
            if glass.any():
                self._trace_glass(layers | {"color": first_hit}, glass, index, len(poses))
                np.copyto(bounced[-1], 0, where=glass[..., None])
            weight = np.float32(count) * ~on_mover[index][..., None]
            guide_counts += weight
            for name in GUIDES:
                layers[name] *= weight
                guides[name] = np.add(layers[name], guides.get(name, 0), out=layers[name])
        for total in guides.values():
            total /= np.maximum(guide_counts, 1)
        return unshared, bounced, guides

    def _trace_glass(self, layers: Layers, glass: np.ndarray, index: int, frame_count: int) -> None:
        """Trace `glass` in full into `layers`, for frame `index`.

        Glass reflects one sample in 25, too few at a lower count. Most others leave the room.
        """
        full, names = self._context.counts.full, ("color", *GUIDES)
        samples = Samples(
            self._context.seed + 3, index * full, (index + 1) * full, frame_count * full
        )
        traced = self._context.tracer.trace(samples, *names, region=glass)
        window = get_render_window(glass)
        paste_layers({name: layers[name][window] for name in names}, traced, glass[window])

    def _trace_fixture(self, noisy: Layers, on_mover: np.ndarray) -> None:
        """Trace the fixture and its mirror images into `noisy`, with no shortcut."""
        if not on_mover.any():
            return
        tracer, counts, seed = self._context.tracer, self._context.counts, self._context.seed + 2
        total = counts.get_rim_count(self._baked)
        traced = tracer.trace(Samples(seed, 0, counts.full, total), *noisy, region=on_mover)
        window = get_render_window(on_mover)
        paste_layers(crop_layers(noisy, window), traced, on_mover[window])
        # One sample more or less on a bulb turns a pixel at its rim from dark to white.
        # The same holds for glints on glass and metal, but not for the even glow of a shade.
        level = compute_luminance(noisy["color"]) / estimate_white(noisy["color"])
        saturated = level > _SATURATED_LEVEL
        rim = on_mover & dilate(level > (_BULB_LEVEL if self._baked else _GLINT_LEVEL), 1)
        rim &= ~saturated
        # Among the cleaner pixels around them, the denoiser would keep fireflies as detail.
        local = level[window]
        fireflies = np.zeros_like(rim)
        fireflies[window] = local > np.maximum(_FIREFLY_CONTRAST * box_blur(local, 2), 0.5)
        rim |= on_mover & dilate(fireflies & on_mover, 1) & (level < _BULB_LEVEL)
        if rim.any():
            holes, extra = (
                add_bright_neighbors(rim, saturated),
                Samples(seed, counts.full, total, total),
            )
            window = get_render_window(holes)
            target, traced = crop_layers(noisy, window), tracer.trace(extra, *noisy, region=holes)
            mean = average_layers([(counts.full, target), (extra.count, traced)])
            paste_layers(target, mean, rim[window])


def _sum_first_hit(layers: Layers) -> np.ndarray:
    """Return the light that reaches the first surface straight from an emitter. Reuses memory."""
    emission, diffuse, diffuse_color, glossy, glossy_color = (layers[name] for name in _FIRST_HIT)
    emission += np.multiply(diffuse, diffuse_color, out=diffuse)
    emission += np.multiply(glossy, glossy_color, out=glossy)
    return emission
