"""The denoising objective, shared by LumiCtrl and the small base model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainer.loop.seeds import sample_noise


def to_batch_tensor(images: Sequence[np.ndarray], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device, torch.float32).permute(0, 3, 1, 2)


def sample_batch_noise(seed: int, numbers: Sequence[int], like: Tensor, stream: str) -> Tensor:
    noise = [sample_noise(seed, number, like.shape[1:], stream) for number in numbers]
    return torch.stack(noise).to(like.device)


def add_noise(
    scheduler: Any, clean: Tensor, noise: Tensor, levels: Sequence[float]
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the noisy latents, their timesteps, and the prediction target."""
    timestep_count = scheduler.config.num_train_timesteps
    timesteps = torch.tensor([int(level * timestep_count) for level in levels], device=clean.device)
    targets = {
        "epsilon": lambda: noise,
        "sample": lambda: clean,
        "v_prediction": lambda: scheduler.get_velocity(clean, noise, timesteps),
    }
    noisy = scheduler.add_noise(clean, noise, timesteps)
    return noisy, timesteps, targets[scheduler.config.prediction_type]()


def compute_masked_loss(errors: Tensor, foreground: Tensor, weight: float) -> Tensor:
    """Return Eq. 4 for each sample. `errors` are squared, and `foreground` is N x 1 x h x w."""
    return (errors * (weight * foreground + (1 - weight) * (1 - foreground))).mean(dim=(1, 2, 3))
