import subprocess
import sys
from collections import Counter

import pytest

from blender_addon.core.recipe import read_recipe
from lightdata.errors import LumifarmError
from scenes import catalog, finishes
from scenes.fixtures.heads import LINING, SMOKED_GLASS
from scenes.rooms.interiors import BLUEPRINTS
from tests.conftest import REPO

from .geometry import list_parts


def list_split_names(kind, held_out):
    return [name for name in catalog.list_names(kind) if name.startswith("test_") == held_out]


def test_counts_match_the_paper():
    assert (len(list_split_names("room", False)), len(list_split_names("room", True))) == (25, 2)
    assert (len(list_split_names("fixture", False)), len(list_split_names("fixture", True))) == (
        100,
        13,
    )
    assert (len(list_split_names("prop", False)), len(list_split_names("prop", True))) == (18, 4)
    mounts = Counter(map(catalog.get_mount, list_split_names("fixture", False)))
    assert mounts == {"floor": 29, "table": 34, "wall": 14, "ceiling": 23}
    assert set(map(catalog.get_mount, list_split_names("fixture", True))) == set(mounts)


def test_every_blueprint_has_a_name():
    name_counts = Counter(
        catalog.find_item("room", name).family for name in catalog.list_names("room")
    )
    assert name_counts == {
        room_type: len(blueprints) for room_type, blueprints in BLUEPRINTS.items()
    }


def test_unknown_names_are_rejected():
    with pytest.raises(LumifarmError, match="no built-in room named 'pendant'"):
        catalog.find_item("room", "pendant")
    for name in ("living_room", "floor_lamp_1"):
        with pytest.raises(LumifarmError, match=name):
            catalog.get_mount(name)


def test_the_catalog_imports_neither_bpy_nor_numpy():
    check = "import sys, scenes.catalog; sys.exit(bool({'bpy', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], cwd=REPO).returncode == 0


def test_held_out_rooms_have_unseen_surfaces():
    seen = {
        part.finish for name in list_split_names("room", False) for part in list_parts("room", name)
    }
    for blueprints in (BLUEPRINTS["living_room"], BLUEPRINTS["bedroom"]):
        surfaces = {
            v for v in vars(blueprints[-1].style).values() if isinstance(v, finishes.Finish)
        }
        assert len(surfaces) == 10
        assert not surfaces & seen


def test_held_out_fixtures_share_only_glass_lining_and_cord():
    seen, unseen = (
        {
            part.finish
            for name in list_split_names("fixture", held_out)
            for part in list_parts("fixture", name)
        }
        for held_out in (False, True)
    )
    assert seen & unseen == {SMOKED_GLASS, LINING, finishes.BLACK}


def test_the_paper_recipe_has_32000_consecutive_pairs():
    recipe = read_recipe(REPO / "scenes" / "paper.toml")
    assert recipe.shots * recipe.cameras * (recipe.frames - 1) == 32_000
    assert (recipe.cameras, recipe.resolution) == (10, 1024)
    assert recipe.rooms == recipe.fixtures == recipe.props == ("builtin:*",)
    assert recipe.test_rooms == recipe.test_fixtures == recipe.test_props == ("builtin:test_*",)
