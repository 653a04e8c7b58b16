"""Image resizing.

The filters give different pixels, so exchanging one for another changes what a run is trained on.
"""

import numpy as np
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from trainer.imaging.boxes import Shape, Size
from trainer.imaging.masks import threshold_mask


def fit_shape(size: int, aspect: float, multiple: int) -> Shape:
    """Return the shape whose longer side is `size` and whose width / height is near `aspect`."""
    shorter = max(1, round(size * min(aspect, 1 / aspect) / multiple)) * multiple
    return (shorter, size) if aspect >= 1 else (size, shorter)


def resize_array(array: np.ndarray, size: Size) -> np.ndarray:
    """Resize an H x W or H x W x C array to float32, antialiased and without overshoot."""
    if array.ndim == 3:
        channels = np.moveaxis(array, 2, 0)
        return np.stack([resize_array(channel, size) for channel in channels], axis=2)
    image = Image.fromarray(np.ascontiguousarray(array, np.float32))
    return np.array(image.resize(size, Image.Resampling.BILINEAR))


def resize_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    """Resize a boolean mask by thresholding the coverage of each output pixel."""
    coverage = Image.fromarray(mask).convert("L").resize(size, Image.Resampling.BOX)
    return threshold_mask(np.asarray(coverage))


def resize_tensor(images: Tensor, shape: Shape) -> Tensor:
    """Resize (..., C, H, W) images, antialiased; by average pooling for integer factors."""
    height, width = images.shape[-2:]
    if (height, width) == shape:
        return images
    batch = images.reshape(-1, *images.shape[-3:]).float()
    if height % shape[0] == 0 and width % shape[1] == 0:
        batch = F.avg_pool2d(batch, (height // shape[0], width // shape[1]))
    else:
        batch = F.interpolate(batch, shape, mode="bilinear", antialias=True)
    return batch.reshape(*images.shape[:-2], *shape)


def upscale_bicubic(image: Tensor, shape: Shape) -> Tensor:
    """Upscale a (C, H, W) image. The result is sharper than `resize_tensor`'s, but overshoots."""
    return F.interpolate(image[None], shape, mode="bicubic", antialias=True)[0]
