"""The mutable training state: the weights, their moving average (EMA) and AdamW's moments."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from trainer.loop.checkpoint import Run
from trainer.loop.config import LoopConfig
from trainer.loop.distributed import distribute_like, gather_tensor, get_local_shard
from trainer.loop.task import Task, get_trainable_parameters

FINAL_LEARNING_RATE_FACTOR = 0.05


def get_learning_rate_factor(config: LoopConfig, step: int) -> float:
    """Return the learning rate factor at a step: linear warmup, then cosine decay."""
    if step < config.warmup_steps:
        return (step + 1) / config.warmup_steps
    if not config.decay_steps:
        return 1.0
    progress = min(
        1, (step - config.warmup_steps) / max(1, config.decay_steps - config.warmup_steps)
    )
    return (
        FINAL_LEARNING_RATE_FACTOR
        + (1 - FINAL_LEARNING_RATE_FACTOR) * (1 + math.cos(math.pi * progress)) / 2
    )


class OptimizerState:
    def __init__(self, task: Task, config: LoopConfig) -> None:
        self.config = config
        self.weights = get_trainable_parameters(task.model)
        self.optimizer = torch.optim.AdamW(
            task.parameter_groups(),
            lr=config.learning_rate,
            betas=config.betas,
            weight_decay=config.weight_decay,
            fused=True,
        )
        self.base_learning_rates = [group["lr"] for group in self.optimizer.param_groups]
        averaged = self.weights if config.ema_decay else {}
        self.ema_weights = {name: weight.detach().clone() for name, weight in averaged.items()}

    def clip_gradients(self) -> Tensor:
        """Clip the gradients, and return their norm before clipping."""
        max_norm = self.config.max_grad_norm or math.inf
        return gather_tensor(torch.nn.utils.clip_grad_norm_(self.weights.values(), max_norm))

    @torch.no_grad()
    def update_weights(self, step: int) -> None:
        for group, base_rate in zip(
            self.optimizer.param_groups, self.base_learning_rates, strict=True
        ):
            group["lr"] = base_rate * get_learning_rate_factor(self.config, step)
        self.optimizer.step()
        self.optimizer.zero_grad()
        lerp_weight = 1 - self.config.ema_decay if step >= self.config.ema_start else 1.0
        for name, average in self.ema_weights.items():
            get_local_shard(average).lerp_(get_local_shard(self.weights[name]), lerp_weight)

    @contextmanager
    def use_ema_weights(self) -> Iterator[None]:
        """Swap the EMA weights into the model for the duration of the context."""
        self._swap_ema_weights()
        try:
            yield
        finally:
            self._swap_ema_weights()

    @torch.no_grad()
    def _swap_ema_weights(self) -> None:
        for name, average in self.ema_weights.items():
            previous_average = average.clone()
            average.copy_(self.weights[name])
            self.weights[name].copy_(previous_average)

    def get_checkpoint_tensors(self) -> dict[str, dict[str, Tensor]]:
        """Return a checkpoint's tensors by file. Its keys are the same at any world size."""
        moments = {
            f"{name}/{key}": value
            for name, weight in self.weights.items()
            for key, value in self.optimizer.state.get(weight, {}).items()
        }
        files = {"weights": dict[str, Tensor](self.weights), "optimizer": moments}
        return files | ({"ema": self.ema_weights} if self.ema_weights else {})

    def load_checkpoint(self, run: Run) -> None:
        run.load_into(self.weights, "weights")
        if self.ema_weights:
            run.load_into(self.ema_weights, "ema")
        for entry, value in run.iter_checkpoint_tensors("optimizer"):
            name, key = entry.rsplit("/", 1)
            weight = self.weights[name]
            restored = (
                value.to(weight.device, copy=True)
                if key == "step"
                else distribute_like(value, weight)
            )
            self.optimizer.state[weight][key] = restored
