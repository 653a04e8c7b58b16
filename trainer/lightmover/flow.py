"""Flow matching in Wan's convention, which reverses the paper's.

The noise level is sigma = 1 - t, the timestep is 1000 sigma, and the velocity is noise - clean.
"""

import numpy as np
from torch import Tensor

TIMESTEPS = 1000


def sample_sigma(rng: np.random.Generator, shift: float) -> float:
    """Sample a logit-normal noise level, shifted toward pure noise like the scheduler's."""
    odds = shift * np.exp(rng.standard_normal())
    return float(odds / (1 + odds))


def add_noise(clean: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
    """Interpolate linearly from `clean` to `noise`, with one noise level `sigma` per sample."""
    return clean.lerp(noise, sigma[:, None, None, None])


def compute_velocity(clean: Tensor, noise: Tensor) -> Tensor:
    """Return the prediction target, which is the same at every noise level."""
    return noise - clean
