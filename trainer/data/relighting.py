"""Relighting and tone mapping of sample batches, on the training device."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lightdata.photometry import exposure, relight, tone_map
from trainer.data.controls import Controls
from trainer.data.lighting import ToneCurve
from trainer.data.sample import LitImage, Sample

CPU_CHUNK_SIZE = 1 << 18  # number of values; larger chunks exceed the CPU cache


@dataclass(frozen=True)
class Pairs:
    """Display values in [0, 1]."""

    references: Tensor  # (batch, 3, H, W)
    targets: Tensor
    cutouts: list[Tensor]  # each (3, h, w): the mover alone, on black
    controls: list[Controls]


def relight_pairs(samples: Sequence[Sample], device: torch.device | str = "cpu") -> Pairs:
    """Relight and tone-map samples of one shape. Both images of a pair share one exposure."""
    device = torch.device(device)
    first_pass = samples[0].source.passes[0]
    images = torch.empty(2, len(samples), *first_pass.shape, device=device)
    chunk_size = (
        max(1, CPU_CHUNK_SIZE // first_pass.numel()) if device.type == "cpu" else len(samples)
    )
    cutouts = []
    for start in range(0, len(samples), chunk_size):
        cutouts += _relight_chunk(
            samples[start : start + chunk_size], images[:, start : start + chunk_size]
        )
    return Pairs(images[0], images[1], cutouts, [sample.controls for sample in samples])


def _relight_chunk(samples: Sequence[Sample], images: Tensor) -> list[Tensor]:
    """Write the references and targets into `images`, and return the cutouts."""
    device, tones = images.device, [sample.tone for sample in samples]
    height = images.shape[-2]
    strip_height = (
        max(1, CPU_CHUNK_SIZE * height // images[0].numel()) if device.type == "cpu" else height
    )
    strips = [slice(top, top + strip_height) for top in range(0, height, strip_height)]
    lit_images = [sample.source for sample in samples], [sample.target for sample in samples]
    for rows, index in itertools.product(strips, range(2)):
        images[index, :, :, rows] = _combine_passes(lit_images[index], rows, device)

    metered = images[0]
    # A room without its lamp may be dark, and exposing for it would overexpose the inserted lamp.
    if any(insert_flags := [sample.controls.source is None for sample in samples]):
        metered = torch.stack(
            [images[int(is_insert), index] for index, is_insert in enumerate(insert_flags)]
        )
    fixed_white = images.new_tensor([tone.white for tone in tones])[:, None, None, None]
    white = torch.where(fixed_white > 0, fixed_white, exposure(metered.movedim(1, -1)))
    for rows, index in itertools.product(strips, range(2)):
        images[index, :, :, rows] = _apply_tone_curve(images[index, :, :, rows], white, tones)
    return [
        _apply_tone_curve(
            _combine_passes([sample.cutout], slice(None), device), sample_white, [sample.tone]
        )[0]
        * sample.cutout_mask.to(device)
        for sample, sample_white in zip(samples, white, strict=True)
    ]


def _combine_passes(lit_images: Sequence[LitImage], rows: slice, device: torch.device) -> Tensor:
    shape = len(lit_images), *lit_images[0].passes[0][:, rows].shape
    ambient, direct = torch.empty(shape, device=device), torch.empty(shape, device=device)
    for index, lit_image in enumerate(lit_images):  # float16 layers are converted on the device
        ambient[index] = lit_image.passes[0][:, rows].to(device)
        direct[index] = lit_image.passes[1][:, rows].to(device) if len(lit_image.passes) > 1 else 0
    terms = [
        (*lit_image.lighting.alpha, lit_image.lighting.gain, *lit_image.lighting.tint)
        for lit_image in lit_images
    ]
    alpha, gain, tint = ambient.new_tensor(terms)[:, None, None].split([3, 1, 3], -1)
    return relight(ambient.movedim(1, -1), direct.movedim(1, -1), alpha, gain, tint).movedim(-1, 1)


def _apply_tone_curve(linear: Tensor, white: Tensor, tones: Sequence[ToneCurve]) -> Tensor:
    display = tone_map(linear, white)
    if not any(tone.lift or tone.contrast for tone in tones):
        return display
    terms = display.new_tensor([(tone.lift, tone.contrast) for tone in tones])
    lift, contrast = terms.T[..., None, None, None]
    # d + d (1 - d) (lift + contrast (2d - 1)), by Horner's rule and in place.
    curve = (display * (-2 * contrast)).add_(3 * contrast - lift).mul_(display)
    return curve.add_(1 + lift - contrast).mul_(display).clamp_(0, 1)
