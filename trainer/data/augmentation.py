"""Random crops, and box and mask perturbations that imitate imprecise user input."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lightdata.records import Box
from trainer.imaging.boxes import NormalizedBox, Shape
from trainer.imaging.resizing import resize_tensor

MIN_KEPT_BOX_FRACTION = 0.6  # a crop keeps this central fraction of each box's width and height
# the error of a perturbed mask's outline, as a fraction of the mover's size
MASK_ERROR_FRACTION = 0.06


def sample_crop_window(
    rng: np.random.Generator, image_shape: Shape, shape: Shape, boxes: list[Box], min_scale: float
) -> Box:
    """Sample a crop that contains every box, with the aspect of `shape` and at least its size.

    Boxes too far apart for that aspect widen the crop, which then distorts the image.
    """
    image_size, output_size = np.array(image_shape[::-1]), np.array(shape[::-1])
    corners = np.array(boxes, dtype=float).reshape(-1, 2, 2)
    margins = (corners[:, 1] - corners[:, 0]) * (1 - MIN_KEPT_BOX_FRACTION) / 2
    low = np.floor((corners[:, 0] + margins).min(0)).astype(int)
    high = np.ceil((corners[:, 1] - margins).max(0)).astype(int)

    max_scale = (image_size / output_size).min()
    lower_scale = max(1.0, ((high - low) / output_size).max(), max_scale * min_scale)
    scale = rng.uniform(min(lower_scale, max_scale), max_scale)
    size = np.maximum(np.round(output_size * scale).astype(int), high - low)
    x, y = rng.integers(np.maximum(high - size, 0), np.minimum(low, image_size - size) + 1).tolist()
    return x, y, x + int(size[0]), y + int(size[1])


def scale_box(
    rng: np.random.Generator, box: NormalizedBox, scales: tuple[float, float]
) -> NormalizedBox:
    """Scale the width and height of `box` independently about its center, clipped to the image."""
    low, high = np.array(box[:2]), np.array(box[2:])
    growth = (high - low) * (rng.uniform(*scales, 2) - 1) / 2
    x0, y0, x1, y1 = np.concatenate([low - growth, high + growth]).clip(0, 1).tolist()
    return x0, y0, x1, y1


def mirror_box(box: NormalizedBox) -> NormalizedBox:
    return 1 - box[2], box[1], 1 - box[0], box[3]


def perturb_mask(rng: np.random.Generator, mask: Tensor) -> Tensor:
    """Randomly displace the outline of a (1, H, W) mask, or occasionally fill its whole box."""
    if rng.random() < 0.2:
        return torch.ones_like(mask)
    shape = mask.shape[-2], mask.shape[-1]
    cell_size = max(2, round(2 * MASK_ERROR_FRACTION * max(shape)))
    blurred = resize_tensor(F.avg_pool2d(mask, cell_size, ceil_mode=True), shape)
    threshold = resize_tensor(torch.from_numpy(rng.uniform(0.05, 0.7, (1, 3, 3))), shape)
    # Thin parts, such as a stand, are mostly kept: a blur alone would lose them.
    perturbed = ((blurred + 0.3 * mask) > threshold).float()
    return perturbed if perturbed.any() else mask
