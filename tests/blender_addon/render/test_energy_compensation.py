import numpy as np
import pytest

from blender_addon.render.energy_compensation import EnergyCompensator

ROOM = np.full((64, 64, 3), 0.1, np.float32)
ROOM[:8] = 10  # a table top under the lamp; white is then 12 times the median
NO_MOVER = np.zeros((64, 64), bool)


def compute_gains(noisy):
    compensator = EnergyCompensator()
    compensator.add_frame(noisy, ROOM.copy(), NO_MOVER)
    ratio = compensator.compensate_frames()[0] / ROOM
    return ratio[32, 0, 0], ratio[0, 0, 0]


def test_light_returns_to_where_it_was_lost():
    assert compute_gains(np.where(ROOM > 1, 1.1 * ROOM, ROOM)) == pytest.approx((1, 1.1))
    assert compute_gains(np.where(ROOM > 1, ROOM, 1.1 * ROOM)) == pytest.approx((1.1, 1))


def test_one_outlier_does_not_brighten_the_view():
    noisy = ROOM.copy()
    noisy[40, 40] = 1e4
    assert compute_gains(noisy) == pytest.approx((1, 1), abs=0.02)
