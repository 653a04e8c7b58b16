"""A sample as a loader worker returns it: cropped linear passes and their lighting."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lightdata.records import Box
from trainer.data.augmentation import mirror_box, perturb_mask, sample_crop_window, scale_box
from trainer.data.config import Augmentation
from trainer.data.controls import Color, Controls
from trainer.data.frame_sets import FrameSet
from trainer.data.lighting import (
    Lighting,
    ToneCurve,
    create_lighting_pair,
    sample_lighting,
    sample_tone_curve,
)
from trainer.imaging.boxes import NormalizedBox, Shape, normalize_box
from trainer.imaging.resizing import resize_tensor
from trainer.imaging.tensors import crop_tensor

UNLIT_CUTOUT_PROBABILITY = 0.5


@dataclass(frozen=True)
class LitImage:
    passes: list[Tensor]  # ambient, then direct if there is one, each (3, H, W)
    lighting: Lighting


@dataclass(frozen=True)
class Sample:
    task: str
    real: bool
    name: str
    source: LitImage
    target: LitImage
    cutout: LitImage  # the mover's box, at the resolution that it was stored in
    cutout_mask: Tensor  # (1, h, w)
    controls: Controls
    tone: ToneCurve


@dataclass(frozen=True)
class SampleSpec:
    """The task, output shape and edit of the sample to create from a frame set."""

    task: str
    shape: Shape
    color: Color | None = None
    stops: float | None = None
    real: bool = False


def create_sample(
    frame_set: FrameSet,
    spec: SampleSpec,
    augment: Augmentation,
    white: float,
    rng: np.random.Generator,
) -> Sample:
    """Read the passes of a frame set, then crop, mirror and label them."""
    frames = {
        frame.name: frame for frame in (frame_set.source, frame_set.target, frame_set.cutout_source)
    }
    layers = {name: frame.read_passes() for name, frame in frames.items()}
    height, width = layers[frame_set.source.name][0].shape[-2:]
    boxes = [box for box in (frame_set.source.box, frame_set.target.box) if box]
    window = sample_crop_window(rng, (height, width), spec.shape, boxes, augment.smallest_crop)
    flip = augment.flip and rng.random() < 0.5

    def apply_flip(image: Tensor) -> Tensor:
        # Always copy: for a view, a worker would put the whole cached layer in shared memory.
        return image.flip(-1) if flip else image.clone()

    def augment_box(box: Box | None) -> NormalizedBox | None:
        if box is None:
            return None
        scaled = scale_box(rng, normalize_box(box, window), augment.box_scale)
        return mirror_box(scaled) if flip else scaled

    cropped = {
        name: [
            apply_flip(resize_tensor(crop_tensor(layer, window), spec.shape))
            for layer in layers[name]
        ]
        for name in {frame_set.source.name, frame_set.target.name}
    }
    source = augment_box(frame_set.source.box)
    is_same_frame = frame_set.target.name == frame_set.source.name
    target = source if is_same_frame else augment_box(frame_set.target.box)

    cutout_source, cutout_box = frame_set.cutout_source, frame_set.cutout_source.box
    assert cutout_box, "the cutout source must show the mover"
    cutout = [
        apply_flip(crop_tensor(layer, cutout_box).float()) for layer in layers[cutout_source.name]
    ]
    full_mask = torch.from_numpy(cutout_source.read_mask())[None]
    mask = apply_flip(crop_tensor(full_mask, cutout_box).float())
    if rng.random() < augment.rough_masks:
        mask = perturb_mask(rng, mask)

    lighting = sample_lighting(rng) if augment.light and not spec.real else Lighting()
    before, after = create_lighting_pair(lighting, spec.color, spec.stops)
    is_cutout_unlit = source is None and rng.random() < UNLIT_CUTOUT_PROBABILITY
    if spec.real:
        tone = ToneCurve(white=1.0)  # a photo is already tone-mapped
    elif rng.random() < augment.tone_curves:
        tone = sample_tone_curve(rng, white)
    else:
        tone = ToneCurve(white)
    return Sample(
        task=spec.task,
        real=spec.real,
        name=f"{frame_set.source.name} > {frame_set.target.name}",
        source=LitImage(cropped[frame_set.source.name], before),
        target=LitImage(cropped[frame_set.target.name], after),
        cutout=LitImage(cutout, replace(before, gain=0.0) if is_cutout_unlit else before),
        cutout_mask=mask,
        controls=Controls(source, target, spec.color, spec.stops),
        tone=tone,
    )
