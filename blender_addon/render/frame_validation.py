"""Balancing a view's passes, and deciding which of its frames are usable for training."""

from collections.abc import Sequence

import numpy as np

MIN_PLATE_BRIGHTNESS = 2e-4  # brightness, with the HDRI and the room's lights unscaled
MIN_DIRECT_BRIGHTNESS = 1e-3  # brightness, at unit power
UNLIT_BRIGHTNESS = 0.2  # of the stored ambient, where there is no direct light to balance with
MIN_MASK_AREA = 0.0005  # fraction of the image
MIN_VISIBLE_FRACTION = 0.25


def compute_ambient_scale(ratio: float, plate: float, directs: Sequence[float]) -> float:
    """Return the ambient factor that gives `ratio`. `plate` and `directs` are brightnesses."""
    direct = float(np.mean(directs)) if directs else 0.0
    return (ratio * direct if direct >= MIN_DIRECT_BRIGHTNESS else UNLIT_BRIGHTNESS) / plate


def find_frame_problem(mask_area: float, visible_fraction: float, direct: float | None) -> str:
    if mask_area < MIN_MASK_AREA:
        return "the mover is out of sight or tiny"
    if visible_fraction < MIN_VISIBLE_FRACTION:
        return "the mover is mostly hidden"
    if direct is not None and direct < MIN_DIRECT_BRIGHTNESS:
        return "the fixture does not light the view"
    return ""
