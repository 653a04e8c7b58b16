import numpy as np
import pytest

from lightdata.errors import LumifarmError
from lightdata.photometry import (
    compute_brightness,
    compute_luminance,
    exposure,
    kelvin_to_rgb,
    relight,
    tone_map,
)


@pytest.fixture
def passes():
    return np.random.default_rng(0).uniform(0.1, 1, (2, 3, 64, 64, 3)).astype(np.float32)


def test_relight_is_the_weighted_sum_of_the_passes():
    ambient, direct = np.full((1, 1, 3), 0.2), np.full((1, 1, 3), 0.4)
    lit = relight(ambient, direct, alpha=0.5, gain=2, tint=(1, 0.5, 0))
    assert lit[0, 0] == pytest.approx([0.9, 0.5, 0.1])


def test_white_is_the_papers_percentile(passes):
    image = passes[0, 0]
    white = np.percentile(compute_luminance(image), 99.95, method="nearest")
    assert exposure(image).item() == pytest.approx(white)
    assert tone_map(image) == pytest.approx(np.clip(image / white, 0, 1) ** (1 / 2.2))


def test_a_bare_bulb_does_not_make_the_room_black():
    image = np.full((64, 64, 3), 0.3)
    image[:4, :4] = 3000
    assert tone_map(image)[32, 32, 0] == pytest.approx((1 / 12) ** (1 / 2.2))
    assert compute_brightness(image) == pytest.approx(0.3)


def test_black_stays_black():
    assert not tone_map(np.zeros((4, 4, 3))).any()


def test_torch_matches_numpy(passes):
    torch = pytest.importorskip("torch")
    expected = tone_map(relight(*passes, 0.5, 2.0, (1, 0.5, 0.2)))
    actual = tone_map(relight(*torch.from_numpy(passes), 0.5, 2.0, (1, 0.5, 0.2)))
    np.testing.assert_allclose(actual.numpy(), expected, atol=1e-6)


def test_black_body_colors():
    tungsten = kelvin_to_rgb(2850)
    assert tungsten / tungsten[1] == pytest.approx([2.23, 1, 0.28], abs=0.01)
    colors = np.array([kelvin_to_rgb(kelvin) for kelvin in range(2000, 25000, 500)])
    assert compute_luminance(colors) == pytest.approx(1)
    assert (np.diff(colors[:, 2] / colors[:, 0]) > 0).all()
    with pytest.raises(LumifarmError, match="500 K is outside"):
        kelvin_to_rgb(500)
