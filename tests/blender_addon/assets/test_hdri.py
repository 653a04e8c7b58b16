import numpy as np
import pytest

from blender_addon.assets.hdri import sanitize_hdri
from lightdata.errors import LumifarmError


def test_non_finite_pixels_are_replaced_and_overflowed_sun_stays_bright():
    pixels = np.ones((2, 4, 3), np.float32)
    pixels[0, :, 0] = np.nan, np.inf, -3, 900
    cleaned, warnings = sanitize_hdri(pixels)
    assert cleaned[0, :, 0].tolist() == [0, 900, 0, 900]
    assert warnings == ["replaced 2 NaN or infinite pixels"]


def test_downsampling_preserves_energy_of_one_pixel_sun():
    pixels = np.zeros((4, 8192, 3), np.float32)
    pixels[1, 77] = 1e5
    cleaned, _ = sanitize_hdri(pixels.copy())
    assert cleaned.shape == (2, 4096, 3)
    assert cleaned.mean() == pytest.approx(pixels.mean())


def test_black_hdri_is_rejected():
    with pytest.raises(LumifarmError, match="entirely black"):
        sanitize_hdri(np.full((2, 4, 3), np.nan, np.float32))
