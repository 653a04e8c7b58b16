"""Randomness as a pure function of the seed and the sample number."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch


def sample_rng(seed: int, number: int, stream: str = "") -> np.random.Generator:
    """Return the random generator of one sample. Streams with different names are independent."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number, *stream.encode())))


def sample_noise(
    seed: int, number: int, shape: Sequence[int], stream: str = "noise"
) -> torch.Tensor:
    """Return standard normal noise, generated on the CPU so that it is equal on every device."""
    rng = sample_rng(seed, number, stream)
    return torch.from_numpy(rng.standard_normal(tuple(shape), dtype=np.float32))


@contextmanager
def use_torch_seed(seed: int) -> Iterator[None]:
    """Temporarily seed torch's global CPU generator, which initializes layers."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
