import pytest

from blender_addon.core.recipe import Recipe
from blender_addon.pipeline.estimate import estimate_job
from blender_addon.pipeline.job import open_job
from blender_addon.pipeline.serial import run_serial
from lightdata.storage.local import LocalStore


def test_counts_and_disk_match_a_real_run(room, tmp_path):
    settings = {"shots": 2, "cameras": 2, "frames": 2, "resolution": 128, "quality": "draft"}
    recipe = Recipe(0, (room.name,), (), ("builtin:crate",), ("builtin:city",), **settings)
    expected = estimate_job(recipe, room.parent, print)
    store = LocalStore(tmp_path)
    status = run_serial(open_job(recipe, room.parent, store, print), store, "cpu", (0, 1), print)
    assert (expected.views, expected.frames) == (len(status.done), 8)
    assert expected.size == pytest.approx(sum(store.list_sizes("shards").values()), rel=0.3)
    assert "shots   2 (1 train prop, 1 test prop)" in expected.format_lines()
