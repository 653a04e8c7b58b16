"""Upscaling a low-resolution edit, with the high-frequency detail of the original photo."""

import torch.nn.functional as F
from torch import Tensor

from trainer.imaging.boxes import NormalizedBox, to_pixel_box
from trainer.imaging.resizing import resize_tensor, upscale_bicubic
from trainer.imaging.tensors import crop_tensor

RATIO_EPSILON = 0.04  # keeps the ratio of two nearly black values near 1
EDGE_VARIANCE = 0.03**2  # the local variance above which a pixel counts as an edge, not texture
NEW_CONTENT_VARIANCE = 0.05**2  # the residual variance at which the target box holds new content
MAX_GAIN = 4.0


def restore_detail(
    photo: Tensor,
    before: Tensor,
    after: Tensor,
    source_mask: Tensor | None,
    target_box: NormalizedBox | None,
) -> Tensor:
    """Upscale `after`, and add the detail that `before` lacks, scaled by the change in light.

    `before` is the downscaled `photo`. `source_mask` is the (H, W) mask of a mover that left, and
    `target_box` the box that one entered. The photo's detail there belongs to surfaces that are no
    longer visible.
    """
    shape = photo.shape[-2], photo.shape[-1]
    if shape[0] <= after.shape[-2] and shape[1] <= after.shape[-1]:
        return resize_tensor(after, shape)
    mean_before, mean_after = _compute_local_mean(before), _compute_local_mean(after)
    variance = _compute_local_mean(before * before) - mean_before**2
    covariance = _compute_local_mean(before * after) - mean_before * mean_after
    # Texture scales with brightness. An edge follows the edit, so a removed shadow leaves no
    # outline.
    ratio = (after + RATIO_EPSILON) / (before + RATIO_EPSILON)
    gain = ((covariance + EDGE_VARIANCE * ratio) / (variance + EDGE_VARIANCE)).clamp(0, MAX_GAIN)

    working_shape = after.shape[-2], after.shape[-1]
    if target_box is not None:
        residual_variance = _compute_local_mean(after * after) - mean_after**2 - gain * covariance
        attenuation = (
            residual_variance.clamp(min=0).amax(0) / NEW_CONTENT_VARIANCE
            + (ratio.log().abs().amax(0)) ** 4
        )
        box = to_pixel_box(target_box, working_shape)
        crop_tensor(gain, box).div_(1 + crop_tensor(attenuation, box))
    if source_mask is not None:
        small_mask = resize_tensor(source_mask[None].float(), working_shape) > 0
        gain *= 1 - F.max_pool2d(small_mask.float(), 3, stride=1, padding=1)
    detail = photo - upscale_bicubic(before, shape)
    return detail.mul_(resize_tensor(gain, shape)).add_(upscale_bicubic(after, shape)).clamp_(0, 1)


def _compute_local_mean(image: Tensor) -> Tensor:
    return F.avg_pool2d(image, 3, stride=1, padding=1, count_include_pad=False)
