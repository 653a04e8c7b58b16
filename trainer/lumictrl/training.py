"""Starting or resuming a LumiCtrl run, from a photo or from rendered datasets."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lightdata.errors import LumifarmError
from lightdata.hashing import hash_bytes
from lightdata.redaction import describe_location
from trainer.data.locations import format_view_keys, open_split
from trainer.imaging.segmentation import segment_object, suggest_sam_alternative
from trainer.loop.checkpoint import Run
from trainer.loop.distributed import init_distributed
from trainer.loop.engine import train
from trainer.lumictrl.base_training import (
    get_base_inputs,
    read_base_views,
    train_base_model,
    validate_base,
)
from trainer.lumictrl.config import KIND, Config
from trainer.lumictrl.photo_data import create_photo_source
from trainer.lumictrl.photo_input import PhotoInput
from trainer.lumictrl.reference import save_reference
from trainer.lumictrl.rendered_data import RenderedSource
from trainer.lumictrl.samples import Samples, SceneSource
from trainer.lumictrl.task import LumiCtrlTask
from trainer.lumictrl.weights import (
    export_weights,
    load_controlnet,
    load_pipeline,
    resolve_base_model,
)

log = logging.getLogger(__name__)


def train_on_photo(photo: PhotoInput, output_directory: Path, config: Config) -> Run:
    method, mask = config.method, photo.mask
    inputs: dict[str, Any] = {"concept": photo.concept, "photo": _hash_array(photo.pixels)}
    if mask is None:
        inputs |= {"box": photo.box, "point": photo.point}
        run = _start_run(output_directory, config, inputs, photo.warnings)
        mask = _get_sam_mask(run, photo, config.model.sam)
    elif mask.all() and method.masked_loss and not method.foreground_weight:
        raise LumifarmError("with no background, a foreground_weight of 0 leaves no loss")
    else:
        inputs |= {"mask": _hash_array(mask)}
        run = _start_run(output_directory, config, inputs, photo.warnings)
    source = create_photo_source(
        photo.pixels, mask, config.model.resolution, method.keep_highlights
    )
    return _train_run(run, source, photo.concept)


def _get_sam_mask(run: Run, photo: PhotoInput, sam_model: str) -> np.ndarray:
    """Return SAM's mask. It differs slightly between machines, so the run stores the first one."""
    distributed = init_distributed()
    if distributed.is_main_process and not run.step and not run.has_tensors("mask"):
        with suggest_sam_alternative("replace --box and --point with --mask, or omit them"):
            mask = segment_object(photo.pixels, box=photo.box, point=photo.point, model=sam_model)
        run.save_tensors("mask", {"mask": torch.tensor(mask)})
    distributed.wait_for_everyone()
    return run.load_tensors("mask")["mask"].numpy()


def train_on_shards(locations: list[str], output_directory: Path, config: Config) -> Run:
    size = config.model.resolution
    view_keys = Run.read_pinned_views(output_directory, KIND) or read_base_views(output_directory)
    pinned_views = dict(enumerate(view_keys))
    datasets = [
        open_split(location, "train", config.data, pinned_views.get(index))
        for index, location in enumerate(locations)
    ]
    source = RenderedSource(datasets, config.rooms, size)
    warnings = [
        f"{describe_location(location)} was rendered at {dataset.manifest.resolution} px "
        f"and is upscaled to {size} px."
        for location, dataset in zip(locations, datasets, strict=True)
        if dataset.manifest.resolution < size
    ]
    inputs = {
        "concept": "",
        "data": [dataset.manifest.identity for dataset in datasets],
        "views": [format_view_keys(dataset) for dataset in datasets],
    }
    return _train_run(_start_run(output_directory, config, inputs, warnings), source, "")


def _start_run(
    output_directory: Path, config: Config, inputs: dict[str, Any], warnings: Sequence[str]
) -> Run:
    config = config.resolve_model_paths()
    inputs = inputs | get_base_inputs(config)
    warnings = [*warnings, *validate_base(output_directory, config)]
    return Run.start(output_directory, KIND, config, inputs, warnings)


def _train_run(run: Run, source: SceneSource, concept: str) -> Run:
    config = run.parse_config(Config)
    is_main = init_distributed().is_main_process
    if is_main and not run.step:
        save_reference(run, Samples(source, concept, config))
    if not config.model.base:
        train_base_model(run, source, concept, config)
    config = resolve_base_model(config, run)
    pipeline = load_pipeline(config.model.base)
    controlnet = load_controlnet(config.model, pipeline) if config.method.edge_guidance else None
    train(LumiCtrlTask(pipeline, controlnet, source, concept, config), run, config.train)
    if is_main:
        log.info(f"The weights for diffusers are in {export_weights(run)}")
    return run


def _hash_array(array: np.ndarray) -> str:
    return hash_bytes(array.tobytes())[:16]
