"""A dataset in format 1, rendered by release 0.1.0. Do not regenerate it; add a new sample."""

import json
import shutil

import numpy as np
import pytest
import webdataset

from blender_addon.core.identity import compute_identity
from blender_addon.core.plan import Plan
from blender_addon.core.recipe import Recipe
from farm.export.lightmove import export_lightmove
from farm.report.build import write_report
from lightdata import Dataset
from lightdata.records import Ambient, Credit
from lightdata.schema import from_plain
from lightdata.verify import verify_dataset
from tests.conftest import REPO


@pytest.fixture
def sample(tmp_path):
    return Dataset(shutil.copytree(REPO / "tests" / "samples" / "dataset-1", tmp_path / "copy"))


def test_the_sample_verifies_and_every_layer_opens(sample):
    status = verify_dataset(sample.store)
    assert (status.done, status.unfinished, status.unexpected_files) == (
        [(0, 0), (1, 0)],
        [],
        [],
    )
    for frame in (frame for view in sample for frame in (view.plate, *view.frames)):
        for image in (frame.ambient(), frame.direct(), frame.layer("depth")):
            assert image.shape == (32, 32, 3) and np.isfinite(image).all()
        assert frame.mask().mean() == (0 if frame.number is None else frame.record.mask_area)


@pytest.mark.parametrize(
    ("key", "ambient", "depth", "mask"),
    [
        ("s000000_v00_plate", (0.018585, 0.009750, 0.003126), 4.019261, 0),
        ("s000000_v00_f000", (0.018585, 0.009750, 0.003126), 4.019261, 30),
        ("s000001_v00_plate", (0.003674, 0.005398, 0.004318), 1.836803, 0),
        ("s000001_v00_f000", (0.003405, 0.005142, 0.004055), 1.836803, 37),
    ],
)
def test_pixels(sample, key, ambient, depth, mask):
    frame = sample.frame(key)
    direct = (0.254883, 0.150024, 0.079590) if key == "s000000_v00_f000" else (0, 0, 0)
    actual = [*frame.ambient()[20, 10], *frame.direct()[20, 10], frame.layer("depth")[20, 10, 0]]
    assert actual == pytest.approx([*ambient, *direct, depth], abs=1e-6)
    assert frame.mask().sum() == mask


def test_records(sample):
    lamp, prop = (view.record for view in sample)
    assert (lamp.kind, lamp.mover, lamp.split) == ("fixture", "floor_lamp", "train")
    assert (prop.kind, prop.mover, prop.split) == ("prop", "crate", "test")
    assert lamp.ambient == sample.shot(0).ambient == Ambient("forest", 144.878, 0.29575)
    assert (lamp.ambient_scale, lamp.camera.fov) == (pytest.approx(2.105113), 51.61)
    assert [frame.box for frame in lamp.frames] == [(3, 10, 9, 31), (20, 10, 25, 32)]
    assert sample.shot(1).poses[1].location == (2.15085, 2.9413, 0.004)
    credit = Credit("forest", "Greg Zaal, Poly Haven", "CC0", "https://polyhaven.com")
    assert sample.manifest.get_asset("hdri", "forest").credit == credit


def test_webdataset_reads_the_sample(sample):
    shards = [str(sample.store.root / view.shard) for view in sample.view_ids]
    actual = [json.loads(s["json"]) for s in webdataset.WebDataset(shards, shardshuffle=False)]
    assert [metadata["frame"] for metadata in actual] == [None, 0, 1] * 2
    assert (actual[2]["fixture"], actual[2]["full_box"]) == ("floor_lamp", [19, 10, 26, 32])


def test_the_identity_and_the_plan_are_unchanged(sample):
    assert compute_identity(sample.manifest) == sample.manifest.identity
    for index in range(2):
        plan, shot = Plan(sample.manifest).get_shot_plan(index), sample.shot(index)
        assert (plan.mover, plan.ambient, plan.seed) == (shot.mover, shot.ambient, shot.seed)


def test_the_sample_can_be_reported_and_exported(sample, tmp_path):
    page, _, previews = write_report(sample.store.location)
    assert len(previews) == 2 and "Greg Zaal" in page.read_text("utf-8")
    assert export_lightmove(sample.store.location, tmp_path / "pairs") == (1, "all")


def test_a_checkout_with_windows_line_endings_still_verifies(sample):
    for path in (sample.store.root / "manifest.json", sample.store.root / "manifest.backup"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert len(verify_dataset(sample.store).done) == 2


def test_the_sample_resumes_from_its_recipe(sample, tmp_path):
    bpy = pytest.importorskip("bpy")
    from blender_addon.pipeline.job import open_job
    from blender_addon.pipeline.serial import run_serial

    if sample.manifest.software["blender"] != ".".join(map(str, bpy.app.version)):
        pytest.skip("the sample was rendered by another Blender version")
    recipe = from_plain(Recipe, sample.manifest.recipe | {"shots": 3}, "the sample's recipe")
    job = open_job(recipe, tmp_path, sample.store, lambda message: None)
    status = run_serial(job, sample.store, "cpu", (0, 1), lambda event: None)
    assert status.done == [(0, 0), (1, 0), (2, 0)]
