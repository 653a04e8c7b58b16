"""Recipe settings, error reports, and registration of the add-on."""

import dataclasses
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from lightdata.commit import commit_failure
from lightdata.errors import LumifarmError
from lightdata.layout import MANIFEST, ViewId
from lightdata.storage.local import LocalStore
from tests.conftest import REPO

bpy = pytest.importorskip("bpy")

import blender_addon  # noqa: E402
from blender_addon.core.recipe import Recipe  # noqa: E402
from blender_addon.tasks.messages import TaskRequest, TaskResult  # noqa: E402
from blender_addon.ui import background_tasks, datasets, library, recipes, registration  # noqa: E402

from . import artist_file  # noqa: E402

operators = bpy.ops.lumifarm


def test_default_settings_match_recipe_defaults(addon):
    assert recipes.create_recipe(bpy.context.scene.lumifarm) == Recipe()


def test_loaded_recipe_keeps_full_precision_until_edited(prepared_assets, addon):
    settings = bpy.context.scene.lumifarm
    recipe = Recipe(
        seed=2**40 + 5, test_share=1 / 3, fov=(33.3333333333, 70.1), passes=("normal", "depth")
    )
    recipes.apply_recipe(
        settings, recipe, TaskResult((prepared_assets["hall"], prepared_assets["floor_lamp"]))
    )
    assert recipes.create_recipe(settings) == recipe
    settings.seed, settings.test_share, settings.fov[1], settings.passes = 6, 0.3, 1.0, {"albedo"}
    edited = {"seed": 6, "test_share": 0.3, "fov": (33.3333, 57.2958), "passes": ("albedo",)}
    assert recipes.create_recipe(settings) == dataclasses.replace(recipe, **edited)


def test_asset_names_are_valid_directory_names():
    assert library.make_available_name("../a:b?", []) == "_a_b_"
    assert library.make_available_name("Lámpara", ["lámpara", "LÁMPARA_2"]) == "Lámpara_3"
    names = [library.make_available_name(name, []) for name in ("Aux", "con.001", "Console")]
    assert names == ["Aux_", "con_.001", "Console"]


def test_resolve_user_path_handles_quotes_tildes_and_urls(addon, tmp_path):
    assert datasets.resolve_user_path(f' "{tmp_path}" ') == tmp_path.resolve()
    assert datasets.resolve_user_path("~nobody here").name == "~nobody here"
    with pytest.raises(LumifarmError, match="is a URL"):
        datasets.resolve_user_path("s3://bucket/lamps")


def test_unsaved_file_outputs_to_home_directory_even_after_saving(addon, tmp_path):
    settings, expected = bpy.context.scene.lumifarm, Path.home() / "lumifarm"
    assert datasets.get_next_dataset(settings).dataset_directory.parent == expected.resolve()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "room.blend"))
    assert datasets.get_next_dataset(settings).dataset_directory.parent == expected.resolve()


@pytest.mark.skipif(sys.platform != "linux", reason="uses a fake xdg-open")
def test_open_result_opens_the_latest_dataset(addon, tmp_path, monkeypatch):
    for name in ("recipe_002", "recipe_010", "dataset_010"):
        (tmp_path / name).mkdir()
    (tmp_path / "dataset_010" / MANIFEST).touch()
    (tmp_path / "xdg-open").write_text(f'#!/bin/sh\necho "$1" > "{tmp_path}/opened"\n')
    (tmp_path / "xdg-open").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    bpy.context.scene.lumifarm.output = str(tmp_path)
    operators.open_result()
    assert (tmp_path / "opened").read_text().strip() == str(tmp_path / "dataset_010")


def test_failed_view_is_reported_with_its_cause(addon, tmp_path):
    log = "Traceback (most recent call last):\n  ...\nRuntimeError: out of GPU memory\n"
    commit_failure(LocalStore(tmp_path / "dataset"), ViewId(0, 0), log)
    request = TaskRequest(
        recipe_directory=str(tmp_path), dataset_directory=str(tmp_path / "dataset")
    )
    outcome = background_tasks.Task("resume", request, bpy.context.scene.lumifarm, None).finish()
    assert outcome.failed
    assert "recipe.toml" in outcome.message  # the recipe is missing, so the run exits immediately
    assert outcome.message.endswith("; a view failed with RuntimeError: out of GPU memory")


def test_operator_errors_are_reported_with_their_cause(open_room, tmp_path):
    settings = open_room()
    settings.output = "//renders"
    before = artist_file.capture_state()
    with pytest.raises(RuntimeError, match=r"relative to the \.blend; save it"):
        operators.generate()
    (tmp_path / "recipe.toml").write_bytes(b"\xef\xbb\xbfshotz = 3\r\n")
    with pytest.raises(RuntimeError, match="did you mean 'shots'"):
        operators.load_recipe(filepath=str(tmp_path))
    with pytest.raises(RuntimeError, match="matches nothing"):
        operators.add_files(directory=str(tmp_path))
    (tmp_path / "empty [old].GLB").touch()
    with pytest.raises(RuntimeError, match=r"empty \[old\].GLB: the file is empty"):
        operators.add_files(directory=str(tmp_path))
    assert len(settings.movers) == 3
    assert artist_file.capture_state() == before


def test_unregister_stops_tasks_and_removes_all_state(open_room, tmp_path):
    open_room().output = str(tmp_path)
    operators.generate(wait=False)
    task = background_tasks.running_tasks["generate"]
    assert bpy.app.timers.is_registered(background_tasks._poll_tasks)
    blender_addon.unregister()
    try:
        assert task.process.pid is None
        assert not task.temporary_directory.exists()
        assert not bpy.app.timers.is_registered(background_tasks._poll_tasks)
        assert not any(cls.is_registered for cls in registration.CLASSES)
        handler_lists = [handlers for handlers in bpy.app.handlers if isinstance(handlers, list)]
        assert not [
            handler
            for handlers in handler_lists
            for handler in handlers
            if "blender_addon" in handler.__module__
        ]
    finally:
        blender_addon.register()


def test_every_operator_and_setting_has_a_tooltip(addon):
    for name in dir(operators):
        assert getattr(operators, name).get_rna_type().description
    properties = bpy.context.scene.lumifarm.bl_rna.properties
    assert all(properties[key].description for key in recipes.SETTING_KEYS)


def test_extension_zip_is_reproducible_and_contains_one_wheel(tmp_path):
    for name in "ab":
        command = [sys.executable, "-I", "-S", REPO / "tools" / "build_addon.py"]
        subprocess.run([*command, "--out", tmp_path / name], check=True)
    first, second = tmp_path.glob("*/*.zip")
    assert first.read_bytes() == second.read_bytes()
    with zipfile.ZipFile(first) as archive:
        (wheel,) = (name for name in archive.namelist() if name.endswith("-py3-none-any.whl"))
        assert wheel in archive.read("blender_manifest.toml").decode()
        assert "LICENSE" in archive.namelist()
        wheel_members = zipfile.ZipFile(archive.open(wheel)).namelist()
    assert {"lightdata/records.py", "scenes/catalog.py"} <= set(wheel_members)
