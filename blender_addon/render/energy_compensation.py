"""Restoring the energy that the denoiser drops along with rare bright samples."""

import numpy as np

from lightdata.photometry import compute_luminance

from ..core.morphology import dilate
from .white_level import estimate_white

_HOT_LEVEL, _BULB_LEVEL = 4.0, 64.0  # times white
_MAX_NOISY_OVER_DENOISED = 16.0
_MAX_GAIN = 1.3


class EnergyCompensator:
    """One gain for a view's ordinary surfaces and one for its hot spots, so nothing flickers."""

    def __init__(self) -> None:
        self._traced, self._kept = np.full((2, 2), 1e-12)
        self._frames: list[tuple[np.ndarray, np.ndarray, float]] = []

    def add_frame(self, noisy: np.ndarray, denoised: np.ndarray, on_mover: np.ndarray) -> None:
        white, kept = estimate_white(denoised), compute_luminance(denoised)
        self._frames.append((denoised, on_mover, white))
        # Without a cap, a few outliers would set the brightness of a whole view.
        cap = np.maximum(_HOT_LEVEL * white, _MAX_NOISY_OVER_DENOISED * kept)
        room = ~dilate(on_mover | (kept > _BULB_LEVEL * white), 2)
        hot_weight = _compute_hot_weight(kept, white)
        for sums, energy in (
            (self._traced, np.minimum(compute_luminance(noisy), cap)),
            (self._kept, kept),
        ):
            energy *= room
            hot = (energy * hot_weight).sum()
            sums += (energy.sum() - hot, hot)

    def compensate_frames(self) -> list[np.ndarray]:
        """Scale the denoised frames in place, and return them."""
        ordinary, hot = (self._traced / self._kept).clip(1, _MAX_GAIN).astype(np.float32)
        for denoised, on_mover, white in self._frames:
            hot_weight = _compute_hot_weight(compute_luminance(denoised), white) * ~on_mover
            denoised *= (ordinary + (hot - ordinary) * hot_weight)[..., None]
        return [denoised for denoised, _, _ in self._frames]


def _compute_hot_weight(level: np.ndarray, white: float) -> np.ndarray:
    """Return 0 up to `white`, rising to 1 at `_HOT_LEVEL` times `white`."""
    return ((level / white - 1) / (_HOT_LEVEL - 1)).clip(0, 1)
