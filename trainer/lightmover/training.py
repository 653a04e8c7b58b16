"""Starting or resuming a LightMover run."""

from collections.abc import Sequence
from pathlib import Path

import torch

from lightdata.schema import to_plain
from trainer.data.held_out import get_signatures
from trainer.data.locations import format_view_keys
from trainer.data.pairs import PairDataset
from trainer.lightmover.config import KIND, Config
from trainer.loop.checkpoint import Run
from trainer.loop.distributed import init_distributed, uses_bf16
from trainer.loop.run_directory import ASSETS_INPUT


def open_samples(
    config: Config, locations: list[str], pinned_views: Sequence[str] = ()
) -> PairDataset:
    return PairDataset(
        locations,
        config.data,
        batch_size=config.train.batch_size,
        seed=config.train.seed,
        multiple=config.backbone.token_pixels,
        pinned_views=pinned_views,
    )


def train_lightmover(config: Config, locations: list[str], output_directory: Path) -> None:
    """Validate the data, create or reopen the run, and train it up to `config.train.steps`."""
    samples = open_samples(config, locations, Run.read_pinned_views(output_directory, KIND))
    datasets = [rendered.dataset for rendered in samples.sources.rendered]
    assets = [asset for rendered in samples.sources.rendered for asset in rendered.assets]
    inputs = {
        "datasets": [dataset.manifest.identity for dataset in datasets],
        "sizes": samples.sizes,
        "tasks": samples.tasks,
        "views": [format_view_keys(dataset) for dataset in datasets],
        "fingerprints": samples.sources.compute_fingerprints(),
        ASSETS_INPUT: to_plain(get_signatures(assets)),
    }
    _train_run(Run.start(output_directory, KIND, config, inputs, samples.warnings), config, samples)


def _train_run(run: Run, config: Config, samples: PairDataset) -> None:
    # diffusers takes seconds to import, so it is imported after the data and the run directory are
    # validated.
    from trainer.lightmover.backbone import encode_empty_prompt, load_autoencoder, load_transformer
    from trainer.lightmover.pipeline import LightMoverPipeline
    from trainer.lightmover.task import LightMoverTask
    from trainer.loop import engine

    vae, distributed = load_autoencoder(config.backbone), init_distributed()
    if distributed.is_main_process and not run.has_tensors("prompt"):
        run.save_tensors("prompt", {"prompt": encode_empty_prompt(config.backbone)})
    distributed.wait_for_everyone()
    transformer = load_transformer(
        config, run.load_tensors("prompt")["prompt"], _select_weight_dtype(config)
    )
    pipeline = LightMoverPipeline.from_run_config(config, transformer, vae, samples.sizes)
    engine.train(LightMoverTask(config, samples, pipeline), run, config.train)


def _select_weight_dtype(config: Config) -> torch.dtype:
    """Frozen weights can be stored in the compute dtype. Trained or sharded ones need fp32."""
    is_frozen = config.model.lora_rank and config.train.strategy == "ddp"
    return torch.bfloat16 if is_frozen and uses_bf16(config.train.precision) else torch.float32
