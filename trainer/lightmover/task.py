"""LightMover's training task: its samples, loss and validation."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from trainer.data.cache import Cache
from trainer.data.pairs import PairDataset
from trainer.data.relighting import relight_pairs
from trainer.data.rendered_pairs import RenderedPairs
from trainer.data.sample import Sample
from trainer.lightmover import flow
from trainer.lightmover.autoencoder import encode_conditions, encode_images
from trainer.lightmover.conditioning import FLAT_SLOTS
from trainer.lightmover.config import Config
from trainer.lightmover.eval_cases import EvalCase, iter_rendered_cases, iter_sample_cases
from trainer.lightmover.pipeline import LightMoverPipeline
from trainer.lightmover.scoring import Scores, edit_cases
from trainer.loop.seeds import sample_noise, sample_rng
from trainer.loop.task import Step, Task, Validation, get_trainable_parameters


class LightMoverTask(Task):
    samples: PairDataset

    def __init__(self, config: Config, samples: PairDataset, pipeline: LightMoverPipeline) -> None:
        self.config, self.samples, self.pipeline = config, samples, pipeline
        self.model = pipeline.transformer

    def to(self, device: torch.device) -> None:
        self.pipeline.vae.to(device)

    def blocks(self) -> Iterable[nn.Module]:
        return self.pipeline.transformer.wan.blocks

    def parameter_groups(self) -> list[dict[str, Any]]:
        weights = get_trainable_parameters(self.model)
        counts = weights.pop("sequencer.counts", None)
        groups: list[dict[str, Any]] = [{"params": list(weights.values())}]
        if counts is not None:
            learning_rate = self.config.counts.learning_rate
            groups.append({"params": [counts], "lr": learning_rate, "weight_decay": 0.0})
        return groups

    def loss(
        self, model: nn.Module, samples: list[Sample], step: Step
    ) -> tuple[Tensor, dict[str, Tensor]]:
        config, pipeline, seed = self.config, self.pipeline, self.config.train.seed
        pairs = relight_pairs(samples, step.device)
        condition_images = pipeline.render_conditions(
            pairs.references, pairs.cutouts, pairs.controls
        )
        conditions = encode_conditions(pipeline.vae, condition_images)
        clean = encode_images(pipeline.vae, pairs.targets)
        noise = torch.stack([sample_noise(seed, n, clean.shape[1:]) for n in step.numbers]).to(
            clean
        )
        sigma = clean.new_tensor(
            [
                flow.sample_sigma(sample_rng(seed, n, "sigma"), config.flow.shift)
                for n in step.numbers
            ]
        )
        is_learning_counts = step.index < config.counts.freeze_step
        velocity, counts = model(
            flow.add_noise(clean, noise, sigma),
            sigma * flow.TIMESTEPS,
            conditions,
            fractional_counts=is_learning_counts,
        )
        errors = (velocity - flow.compute_velocity(clean, noise)).square().mean((1, 2, 3))
        metrics = self._compute_metrics(samples, errors.detach().cpu())
        metrics |= {
            f"tokens/{slot}": n[None] for slot, n in zip(FLAT_SLOTS, counts.detach(), strict=False)
        }
        return errors + config.counts.cost * counts.sum() * is_learning_counts, metrics

    def _compute_metrics(self, samples: list[Sample], errors: Tensor) -> dict[str, Tensor]:
        """Return the loss of each task, and the observed fractions of tasks and sizes."""
        metrics = {"mix/real": torch.tensor([float(sample.real) for sample in samples])}
        for task in self.samples.tasks:
            is_task = torch.tensor([sample.task == task for sample in samples])
            metrics |= {f"loss/{task}": errors[is_task], f"mix/{task}": is_task.float()}
        side = max(samples[0].source.passes[0].shape[-2:])
        for size in self.samples.sizes:
            metrics[f"mix/{size}px"] = torch.full_like(errors, side == size)
        return metrics

    def validate(self, step_index: int, device: torch.device) -> Validation:
        scores = Scores()
        name, cases = self._validation_cases
        for case, result in edit_cases(self.pipeline, cases, min(self.samples.sizes)):
            scores.add_case(case, result, (), max_examples=1)
        gains = {
            f"{name}_psnr_over_copy/{task}": means["psnr"] - means["psnr_copy"]
            for task, means in scores.compute_means().items()
        }
        return Validation(gains, {name: scores.create_example_grid()})

    @cached_property
    def _validation_cases(self) -> tuple[str, list[EvalCase]]:
        """The cases from test shots, or else training samples, with a name that says which."""
        data, size = self.config.data, min(self.samples.sizes)
        datasets = [
            RenderedPairs(rendered.dataset.select_split("test"), data, Cache(0))
            for rendered in self.samples.sources.rendered
            if rendered.resolution >= size
        ]
        tasks, count = self.samples.tasks, self.config.validation_pairs
        cases = list(iter_rendered_cases(datasets, tasks, size, data.max_stops, count))
        if cases:
            return "held_out", cases
        return "training", list(iter_sample_cases(self.samples[number] for number in range(4)))
