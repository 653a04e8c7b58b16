"""Reading, thresholding and validating masks. A mask is an H x W boolean array."""

from pathlib import Path

import numpy as np

from lightdata.errors import LumifarmError
from trainer.imaging.boxes import NormalizedBox, Size, to_pixel_box
from trainer.imaging.io import Photo, read_photo


def threshold_mask(values: np.ndarray, *, inclusive: bool = False) -> np.ndarray:
    """Select the values above half the maximum; with `inclusive`, those equal to it too.

    The threshold is relative because label images mark an object with 1 and not 255.
    """
    threshold = values.max() / 2
    return values >= threshold if inclusive else values > threshold


def extract_mask(photo: Photo) -> np.ndarray:
    """Return the opaque pixels of a cutout, or else the bright pixels of the image."""
    if photo.alpha is not None and photo.alpha.min() < 0.5:
        return threshold_mask(photo.alpha)
    red, green, blue = np.moveaxis(photo.pixels, 2, 0)
    return threshold_mask(np.maximum(np.maximum(red, green), blue))  # far faster than max(axis=2)


def get_opaque_mask(photo: Photo) -> np.ndarray:
    """Return the opaque pixels, which are all pixels if `photo` has no alpha channel."""
    return np.ones(photo.size[::-1], bool) if photo.alpha is None else threshold_mask(photo.alpha)


def read_mask(path: str | Path, size: Size | None = None) -> np.ndarray:
    """Read a non-empty mask. With `size`, require it to match a photo of that size."""
    mask = extract_mask(read_photo(path))
    if size:
        validate_mask_size(mask, size, f"the mask {path}")
    if not mask.any():
        raise LumifarmError(f"the mask {path} is empty; paint the object white on black")
    return mask


def validate_mask_size(mask: np.ndarray, size: Size, name: str = "the mask") -> None:
    if mask.shape != size[::-1]:
        hint = " once upright; rotate the mask to match" if mask.shape == size else ""
        mask_size = "x".join(map(str, mask.shape[::-1]))
        raise LumifarmError(f"{name} is {mask_size}, but the photo is {size[0]}x{size[1]}{hint}")


def restrict_mask(mask: np.ndarray, region: NormalizedBox | None) -> np.ndarray:
    """Clear `mask` outside one lamp's box, since it may mark several lamps."""
    x0, y0, x1, y1 = to_pixel_box(region or (0, 0, 1, 1), (mask.shape[0], mask.shape[1]))
    if not mask[y0:y1, x0:x1].any():
        raise LumifarmError("the mask marks nothing in the lamp's box")
    restricted = np.zeros_like(mask)
    restricted[y0:y1, x0:x1] = mask[y0:y1, x0:x1]
    return restricted
