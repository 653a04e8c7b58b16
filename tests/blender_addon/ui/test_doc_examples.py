"""Runs the documentation's examples for the add-on, rooms, fixtures and built-in assets."""

import tomllib

import pytest

from lightdata import Dataset
from lightdata.schema import from_plain
from tests.manual.pages import Page

bpy = pytest.importorskip("bpy")

from blender_addon.core.recipe import Recipe  # noqa: E402
from blender_addon.fixtures.overrides import Overrides, read_overrides  # noqa: E402
from blender_addon.fixtures.record import read_fixture  # noqa: E402
from blender_addon.library.patterns import match_builtins  # noqa: E402
from scenes import catalog  # noqa: E402
from tests.blender_addon.fixtures import lamps  # noqa: E402

from . import artist_file  # noqa: E402


def test_artist_guide_script(addon, tmp_path):
    artist_file.build_room()
    settings = bpy.context.scene.lumifarm
    settings.shots = settings.cameras = settings.frames = 1
    settings.resolution, settings.quality, settings.use_builtin_hdris = 16, "draft", False
    replacements = {"/data/lamps": tmp_path, ", pendant*": ""}
    Page("docs/artist.md").run_python("sample_shot", tmp_path, replacements)
    (view,) = Dataset(tmp_path / "dataset_001")
    assert view.record.mover == "floor_lamp"


def test_fixture_preparation_and_override_examples(empty_blend, tmp_path):
    page = Page("docs/fixtures.md")
    for name in ("my_lamps", "extra"):
        (tmp_path / name).mkdir()
    lamps.build_table_lamp()
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "my_lamps" / "one.obj"))
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "extra" / "two.glb"))
    page.run_shell("my_lamps/", tmp_path, {"--out": "--picture-size 0 --out"})
    directories = [tmp_path / "fixtures" / name for name in ("one", "two")]
    assert [read_fixture(directory).mount for directory in directories] == ["table", "table"]

    (directories[0] / "fixture.toml").write_text(page.get_block("toml", "mount"))
    assert read_overrides(directories[0]) == Overrides("floor", 1.7)
    assert set(vars(Overrides())) <= {words[0] for words in page.list_inline_code()}


def test_example_recipes_are_valid():
    user_recipe, builtin_recipe = (
        from_plain(Recipe, tomllib.loads(Page(name).get_block("toml", "rooms =")), name)
        for name in ("docs/rooms.md", "docs/builtin.md")
    )
    assert user_recipe.room_scale == {"old hall": 0.5}
    entries = (*builtin_recipe.rooms, *builtin_recipe.test_rooms)
    matches = [match_builtins(entry, catalog.list_names("room"), "rooms") for entry in entries]
    assert list(map(len, matches)) == [1, 4, 2]


def test_room_building_script(empty_blend, tmp_path):
    Page("docs/builtin.md").run_python("build(", tmp_path)
    assert "fridge" in bpy.context.scene.objects
