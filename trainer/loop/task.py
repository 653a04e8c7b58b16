"""The interface between a model and the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn


class Samples(Protocol):
    """An infinite sequence in which a sample depends only on its number. Workers get a copy."""

    def __getitem__(self, number: int, /) -> Any: ...


@dataclass(frozen=True)
class Step:
    """The context of a forward pass: the zero-based optimizer step and the sample numbers."""

    index: int
    numbers: list[int]
    device: torch.device


@dataclass
class Validation:
    """Scalars, and H x W x 3 images in [0, 1], for TensorBoard."""

    scalars: dict[str, float] = field(default_factory=dict)
    images: dict[str, np.ndarray] = field(default_factory=dict)


class Task(ABC):
    """A model, its samples and its loss.

    The parameters of `model` that require a gradient are trained, averaged and saved, and nothing
    else is. Step `s` takes the `batch_size` samples from number `s * batch_size` on.
    """

    model: nn.Module
    samples: Samples

    @abstractmethod
    def loss(
        self, model: nn.Module, samples: list[Any], step: Step
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Call `model` once. Return a loss per sample, and named values whose means are logged."""

    def to(self, device: torch.device) -> None:  # noqa: B027
        """Move the modules and tensors outside `model` to `device`."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return AdamW's groups. Sharding replaces parameters, so always read them from `model`."""
        return [{"params": list(get_trainable_parameters(self.model).values())}]

    def blocks(self) -> Iterable[nn.Module]:
        """Return the modules that FSDP gathers one at a time."""
        return ()

    def before_step(self, index: int) -> None:  # noqa: B027
        """Apply schedules. To resume exactly, depend on `index` and the parameters alone."""

    def validate(self, step_index: int, device: torch.device) -> Validation:
        """Called on every rank, without gradients, with the EMA weights in `model`."""
        return Validation()


def get_trainable_parameters(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: value for name, value in model.named_parameters() if value.requires_grad}
