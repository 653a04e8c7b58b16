from itertools import pairwise
from math import pi

import numpy as np
import pytest

from scenes import shapes


def compute_signed_volume(shape):
    fans = [(face[0], a, b) for face in shape.faces for a, b in pairwise(face[1:])]
    return np.linalg.det(shape.points[fans]).sum() / 6


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (shapes.create_box(1, 2, 3, 0), 6),
        (shapes.create_box(1, 2, 3), 6),
        (shapes.create_cushion(1, 2, 0.5), 1),
        (shapes.create_rounded_slab(2, 1, 0.1, 0.3), (2 - 0.09 * (4 - pi)) * 0.1),
        (shapes.create_cylinder(1, 2), 2 * pi),
        (shapes.create_sphere(1, 36), 4 / 3 * pi),
        (shapes.create_tube([(0, 0, 0), (0, 3, 4)], 0.1), 5 * 0.029389),  # A decagon's area.
        (shapes.create_leg((1, 0), (0, 0, 2), 0.1, 0.1), 2 * 0.029389),
        (shapes.create_torus(1, 0.1), 2 * pi * 0.025981),  # A hexagon's area.
    ],
)
def test_solids_face_outward_and_have_the_expected_volume(shape, volume):
    assert compute_signed_volume(shape) == pytest.approx(volume, rel=0.02)


def test_a_pillow_faces_outward():
    assert 0.3 < compute_signed_volume(shapes.create_pillow(1, 1, 1)) < 0.7
