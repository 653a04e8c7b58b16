"""Relighting, tone mapping and black-body color, in scene-linear Rec.709.

Images are NumPy arrays or torch tensors shaped (..., height, width, 3).
"""

import sys
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from .errors import LumifarmError

Image = TypeVar("Image", bound=Any)

UNIT_WATTS = 100.0  # a fixture's radiant power at gain 1, in Blender's watts
GAMMA = 2.2
LUMINANCE_WEIGHTS = (0.2126, 0.7152, 0.0722)
WHITE_PERCENTILE = 0.9995
# A visible bulb fills the top percentile, which would make the rest of the room black.
MAX_WHITE_OVER_MEDIAN = 12.0
MIN_WHITE_LUMINANCE = 1e-6
KELVIN_RANGE = (1667.0, 25000.0)

_XYZ_TO_REC709 = np.array(
    [
        [3.24096994, -1.53738318, -0.49861076],
        [-0.96924364, 1.8759675, 0.04155506],
        [0.05563008, -0.20397696, 1.05697151],
    ]
)


def _get_array_module(image: Any) -> Any:
    return sys.modules["torch"] if hasattr(image, "new_tensor") else np


def compute_luminance(image: Image) -> Image:
    red, green, blue = LUMINANCE_WEIGHTS
    return red * image[..., 0] + green * image[..., 1] + blue * image[..., 2]


def relight(
    ambient: Image, direct: Image, alpha: Any = 1.0, gain: Any = 1.0, tint: Any = (1.0, 1.0, 1.0)
) -> Image:
    """`alpha * ambient + gain * direct * tint` (LightMover Eq. 6 and 7). Controls broadcast."""
    tint = _get_array_module(direct).asarray(tint, dtype=direct.dtype, **_get_device_kwargs(direct))
    return alpha * ambient + direct * (gain * tint)


def _get_device_kwargs(image: Any) -> dict[str, Any]:
    return {} if _get_array_module(image) is np else {"device": image.device}


def exposure(image: Image) -> Image:
    """The luminance that tone-maps to white, shaped (..., 1, 1, 1): one value per image.

    It is the 99.95th percentile over all pixels, but at most 12 times the median.
    """
    values = compute_luminance(image).reshape(*image.shape[:-3], -1)
    last = values.shape[-1] - 1
    ranks = [last // 2, round(last * WHITE_PERCENTILE)]
    if _get_array_module(image) is np:
        median, peak = np.moveaxis(np.partition(values, ranks)[..., ranks], -1, 0)
    else:
        median = values.kthvalue(ranks[0] + 1).values
        peak = values.topk(last + 1 - ranks[1]).values[..., -1]
    cap = _get_array_module(image).where(median > 0, MAX_WHITE_OVER_MEDIAN * median, peak)
    white = _get_array_module(image).minimum(peak, cap).clip(MIN_WHITE_LUMINANCE, None)
    return white.reshape(*image.shape[:-3], 1, 1, 1)


def compute_brightness(pixels: np.ndarray, where: np.ndarray | None = None) -> float:
    """Return the mean luminance, clamped at the 95th percentile (bulbs, windows)."""
    values = compute_luminance(pixels) if where is None else compute_luminance(pixels)[where]
    return float(np.minimum(values, np.quantile(values, 0.95)).mean()) if values.size else 0.0


def tone_map(image: Image, white: Any = None) -> Image:
    """Display values in [0, 1] (LightMover Eq. 8). Give both images of a pair one `white`."""
    exposed = (image / (exposure(image) if white is None else white)).clip(0, 1)
    if _get_array_module(image) is np:
        return exposed ** (1 / GAMMA)
    return exposed.log2().div_(GAMMA).exp2_()  # the same power; torch's pow is slower


def to_bytes(display: np.ndarray) -> np.ndarray:
    """Convert display values in [0, 1] to 8-bit pixels."""
    return (display.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def normalize_luminance(rgb: Sequence[float] | np.ndarray) -> np.ndarray:
    """Scale `rgb` to unit luminance, so that as a tint it changes only the hue."""
    color = np.asarray(rgb, dtype=np.float64)
    return (color / np.maximum(compute_luminance(color), MIN_WHITE_LUMINANCE)[..., None]).astype(
        np.float32
    )


def kelvin_to_rgb(kelvin: float) -> np.ndarray:
    """Return a black body's linear color at unit luminance (Kang et al., 2002)."""
    low, high = KELVIN_RANGE
    if not low <= kelvin <= high:
        raise LumifarmError(f"{kelvin:g} K is outside the range {low:g} to {high:g} K")
    if kelvin <= 4000:
        x = np.polyval([-0.2661239, -0.2343589, 0.8776956, 0.179910], 1000 / kelvin)
    else:
        x = np.polyval([-3.0258469, 2.1070379, 0.2226347, 0.240390], 1000 / kelvin)
    if kelvin <= 2222:
        y = np.polyval([-1.1063814, -1.34811020, 2.18555832, -0.20219683], x)
    elif kelvin <= 4000:
        y = np.polyval([-0.9549476, -1.37418593, 2.09137015, -0.16748867], x)
    else:
        y = np.polyval([3.0817580, -5.87338670, 3.75112997, -0.37001483], x)
    return normalize_luminance((_XYZ_TO_REC709 @ [x, y, 1 - x - y]).clip(0, None))
