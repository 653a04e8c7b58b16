"""The frames of a photo pair, decoded."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from lightdata.errors import LumifarmError
from lightdata.lightmove import (
    BACKGROUND_IMAGE,
    SOURCE_IMAGE,
    SOURCE_MASK,
    TARGET_IMAGE,
    TARGET_MASK,
)
from lightdata.photometry import GAMMA
from lightdata.records import Box
from trainer.data.cache import Cache
from trainer.data.frame_sets import select_frames
from trainer.data.photo_pairs import PhotoPair
from trainer.imaging.boxes import get_bounding_box
from trainer.imaging.io import read_photo
from trainer.imaging.masks import read_mask
from trainer.imaging.resizing import resize_mask
from trainer.imaging.tensors import to_tensor

MASK_FILES = {SOURCE_IMAGE: SOURCE_MASK, TARGET_IMAGE: TARGET_MASK}


@dataclass(frozen=True)
class PhotoFrame:
    name: str
    pixels: np.ndarray
    mask: np.ndarray | None

    @property
    def box(self) -> Box | None:
        return None if self.mask is None else get_bounding_box(self.mask)

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + (0 if self.mask is None else self.mask.nbytes)

    def read_passes(self) -> list[Tensor]:
        return [to_tensor(self.pixels) ** GAMMA]

    def read_mask(self) -> np.ndarray:
        assert self.mask is not None, "a background has no mover"
        return self.mask


def read_photo_frames(
    pair: PhotoPair, action: str, cache: Cache, min_side: int | None = None
) -> tuple[PhotoFrame, PhotoFrame, PhotoFrame]:
    """Return the source, target and cutout source of an action. See `read_photo` for `min_side`."""

    def get_frame(stem: str) -> PhotoFrame:
        return cache.get_or_load(
            (pair.files[stem], min_side), lambda: _read_frame(pair, stem, min_side)
        )

    source = get_frame(SOURCE_IMAGE)
    target = source if action == "remove" else get_frame(TARGET_IMAGE)
    background = source if action == "move" else get_frame(BACKGROUND_IMAGE)
    if not source.pixels.shape == target.pixels.shape == background.pixels.shape:
        raise LumifarmError(f"the photos in {pair.files[SOURCE_IMAGE].parent} differ in size")
    return select_frames(action, source, target, background)


def _read_frame(pair: PhotoPair, stem: str, min_side: int | None) -> PhotoFrame:
    photo = read_photo(pair.files[stem], min_side)
    mask = None
    if stem in MASK_FILES:  # The benchmark's masks may differ in size from its photos.
        mask = resize_mask(read_mask(pair.files[MASK_FILES[stem]]), photo.size)
    return PhotoFrame(f"{pair.name}/{stem}", photo.pixels, mask)
