import numpy as np
import pytest

from scenes import catalog

from .geometry import (
    build_bvh_tree,
    create_sphere_directions,
    find_connected_components,
    get_models,
)

MOVERS = [(kind, name) for kind in ("fixture", "prop") for name in catalog.list_names(kind)]
HEIGHTS = {"floor": (0.9, 2.0), "table": (0.2, 0.8), "wall": (0.12, 0.45), "ceiling": (0.1, 0.95)}


@pytest.mark.parametrize(("kind", "name"), MOVERS)
def test_a_mover_is_connected_and_touches_its_support_at_the_origin(kind, name):
    (model,) = get_models(kind, name)
    (points,) = find_connected_components(model)
    mount = catalog.get_mount(name)
    axis = 1 if mount == "wall" else 2
    support_distances = points[:, axis] * (-1 if mount == "ceiling" else 1)
    assert support_distances.min() == pytest.approx(0, abs=0.001)
    contact = np.unique(points[support_distances < 0.002].round(5), axis=0)
    assert np.abs(contact.mean(axis=0)).max() < 0.04
    assert bool(model.lights) == (kind == "fixture")


@pytest.mark.parametrize("name", catalog.list_names("fixture"))
def test_a_fixture_has_a_plausible_size_and_an_unoccluded_bulb(name):
    (model,) = get_models("fixture", name)
    low, high = model.compute_bounds()
    min_height, max_height = HEIGHTS[catalog.get_mount(name)]
    assert min_height < high[2] - low[2] < max_height
    full_tree = build_bvh_tree(model.parts)
    opaque_tree = build_bvh_tree(
        [p for p in model.parts if p.finish.shader not in ("glass", "translucent")]
    )
    for bulb in model.lights:
        center, radius = bulb.position.tolist(), bulb.size[0] / 2
        assert radius >= 0.02
        assert full_tree.find_nearest(center)[3] > radius
        escaped = [
            opaque_tree.ray_cast(center, direction)[0] is None
            for direction in create_sphere_directions(100)
        ]
        assert np.mean(escaped) > 0.12


def test_no_two_fixtures_have_the_same_shape():
    names = catalog.list_names("fixture")
    sizes = {np.ravel(get_models("fixture", name)[0].compute_bounds()).tobytes() for name in names}
    assert len(sizes) == len(names)
