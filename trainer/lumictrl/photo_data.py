"""The training scene from one photo."""

from dataclasses import dataclass

import numpy as np

from lightdata.errors import LumifarmError
from trainer.imaging.boxes import get_bounding_box
from trainer.imaging.resizing import resize_array
from trainer.lumictrl.scene import Scene, to_linear


@dataclass(frozen=True)
class PhotoSource:
    """Every sample shows the same scene."""

    scene: Scene

    def sample_scene(self, rng: np.random.Generator) -> Scene:
        return self.scene


def create_photo_source(
    pixels: np.ndarray, mask: np.ndarray, resolution: int, keep_highlights: bool
) -> PhotoSource:
    """Crop the photo to its largest square, centered on the mask as far as possible."""
    height, width = mask.shape
    side = min(height, width)
    x0, y0, x1, y1 = get_bounding_box(mask)
    left = min(max((x0 + x1 - side) // 2, 0), width - side)
    top = min(max((y0 + y1 - side) // 2, 0), height - side)
    square = np.s_[top : top + side, left : left + side]
    size = (resolution, resolution)
    foreground = resize_array(mask[square], size)
    if foreground.max() < 0.5:
        raise LumifarmError(
            f"the mask covers no whole pixel of the {resolution} px training crop; "
            "crop the photo closer to the object"
        )
    linear = resize_array(to_linear(pixels[square]), size)
    return PhotoSource(Scene(linear, foreground, keep_highlights=keep_highlights))
