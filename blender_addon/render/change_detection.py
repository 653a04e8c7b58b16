"""Finding what a mover changes, from renders with and without it that share their samples."""

import numpy as np

from lightdata.photometry import GAMMA, compute_luminance

from ..core.morphology import (
    box_blur,
    compute_line_response,
    dilate,
    downsample,
    get_window,
    remove_isolated_pixels,
    upsample,
)
from .engine import Layers
from .white_level import estimate_white

# In tone-mapped values. Below the first the plate is kept; above the second it is retraced.
_FAINT_CHANGE, _STRONG_CHANGE = 0.004, 0.05
# The mean along a line, to which one pixel contributes at most `_MAX_PIXEL_CHANGE`.
_SHARP_CHANGE, _MAX_PIXEL_CHANGE, _LINE_RADIUS = 0.03, 0.08, 4
_MAX_DROPPED_ENERGY = 0.01
_MAX_RATIO = 4.0
_MIN_GUIDE_CHANGE = 0.02  # of the albedo or normal, or of the depth in meters
_COARSE_SIZE, _COARSE_RADIUS = 128, 3  # faint changes are found at about this resolution


class _ToneCurve:
    """Tone-maps changes of `plate` without clipping: relighting can bring sunlight into range."""

    def __init__(self, plate: np.ndarray, level: np.ndarray, white: float) -> None:
        self._plate, self._scale = plate, 1 / np.maximum(level, np.float32(white))
        self._mapped = self._tone_map(plate.copy(order="K"))

    def compute_change(self, difference: np.ndarray) -> np.ndarray:
        change = self._tone_map(self._plate + difference)
        change -= self._mapped
        return change

    def _tone_map(self, values: np.ndarray) -> np.ndarray:
        values *= self._scale
        # In place, and with log and exp, which NumPy vectorizes on more CPUs than power.
        np.log(np.maximum(values, 1e-20, out=values), out=values)
        values *= 1 / GAMMA
        return np.exp(values, out=values)


class ChangeDetector:
    """Each `difference` is a frame minus the plate, and zero where the mover is seen."""

    def __init__(self, plate: np.ndarray) -> None:
        white, level = estimate_white(plate), compute_luminance(plate)
        self._factor = max(round(len(plate) / _COARSE_SIZE), 1)
        self._negligible_energy = _MAX_DROPPED_ENERGY * downsample(level, self._factor).sum()
        fine, coarse = box_blur(plate, 1), box_blur(downsample(plate, self._factor), _COARSE_RADIUS)
        self._pixel_curve = _ToneCurve(level, level, white)
        self._fine_curve = _ToneCurve(fine, compute_luminance(fine)[..., None], white)
        self._coarse_curve = _ToneCurve(coarse, compute_luminance(coarse)[..., None], white)

    def find_faint(self, difference: np.ndarray, strong: np.ndarray) -> np.ndarray:
        """Return `strong` and wherever else a soft change could be visible."""
        coarse = downsample(difference, self._factor)
        smooth = box_blur(box_blur(coarse, _COARSE_RADIUS), 2)
        change = compute_luminance(np.abs(self._coarse_curve.compute_change(smooth)))
        energy, included = compute_luminance(coarse), downsample(strong, self._factor) > 0
        # A mover that blocks a window dims the whole room by less than is visible at any pixel.
        for threshold in (_FAINT_CHANGE, _FAINT_CHANGE / 2, _FAINT_CHANGE / 4):
            region = included | dilate(change > threshold, 1)
            if abs(energy[~region].sum(dtype=np.float64)) <= self._negligible_energy:
                return upsample(region, self._factor, strong.shape)
        return np.ones_like(strong)

    def find_strong(self, difference: np.ndarray) -> np.ndarray:
        """Return where the plate does not predict the frame."""
        change = self._fine_curve.compute_change(box_blur(box_blur(difference, 1), 1))
        return remove_isolated_pixels(
            compute_luminance(np.abs(change, out=change)) > _STRONG_CHANGE, 5
        )

    def find_sharp(self, difference: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Return thin shadows, such as a pole's in the sun: lines that change more than beside."""
        change = self._pixel_curve.compute_change(compute_luminance(difference) * ~dilate(seen, 1))
        change = change.clip(-_MAX_PIXEL_CHANGE, _MAX_PIXEL_CHANGE, out=change)
        change -= box_blur(change, _LINE_RADIUS)
        return compute_line_response(change, _LINE_RADIUS) > _SHARP_CHANGE


def apply_soft_change(
    color: np.ndarray,
    difference: np.ndarray,
    plate: np.ndarray,
    region: np.ndarray,
    known: np.ndarray,
) -> None:
    """Multiply `region` of `color` by the smoothed ratio of frame to plate at `known` pixels."""
    window = get_window(region, margin=3)
    weight = known[window][..., None].astype(np.float32)
    ratio, level = (box_blur(box_blur(x[window] * weight, 2), 1) for x in (difference, plate))
    ratio /= np.maximum(level, 1e-12, out=level)
    ratio.clip(-1, _MAX_RATIO - 1, out=ratio)
    ratio *= region[window][..., None]
    ratio += 1
    color[window] *= ratio


def find_mover(frame: Layers, plate: Layers, names: tuple[str, ...]) -> np.ndarray:
    """Return where the named guides show that a sample hit the mover, also in a mirror."""
    seen = np.zeros(frame[names[0]].shape[:2], bool)
    for name in names:
        seen |= (np.abs(frame[name] - plate[name]) > _MIN_GUIDE_CHANGE).any(axis=-1)
    return seen


def compute_shared_fraction(frame: np.ndarray, plate: np.ndarray) -> np.ndarray:
    """Return the fraction of the plate's light near each pixel that the frame also sampled."""
    differing = box_blur(np.abs(compute_luminance(frame - plate)), 1)
    return (1 - differing / np.maximum(box_blur(compute_luminance(plate), 1), 1e-12)).clip(0, 1)
