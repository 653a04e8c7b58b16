"""The library: source files, corrections and hand-written recipes."""

import dataclasses
from pathlib import Path

import pytest

bpy = pytest.importorskip("bpy")

from blender_addon.core.recipe import read_recipe  # noqa: E402
from blender_addon.fixtures.record import read_fixture  # noqa: E402
from blender_addon.pipeline.job import prepare_job  # noqa: E402
from blender_addon.ui import library, recipes, splits  # noqa: E402

from . import artist_file  # noqa: E402

operators = bpy.ops.lumifarm


def test_bulb_to_cursor_and_reset_work_after_the_cache_is_cleared(
    prepared_assets, open_room, tmp_path
):
    entry = open_room().movers[0]
    missing_spec = dataclasses.replace(
        library.get_stored_spec(entry), folder=str(tmp_path / "missing")
    )
    library.store_spec(entry, missing_spec)
    operators.sample_shot()
    operators.draw_path(stroke=[{"name": "", "location": (2, 3, 0)}])
    bpy.context.scene.cursor.location = (2, 3, 1.3)
    operators.bulb_to_cursor()
    record = read_fixture(Path(library.get_stored_spec(entry).folder))
    assert record.bulb == pytest.approx((0, 0, 1.3), abs=1e-3)
    (light,) = (obj for obj in bpy.data.collections["Shot 1"].objects if obj.type == "LIGHT")
    assert light.location[:] == pytest.approx(record.bulb, abs=1e-3)

    operators.reset_fixture()
    (light,) = (obj for obj in bpy.data.collections["Shot 1"].objects if obj.type == "LIGHT")
    inferred_bulb = read_fixture(Path(prepared_assets["floor_lamp"].folder)).bulb
    assert light.location[:] == pytest.approx(inferred_bulb, abs=1e-3)


def test_refresh_reflects_deleted_source_objects(addon):
    base = artist_file.add_box("Base", (0, 0, 0), (0.4, 0.4, 0.5))
    top = artist_file.add_box("Top", (0.1, 0.1, 0.5), (0.3, 0.3, 0.8))
    base.select_set(True)
    top.select_set(True)
    operators.add_selected(kind="prop")
    entry = bpy.context.scene.lumifarm.movers[0]
    record = read_fixture(Path(library.get_stored_spec(entry).folder))
    original_size = record.size
    assert not record.notices

    base.select_set(False)
    bpy.ops.object.delete()
    operators.refresh_fixtures()
    size = read_fixture(Path(library.get_stored_spec(entry).folder)).size
    assert (original_size[2] / original_size[0], size[2] / size[0]) == pytest.approx(
        (2, 1.25), abs=1e-3
    )

    base.select_set(True)
    bpy.ops.object.delete()
    with pytest.raises(RuntimeError, match="were deleted"):
        operators.refresh_fixtures()


def test_load_and_export_preserve_dataset_identity(prepared_assets, addon, tmp_path):
    artist_file.add_box("Crate", (0, 0, 0), (0.4, 0.4, 0.4))
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "Café crate.OBJ"))
    (tmp_path / "broken.obj").touch()
    (tmp_path / "by hand.toml").write_text(
        f"seed = 9\nrooms = '{prepared_assets['hall'].folder}'\nfixtures = 'builtin:floor_lamp'\n"
        "test_props = '*.obj'\nhdris = []\ntest_share = 0.333333333333\ndevice = 'metal'\n"
    )
    operators.load_recipe(filepath=str(tmp_path / "by hand.toml"))
    movers = bpy.data.scenes["Scene"].lumifarm.movers
    assert [entry.held_out for entry in movers] == [False, True]
    assert all(Path(library.get_stored_spec(entry).thumbnail).is_file() for entry in movers)
    operators.export_folder(filepath=str(tmp_path / "farm"))

    paths = (tmp_path / "by hand.toml", tmp_path / "farm" / "recipe.toml")
    original, exported = (
        prepare_job(read_recipe(path), path.parent, print).manifest for path in paths
    )
    assert exported.identity == original.identity
    assert read_recipe(paths[1]).device == "auto"
    assert [asset.name for asset in exported.assets] == [asset.name for asset in original.assets]


def test_the_lists_show_the_split_that_the_job_uses(addon, tmp_path):
    names = ["floor_lamp", "bulb_lamp", "wall_sconce", "floor_lamp_2"]
    artist_file.build_room(1.0)
    operators.add_builtin(names=",".join(names))
    settings = bpy.context.scene.lumifarm
    settings.use_builtin_hdris = False

    def list_labels():
        recipe = recipes.create_split_recipe(settings)
        return [splits.get_split_label(settings, recipe, "fixture", name) for name in names]

    labels = list_labels()
    assert sorted(labels) == ["Test", "Train", "Train", "Train"]
    operators.export_folder(filepath=str(tmp_path / "farm"))
    recipe = read_recipe(tmp_path / "farm" / "recipe.toml")
    manifest = prepare_job(recipe, tmp_path / "farm", print).manifest
    held_out = [manifest.get_asset("fixture", name).held_out for name in names]
    assert held_out == [label == "Test" for label in labels]

    library.find_entry(settings, "fixture", names[labels.index("Train")]).held_out = True
    assert list_labels() == ["Test" if i == labels.index("Train") else "Train" for i in range(4)]
    library.find_entry(settings, "fixture", names[labels.index("Train")]).held_out = False
    settings.movers.remove(0)
    assert list_labels() == ["Both"] * 4
