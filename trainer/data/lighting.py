"""Lighting and tone curves of a pair. Its two images differ only by the edit."""

import colorsys
from dataclasses import dataclass, replace

import numpy as np

from lightdata.photometry import GAMMA, kelvin_to_rgb, normalize_luminance
from trainer.data.controls import Color

WHITE: Color = (1.0, 1.0, 1.0)
AMBIENT_SCALE_RANGE = (0.3, 1.0)
AMBIENT_TINT_STD = 0.12  # the standard deviation of each channel's logarithm
GAIN_RANGE = (0.4, 1.0)
MIRED_RANGE = (80.0, 560.0)  # 12,500 K to 1,800 K; mireds are perceptually uniform


@dataclass(frozen=True)
class Lighting:
    """The terms of `alpha * ambient + gain * direct * tint`."""

    alpha: Color = WHITE
    gain: float = 1.0
    tint: Color = WHITE


@dataclass(frozen=True)
class ToneCurve:
    """The exposure and camera response curve of a pair."""

    white: float = 0.0  # the luminance that maps to white; 0 measures it
    lift: float = 0.0  # of the mid-tones
    contrast: float = 0.0


def to_color(rgb: np.ndarray) -> Color:
    red, green, blue = rgb.tolist()
    return red, green, blue


def display_to_tint(rgb: Color) -> Color:
    """Convert a display color in [0, 1] to a linear tint of unit luminance."""
    return to_color(normalize_luminance(np.array(rgb) ** GAMMA))


def sample_color(rng: np.random.Generator, saturated_probability: float = 0.6) -> Color:
    """Sample any hue up to full saturation, or else a black body or pure white."""
    if rng.random() < saturated_probability:
        saturation = min(1.0, rng.uniform(0.1, 1.15))
        return display_to_tint(colorsys.hsv_to_rgb(rng.random(), saturation, 1.0))
    return WHITE if rng.random() < 0.3 else to_color(kelvin_to_rgb(1e6 / rng.uniform(*MIRED_RANGE)))


def sample_lighting(rng: np.random.Generator) -> Lighting:
    """Sample the lighting before the edit. Most real lamps are near white."""
    tone = normalize_luminance(np.exp(rng.normal(0, AMBIENT_TINT_STD, 3)))
    alpha = to_color(rng.uniform(*AMBIENT_SCALE_RANGE) * tone)
    return Lighting(alpha, rng.uniform(*GAIN_RANGE), sample_color(rng, saturated_probability=0.15))


def sample_tone_curve(rng: np.random.Generator, white: float) -> ToneCurve:
    """Sample a response curve. It is monotonic because |lift| + |contrast| < 1."""
    return ToneCurve(white, rng.uniform(-0.2, 0.3), rng.uniform(-0.1, 0.6))


def create_lighting_pair(
    lighting: Lighting, color: Color | None, stops: float | None
) -> tuple[Lighting, Lighting]:
    """Return the lighting before and after an edit.

    The brighter of the two has `lighting.gain`, so neither gain exceeds 1.
    """
    change = stops or 0.0
    before = replace(lighting, gain=lighting.gain * 2 ** -max(change, 0))
    return before, Lighting(lighting.alpha, before.gain * 2**change, color or lighting.tint)
