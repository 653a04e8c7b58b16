import numpy as np

from blender_addon.core.morphology import flood_fill


def test_flood_fill_connects_edges_but_not_diagonals():
    mask = np.array([[1, 0, 1, 0, 1], [1, 0, 1, 0, 1], [1, 1, 1, 0, 1], [0, 0, 0, 1, 1]], bool)
    assert (flood_fill(mask, (0, 0)) == mask & (np.arange(5) < 3)).all()
