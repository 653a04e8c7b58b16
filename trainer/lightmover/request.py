"""A photo and its edit, in the form that the model takes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trainer.data.controls import Controls
from trainer.imaging.boxes import get_bounding_box
from trainer.imaging.masks import restrict_mask, validate_mask_size
from trainer.imaging.tensors import crop_tensor, to_tensor


@dataclass(frozen=True)
class EditRequest:
    photo: Tensor  # (3, H, W) in [0, 1], of any size
    cutout: Tensor  # (3, h, w): the mover alone, on black
    controls: Controls
    source_mask: Tensor | None  # (H, W): the mover's mask in the photo


def create_request(
    photo: np.ndarray, controls: Controls, mask: np.ndarray, inserted: np.ndarray | None = None
) -> EditRequest:
    """`mask` marks the mover in `inserted`, if that is given, and in `photo` otherwise."""
    cutout_source = photo if inserted is None else inserted
    validate_mask_size(mask, (cutout_source.shape[1], cutout_source.shape[0]))
    mask = restrict_mask(mask, controls.source)
    x0, y0, x1, y1 = box = get_bounding_box(mask)
    mask_tensor = torch.from_numpy(mask)
    cutout = to_tensor(cutout_source[y0:y1, x0:x1]) * crop_tensor(mask_tensor, box)
    return EditRequest(
        to_tensor(photo), cutout, controls, mask_tensor if inserted is None else None
    )
