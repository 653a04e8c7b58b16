import numpy as np

from blender_addon.core.geometry import cover_with_points, crop_triangles


def test_cover_with_points_leaves_no_gap_even_on_slivers():
    rng = np.random.default_rng(0)
    triangles = rng.normal(size=(30, 3, 3)) * (0.5, 0.02, 0.1)
    points, sources = cover_with_points(triangles, 0.05)
    for index, triangle in enumerate(triangles):
        probes = rng.dirichlet([0.5] * 3, 100) @ triangle
        gaps = np.linalg.norm(probes[:, None] - points[sources == index], axis=-1).min(axis=1)
        assert gaps.max() < 0.056


def test_crop_triangles_subdivides_a_large_triangle():
    lawn = np.array([[[-1e4, -1e4, 0], [1e4, -1e4, 0], [0, 1e4, 0]]])
    pieces, sources = crop_triangles(lawn, np.array([0, 0, -1]), np.array([3, 3, 1]))
    assert np.abs(pieces).max() < 5
    assert np.linalg.norm(np.cross(*np.diff(pieces, axis=1).transpose(1, 0, 2)), axis=1).sum() > 18
    assert set(sources) == {0}
