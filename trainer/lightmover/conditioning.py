"""The five condition frames, rendered from an edit's controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lightdata.photometry import GAMMA
from trainer.data.controls import Color, Controls
from trainer.imaging.boxes import NormalizedBox, Shape
from trainer.imaging.resizing import resize_tensor
from trainer.lightmover.config import ModelConfig
from trainer.lightmover.edits import validate_stops

# A frame's index in SLOTS is its temporal position and its condition type.
SLOTS = ("reference", "object", "movement", "color", "intensity", "output")
FLAT_SLOTS = ("color", "intensity")  # the slots whose frames have one uniform color


@dataclass(frozen=True)
class Conditions:
    """Images or latents by slot name. A sample that lacks a control has a placeholder there."""

    frames: dict[str, Tensor]
    controls: list[Controls]
    values: Tensor  # (batch, 4): the flat frames' color and gray as numbers, 0 where absent

    def get_presence(self, slot: str) -> list[bool]:
        if slot == "color":
            return [controls.color is not None for controls in self.controls]
        if slot == "intensity":
            return [controls.stops is not None for controls in self.controls]
        return [True] * len(self.controls)


def render_conditions(
    references: Tensor,
    cutouts: Sequence[Tensor],
    controls: Sequence[Controls],
    config: ModelConfig,
    token_pixels: int,
    max_stops: float,
) -> Conditions:
    """Return the frames as images in [0, 1], exactly as the autoencoder receives them."""
    height, width = references.shape[-2:]
    frames = {"reference": references}
    if config.object_frame:
        rows, columns = (
            max(1, round(side * config.object_scale / token_pixels)) for side in (height, width)
        )
        shape = rows * token_pixels, columns * token_pixels
        frames["object"] = torch.stack([render_object_frame(cutout, shape) for cutout in cutouts])
    frames["movement"] = render_movement_maps(controls, (height, width), references.device)

    levels = [(*_encode_color(c.color), _encode_stops(c.stops, max_stops)) for c in controls]
    flat = references.new_tensor(levels)
    if config.control_frames:
        if config.learned_pruning and not config.fixed_grid:
            # Only these tokens can be kept, so a larger frame would be encoded for nothing.
            height = width = config.control_grid * token_pixels
        frames["color"] = flat[:, :3, None, None].expand(-1, 3, height, width)
        frames["intensity"] = flat[:, 3:, None, None].expand(-1, 3, height, width)
    return Conditions(frames, list(controls), flat * 2 - 1)


def render_object_frame(cutout: Tensor, shape: Shape) -> Tensor:
    """Scale `cutout` to fit `shape`, preserving its aspect, and center it on black."""
    scale = min(shape[0] / cutout.shape[-2], shape[1] / cutout.shape[-1])
    height, width = (max(1, round(side * scale)) for side in cutout.shape[-2:])
    top, left = (shape[0] - height) // 2, (shape[1] - width) // 2
    margins = (left, shape[1] - width - left, top, shape[0] - height - top)
    return F.pad(resize_tensor(cutout, (height, width)), margins)


def render_movement_maps(
    controls: Sequence[Controls], shape: Shape, device: torch.device
) -> Tensor:
    """Render filled boxes on black: the source in red, the target in green and blue."""
    empty_box: NormalizedBox = (0.0, 0.0, 0.0, 0.0)
    boxes = [[box or empty_box for box in (c.source, c.target, c.target)] for c in controls]
    x0, y0, x1, y1 = torch.tensor(boxes, device=device)[..., None].unbind(-2)
    return (
        _compute_coverage(y0, y1, shape[0])[..., None]
        * _compute_coverage(x0, x1, shape[1])[..., None, :]
    )


def _compute_coverage(start: Tensor, end: Tensor, pixel_count: int) -> Tensor:
    edges = torch.arange(pixel_count, device=start.device)
    return (end * pixel_count - edges).clamp(0, 1) - (start * pixel_count - edges).clamp(0, 1)


def _encode_color(color: Color | None) -> list[float]:
    # At unit luminance a channel can pass 1, so the frame shows the hue at full brightness.
    return [(channel / max(color)) ** (1 / GAMMA) for channel in color] if color else [0.5] * 3


def _encode_stops(stops: float | None, max_stops: float) -> float:
    validate_stops(stops, max_stops)
    return 0.5 + (stops or 0.0) / (2 * max_stops)
