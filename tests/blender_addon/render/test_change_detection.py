import numpy as np
import pytest

from blender_addon.render.change_detection import ChangeDetector, apply_soft_change

PLATE = np.full((256, 256, 3), 0.2, np.float32)
PLATE[:8, :8] = 50  # a window
NOTHING_SEEN = np.zeros((256, 256), bool)


def test_only_a_shadows_surroundings_are_retraced():
    difference = np.zeros_like(PLATE)
    difference[100:120, 100:102] = -0.15
    region = ChangeDetector(PLATE).find_faint(difference, NOTHING_SEEN)
    assert region[100:120, 100:102].all()
    assert region.mean() < 0.02


def test_slight_dimming_of_the_whole_room_is_not_dropped():
    assert ChangeDetector(PLATE).find_faint(-0.025 * PLATE, NOTHING_SEEN).mean() > 0.95
    assert ChangeDetector(PLATE).find_faint(-0.002 * PLATE, NOTHING_SEEN).mean() < 0.005


def test_a_line_of_shadow_is_sharp_and_a_lone_dark_sample_is_not():
    difference = np.zeros_like(PLATE)
    difference[100:120, 100] = difference[50, 50] = -0.18
    sharp = ChangeDetector(PLATE).find_sharp(difference, NOTHING_SEEN)
    assert sharp[100:120, 100].all()
    assert sharp.sum() < 30


def test_a_soft_shadow_scales_the_plate_and_the_movers_own_pixels_do_not_leak():
    difference, known = -0.1 * PLATE, ~NOTHING_SEEN
    difference[100:110, 100:110], known[100:110, 100:110] = 5, False
    region = known.copy()
    region[200:] = False
    ratio = np.ones_like(PLATE)
    apply_soft_change(ratio, difference, PLATE, region, known)
    assert ratio[region] == pytest.approx(0.9, abs=1e-4)
    assert (ratio[~region] == 1).all()
