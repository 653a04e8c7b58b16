"""Reading and validating the user's photo and mask. This module needs no torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lightdata.errors import LumifarmError
from lightdata.records import Box
from trainer.imaging.boxes import Point, parse_box, parse_point
from trainer.imaging.io import read_photo
from trainer.imaging.masks import get_opaque_mask, read_mask

DEFAULT_CONCEPT = "object"
MAX_CONCEPT_LENGTH = 30
NO_MASK_WARNING = "No --mask, --box or --point: the whole photo counts as the foreground."


@dataclass(frozen=True)
class PhotoInput:
    concept: str
    pixels: np.ndarray
    mask: np.ndarray | None  # None if SAM must compute it
    box: Box | None = None
    point: Point | None = None
    warnings: tuple[str, ...] = ()


def read_photo_input(
    image: Path,
    concept: str | None = None,
    mask: Path | None = None,
    box: str | None = None,
    point: str | None = None,
) -> PhotoInput:
    """Read the photo. The mask comes from a file, from SAM, or else from the alpha channel."""
    noun = DEFAULT_CONCEPT if concept is None else " ".join(concept.lower().split())
    if not 0 < len(noun) <= MAX_CONCEPT_LENGTH:
        raise LumifarmError(f"--concept takes a word or two, such as dog, not {concept!r:.60}")
    if mask and (box or point):
        raise LumifarmError("give --mask, or --box or --point for SAM to find the mask, not both")
    photo = read_photo(image)
    pixels = photo.composite_over(0.5)
    if box or point:
        parsed_box = parse_box(box, photo.size) if box else None
        parsed_point = parse_point(point, photo.size) if point else None
        return PhotoInput(noun, pixels, None, parsed_box, parsed_point)
    if mask:
        return PhotoInput(noun, pixels, read_mask(mask, photo.size))
    if not (opaque := get_opaque_mask(photo)).any():
        raise LumifarmError(f"{image} is fully transparent")
    return PhotoInput(noun, pixels, opaque, warnings=(NO_MASK_WARNING,) if opaque.all() else ())
