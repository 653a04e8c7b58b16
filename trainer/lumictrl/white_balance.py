"""White-balancing both passes of a frame, so that the illuminant is the light's only tint.

Both passes show the same albedo, so their ratio depends only on the two lights. Gray-world balance
would turn a wooden room blue.
"""

import numpy as np

from lightdata.photometry import compute_luminance, normalize_luminance

MIN_RADIANCE = 1e-6
EMISSIVE_RATIO = 8.0  # a lamp pixel this many times brighter than the median surface is emissive
# the fraction of a shade's tint that reaches the room, where the ratio is uninformative
PRIOR_TINT_FRACTION = 0.5
# The variance of the ambient light's log chromaticity divided by that of this fraction.
PRIOR_WEIGHT = 0.2


def _to_log_chromaticity(colors: np.ndarray) -> np.ndarray:
    """Return logarithms that sum to 0: white is the origin, and tints add."""
    logs = np.log(colors.clip(MIN_RADIANCE))
    return logs - logs.mean(axis=-1, keepdims=True)


def remove_shade_tint(direct: np.ndarray, ambient: np.ndarray, surfaces: np.ndarray) -> np.ndarray:
    """Return the direct pass as if the lamp's shade were white.

    The emissive part of the lamp shows the shade's color. A surface receives a mix of that color
    and of white from the openings, and its ratio to the ambient pass determines the mix.
    """
    luminance = compute_luminance(direct)
    emissive = ~surfaces & (luminance > EMISSIVE_RATIO * np.median(luminance[surfaces]))
    if not emissive.any():
        return direct
    shade = normalize_luminance(direct[emissive].sum(axis=0))
    mixes = np.linspace(np.ones(3), shade, 64)
    axis = _to_log_chromaticity(shade)
    observed = (_to_log_chromaticity(direct) - _to_log_chromaticity(ambient)) @ axis
    tint_fraction = (observed + PRIOR_WEIGHT * PRIOR_TINT_FRACTION) / (axis @ axis + PRIOR_WEIGHT)
    projection = np.where(emissive, 1, tint_fraction) * (axis @ axis)
    light = np.dstack(
        [np.interp(projection, _to_log_chromaticity(mixes) @ axis, channel) for channel in mixes.T]
    )
    return (direct / light.clip(MIN_RADIANCE)).astype(np.float32)


def remove_color_cast(ambient: np.ndarray, direct: np.ndarray, surfaces: np.ndarray) -> np.ndarray:
    """Balance the ambient pass to the direct one. Return black if either lacks a channel."""
    valid = surfaces & (np.minimum(ambient, direct).min(axis=2) > MIN_RADIANCE)
    if not valid.any():
        return np.zeros_like(ambient)
    cast = np.exp(
        np.median(
            _to_log_chromaticity(ambient[valid]) - _to_log_chromaticity(direct[valid]), axis=0
        )
    )
    return ambient / normalize_luminance(cast)
