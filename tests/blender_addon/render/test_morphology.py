import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.core.morphology import box_blur, downsample, find_row_runs

SIZES = st.integers(1, 12)


@given(SIZES, SIZES, st.integers(0, 5))
def test_box_blur_is_the_mean_of_the_pixels_inside_the_image(height, width, radius):
    image = np.random.default_rng(0).random((height, width, 3), np.float32)
    blurred = box_blur(image, radius)
    for y, x in np.ndindex(height, width):
        square = image[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        np.testing.assert_allclose(blurred[y, x], square.mean(axis=(0, 1)), rtol=1e-5)


@given(SIZES, SIZES, st.integers(1, 5))
def test_downsample_is_the_mean_of_each_block(height, width, factor):
    image = np.random.default_rng(0).random((height, width), np.float32)
    expected = [
        [image[y : y + factor, x : x + factor].mean() for x in range(0, width, factor)]
        for y in range(0, height, factor)
    ]
    np.testing.assert_allclose(downsample(image, factor), expected, rtol=1e-5)


def test_row_runs_do_not_wrap_around_rows():
    mask = np.array([[1, 0, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0]], bool)
    assert np.transpose(find_row_runs(mask)).tolist() == [[0, 0, 1], [0, 2, 4], [1, 0, 2]]
