"""Object masks from a box or a point, using Segment Anything (SAM)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from lightdata.errors import LumifarmError, format_error_line
from lightdata.photometry import to_bytes
from lightdata.records import Box
from trainer.imaging.boxes import Point
from trainer.loop.distributed import select_device
from trainer.pretrained import SAM, load_pretrained


@contextmanager
def suggest_sam_alternative(alternative: str) -> Iterator[None]:
    """Append `alternative`, a command's way to run without SAM, to an error in the block."""
    try:
        yield
    except (LumifarmError, torch.OutOfMemoryError) as error:
        raise LumifarmError(
            f"segmentation failed: {format_error_line(error)}; to run without SAM, {alternative}"
        ) from error


def segment_object(
    pixels: np.ndarray, *, box: Box | None = None, point: Point | None = None, model: str = SAM
) -> np.ndarray:
    """Return the H x W mask of the object in `box` or at `point`."""
    return Segmenter(model)(pixels, box=box, point=point)


class Segmenter:
    """SAM, loaded once for many images."""

    def __init__(self, model: str = SAM) -> None:
        from transformers import SamModel, SamProcessor

        self.network = load_pretrained(SamModel, model).to(select_device())
        self.processor = load_pretrained(SamProcessor, model)

    @torch.no_grad()
    def __call__(
        self, pixels: np.ndarray, *, box: Box | None = None, point: Point | None = None
    ) -> np.ndarray:
        prompts: dict[str, Any] = {}
        if box is not None:
            prompts["input_boxes"] = [[[float(edge) for edge in box]]]
        if point is not None:
            prompts["input_points"] = [[[float(coordinate) for coordinate in point]]]
        assert prompts, "SAM needs a box or a point"
        inputs = self.processor(
            images=to_bytes(pixels),
            input_data_format="channels_last",
            return_tensors="pt",
            **prompts,
        )
        model_inputs = {
            name: inputs[name].to(self.network.device, torch.float32)
            for name in ("pixel_values", *prompts)
        }
        # A point is ambiguous between a part and the whole object, so SAM returns three masks.
        output = self.network(**model_inputs, multimask_output=box is None)
        masks = self.processor.post_process_masks(
            output.pred_masks.cpu(), inputs["original_sizes"], inputs["reshaped_input_sizes"]
        )
        mask: np.ndarray = masks[0][0, int(output.iou_scores.argmax())].numpy()
        if not mask.any():
            raise LumifarmError(f"SAM found no object at {box or point}")
        return mask
