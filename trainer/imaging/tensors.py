"""Conversion and cropping of image tensors shaped (..., channels, height, width)."""

import numpy as np
import torch
from torch import Tensor

from lightdata.records import Box


def to_tensor(pixels: np.ndarray) -> Tensor:
    """Convert an (H, W, C) array to a (C, H, W) tensor."""
    return torch.from_numpy(np.ascontiguousarray(pixels.transpose(2, 0, 1)))


def to_array(image: Tensor) -> np.ndarray:
    return image.movedim(-3, -1).float().cpu().numpy()


def crop_tensor(images: Tensor, box: Box) -> Tensor:
    x0, y0, x1, y1 = box
    return images[..., y0:y1, x0:x1]
