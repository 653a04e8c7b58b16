"""Evaluation cases: edits with a ground truth, from held-out renders and photo pairs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lightdata.errors import LumifarmError
from trainer.data.cache import Cache
from trainer.data.controls import Controls
from trainer.data.eval_pairs import PAIR_COUNTS, iter_eval_samples
from trainer.data.photo_frames import read_photo_frames
from trainer.data.photo_pairs import PHOTO_TASKS, PhotoPair
from trainer.data.relighting import relight_pairs
from trainer.data.rendered_pairs import RenderedPairs
from trainer.data.sample import Sample
from trainer.data.sources import DataSources
from trainer.imaging.boxes import normalize_box, to_pixel_box
from trainer.imaging.resizing import resize_tensor
from trainer.imaging.tensors import crop_tensor, to_tensor
from trainer.lightmover.request import EditRequest, create_request


@dataclass(frozen=True)
class EvalCase:
    task: str
    name: str
    request: EditRequest
    truth: Tensor


def iter_rendered_cases(
    datasets: Sequence[RenderedPairs],
    tasks: Iterable[str],
    size: int,
    max_stops: float,
    max_count: int | None,
) -> Iterator[EvalCase]:
    for task in tasks:
        samples = iter_eval_samples(datasets, task, size, max_stops, max_count or PAIR_COUNTS[task])
        yield from iter_sample_cases(samples)


def iter_sample_cases(samples: Iterable[Sample]) -> Iterator[EvalCase]:
    """Convert samples to realistic inputs: quantized to 8 bits, with a mask of the mover."""
    for number, sample in enumerate(samples):
        pair = relight_pairs([sample])
        photo, truth, cutout = (
            (image[0] * 255).round() / 255
            for image in (pair.references, pair.targets, pair.cutouts)
        )
        mask = None
        if source := sample.controls.source:
            mask = torch.zeros(photo.shape[1:], dtype=torch.bool)
            mask_crop = crop_tensor(mask, to_pixel_box(source, (photo.shape[1], photo.shape[2])))
            mask_crop[:] = (
                resize_tensor(sample.cutout_mask, (mask_crop.shape[0], mask_crop.shape[1]))[0] > 0
            )
        request = EditRequest(photo, cutout, sample.controls, mask)
        yield EvalCase(sample.task, f"{sample.task}_{number:03d}", request, truth)


def select_photo_pairs(
    pairs: Sequence[PhotoPair], task: str, max_count: int | None
) -> list[PhotoPair]:
    return [pair for pair in pairs if pair.supports_task(task)][:max_count]


def iter_photo_cases(pairs: Sequence[PhotoPair], max_count: int | None) -> Iterator[EvalCase]:
    for task in PHOTO_TASKS:
        for pair in select_photo_pairs(pairs, task, max_count):
            source, target, cutout_source = read_photo_frames(pair, task, Cache(0))
            image_box = (0, 0, source.pixels.shape[1], source.pixels.shape[0])
            source_box, target_box = (
                box and normalize_box(box, image_box) for box in (source.box, target.box)
            )
            inserted = cutout_source.pixels if task == "insert" else None
            request = create_request(
                source.pixels, Controls(source_box, target_box), cutout_source.read_mask(), inserted
            )
            yield EvalCase(task, pair.name, request, to_tensor(target.pixels))


def reject_training_data(sources: DataSources, trained_fingerprints: set[str]) -> None:
    """Raise if any evaluation data is among a run's `trained_fingerprints`."""
    for rendered in sources.rendered:
        if trained_fingerprints.intersection(rendered.fingerprints):
            raise LumifarmError(f"the run trained on some of the test shots in {rendered.location}")
    for pair in sources.photo_pairs:
        if trained_fingerprints.intersection(pair.compute_fingerprints()):
            raise LumifarmError(f"the run trained on the pair {pair.name}; evaluate on other data")
