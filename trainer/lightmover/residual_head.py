"""A residual parameterization for a model without pretraining, which starts by copying.

Pretrained Wan can already copy the reference and localize objects. A small model would spend all of
its training on that, so it predicts only the change from the reference, and each output token
receives its position relative to the two boxes.
"""

import torch
from torch import Tensor, nn

from trainer.lightmover.conditioning import Conditions

EDIT_STD = 0.25  # the typical magnitude of an edit, in latent units
# of the radial features around a box, as fractions of the image's side
FALLOFF_RADII = (0.08, 0.2, 0.5)
POSITION_FEATURE_COUNT = 2 + 2 * (6 + len(FALLOFF_RADII)) + 4


class ResidualHead(nn.Module):
    def __init__(self, width: int, patch_values: int) -> None:
        super().__init__()
        self.hints = nn.Linear(POSITION_FEATURE_COUNT, width)
        self.gain = nn.Linear(width, patch_values)
        nn.init.zeros_(self.gain.weight)
        nn.init.zeros_(self.gain.bias)


def estimate_clean_latents(
    noisy: Tensor, reference: Tensor, sigma: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the posterior mean and standard deviation of the clean latents.

    The prior treats an edit as Gaussian noise around the reference. The mean equals `reference` at
    `sigma` = 1 and `noisy` at `sigma` = 0.
    """
    signal = (1 - sigma) * EDIT_STD
    variance = signal**2 + sigma**2
    mean = reference + signal * EDIT_STD / variance * (noisy - (1 - sigma) * reference)
    return mean, EDIT_STD * sigma / variance.sqrt()


def compute_position_features(conditions: Conditions, rows: int, columns: int) -> Tensor:
    """Return each output token's position, its relation to each box, and the flat controls."""
    values = conditions.values
    y, x = ((torch.arange(count, device=values.device) + 0.5) / count for count in (rows, columns))
    positions = torch.cartesian_prod(y, x).flip(-1)[None, :, None]
    boxes = values.new_tensor(
        [[box or (0.0,) * 4 for box in (c.source, c.target)] for c in conditions.controls]
    )[:, None]
    sizes = boxes[..., 2:] - boxes[..., :2]
    offsets = positions - boxes[..., :2] - sizes / 2
    half_token = values.new_tensor([0.5 / columns, 0.5 / rows])
    overlap = (sizes / 2 + half_token - offsets.abs()).clamp(min=0).minimum(sizes) / half_token / 2
    coverage = overlap.clamp(max=1).prod(-1, keepdim=True)
    distance = offsets.norm(dim=-1, keepdim=True)
    radial = 1 / (1 + (distance / values.new_tensor(FALLOFF_RADII)) ** 2)
    has_box = (sizes[..., :1] > 0).float().expand_as(coverage)
    per_box = (
        torch.cat([has_box, coverage, offsets, sizes.expand_as(offsets), radial], -1) * has_box
    )
    per_token = [
        (positions[:, :, 0] - 0.5).expand(len(values), -1, -1),
        per_box.flatten(2),
        values[:, None].expand(-1, rows * columns, -1),
    ]
    return 2 * torch.cat(per_token, -1)
