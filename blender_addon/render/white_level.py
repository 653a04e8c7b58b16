"""The white level that the renderer's thresholds refer to."""

import numpy as np

from lightdata.photometry import exposure

_GRID_SIZE = 256


def estimate_white(image: np.ndarray) -> float:
    """Return the `exposure` of `image`, from a grid of at least `_GRID_SIZE` pixels a side."""
    step = max(len(image) // _GRID_SIZE, 1)
    return float(exposure(image[::step, ::step]).item())
