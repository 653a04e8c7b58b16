"""A neutral image in linear light, and its rendering under an illuminant."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from lightdata.photometry import relight, to_bytes
from trainer.imaging.masks import threshold_mask

CANNY_THRESHOLDS = (100, 200)
MAX_CLIPPED_FRACTION = 0.02
WHITE = np.ones(3, np.float32)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb.clip(0) + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def compute_mean_color(linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean, clamped above zero so that colors can be divided."""
    return np.average(linear.reshape(-1, 3), axis=0, weights=weights.ravel()).clip(1e-5)


def compute_mean_cast(colors: np.ndarray) -> np.ndarray:
    """Return the geometric mean, since color casts are multiplicative."""
    return np.exp(np.log(colors).mean(axis=0))


@dataclass(frozen=True)
class Scene:
    tinted: np.ndarray  # H x W x 3: the light that takes the illuminant's color
    foreground: np.ndarray  # H x W in [0, 1]
    untinted: np.ndarray | float = 0.0
    keep_highlights: bool = True

    def render_image(self, gains: np.ndarray = WHITE) -> np.ndarray:
        """Return sRGB pixels. Clipping a channel weakens the cast, so exposure may be reduced."""
        linear = relight(np.asarray(self.untinted, np.float32), self.tinted, tint=gains)
        if self.keep_highlights:
            peaks = linear.max(axis=2)[threshold_mask(self.foreground, inclusive=True)]
            linear = linear / max(1.0, float(np.quantile(peaks, 1 - MAX_CLIPPED_FRACTION)))
        return to_srgb(linear).astype(np.float32)

    @cached_property
    def edges(self) -> np.ndarray:
        """Canny edges under white light, as the ControlNet takes them: H x W x 3, 0 or 1."""
        edges = cv2.Canny(to_bytes(self.render_image()), *CANNY_THRESHOLDS) > 0
        return np.repeat(edges[..., None], 3, axis=2).astype(np.float32)
