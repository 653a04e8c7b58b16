"""Adaptive token pruning: by box size for the movement map, by a learned count for flat frames."""

import math

import torch
from torch import Tensor


def compute_pruned_shape(
    rows: int, columns: int, box_area: float, threshold: float
) -> tuple[int, int]:
    """Return the token grid that keeps the fraction `min(1, threshold / box_area)` of a frame."""
    scale = math.sqrt(threshold / box_area) if box_area > threshold else 1.0
    return max(1, round(rows * scale)), max(1, round(columns * scale))


def compute_token_gates(count: Tensor, max_count: int, fractional: bool) -> Tensor:
    """Return the weight of each kept token: 2.4 tokens are (1, 1, 0.4), or (1, 1) if rounded.

    The logarithm of a gate is added to the attention scores of its key. A token then fades in
    and out smoothly, and the loss has a gradient with respect to the count.
    """
    count = count.float()
    # A straight-through clamp, so that a count outside the bounds still gets a gradient.
    clamped = count.detach().clamp(1, max_count) + (count - count.detach())
    if not fractional:
        return torch.ones(round(clamped.item()), device=count.device)
    return (clamped - torch.arange(math.ceil(clamped.item()), device=count.device)).clamp(max=1)
