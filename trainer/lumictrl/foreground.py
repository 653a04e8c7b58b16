"""Foreground segmentation of generated images."""

from collections.abc import Callable

import cv2
import numpy as np

from lightdata.photometry import compute_luminance, to_bytes
from trainer.imaging.boxes import get_bounding_box
from trainer.imaging.masks import threshold_mask
from trainer.imaging.resizing import resize_array
from trainer.imaging.segmentation import Segmenter, suggest_sam_alternative
from trainer.lumictrl.config import Config
from trainer.lumictrl.scene import to_linear

MAX_SURFACE_LUMINANCE = 0.5  # of white, in linear light
SAM_ALTERNATIVE = "pass --set sampling.foreground=grabcut, or =whole for the entire image"
GRABCUT_ITERATIONS = 2
MIN_GRABCUT_PIXELS = 5  # GrabCut fits five clusters to each side


def get_surface_mask(image: np.ndarray) -> np.ndarray:
    """Mask out a room's lamps and windows, which clip to white under any illuminant."""
    surfaces = compute_luminance(to_linear(image)) < MAX_SURFACE_LUMINANCE
    return surfaces if surfaces.any() else ~surfaces


def create_foreground_segmenter(
    config: Config, expected: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that segments the object near `expected`, GrabCut's fallback."""
    size = config.model.resolution
    expected = threshold_mask(resize_array(expected, (size, size)), inclusive=True)
    method = config.sampling.foreground
    if method == "whole" or expected.all():
        return lambda image: np.ones_like(expected)
    if method == "grabcut":
        return lambda image: _run_grabcut(image, expected)
    with suggest_sam_alternative(SAM_ALTERNATIVE):
        segmenter = Segmenter(config.model.sam)

    def segment_foreground(image: np.ndarray) -> np.ndarray:
        with suggest_sam_alternative(SAM_ALTERNATIVE):
            return segmenter(image, box=get_bounding_box(expected))

    return segment_foreground


def _run_grabcut(image: np.ndarray, expected: np.ndarray) -> np.ndarray:
    if min(expected.sum(), (~expected).sum()) < MIN_GRABCUT_PIXELS:
        return expected
    labels = np.where(expected, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    models = np.zeros((2, 1, 65))
    cv2.setRNGSeed(0)
    pixels = np.ascontiguousarray(to_bytes(image))
    cv2.grabCut(
        pixels,
        labels,
        (0, 0, 0, 0),
        models[0],
        models[1],
        GRABCUT_ITERATIONS,
        cv2.GC_INIT_WITH_MASK,
    )
    foreground = labels == cv2.GC_PR_FGD
    return foreground if foreground.any() else expected
