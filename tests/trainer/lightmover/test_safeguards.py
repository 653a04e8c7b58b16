"""Incomplete or noisy data, training assets in a test split, leaked locations, and overwrites."""

import json
import shutil
import sys
from dataclasses import replace
from unittest.mock import Mock

import fsspec
import numpy as np
import pytest
from PIL import Image

from lightdata.commit import read_manifest
from lightdata.errors import LumifarmError
from lightdata.geometry_signature import compute_geometry_signature
from lightdata.layout import MANIFEST
from lightdata.reader import Dataset
from lightdata.schema import to_json
from lightdata.storage.base import open_store
from tests.support.synthetic import write_dataset
from tests.trainer.datasets import mark_noisy, update_recipe
from tests.trainer.lightmover.helpers import train_pretrained, train_tiny, write_photo_pairs
from tests.trainer.lightmover.test_stored_run import DATA, RUN
from trainer.cli import main
from trainer.lightmover import cli
from trainer.lightmover.pipeline import LightMoverPipeline
from trainer.loop.checkpoint import Run


@pytest.fixture
def data(shards, tmp_path):
    return shutil.copytree(shards, tmp_path / "data")


@pytest.fixture(scope="module")
def run(shards, tmp_path_factory):
    return train_tiny(shards, tmp_path_factory.mktemp("run"), 1)


def evaluate(run, data, output_directory, **options):
    cli.evaluate(run, str(data), output_directory, 1, dino="none", clip="none", **options)
    return json.loads((output_directory / "results.json").read_text())


def update_assets(location, **changes_by_kind):
    store = open_store(location)
    manifest = read_manifest(store)
    assets = tuple(replace(a, **changes_by_kind.get(a.kind, {})) for a in manifest.assets)
    store.write(MANIFEST, to_json(replace(manifest, assets=assets)))
    return location


def write_other_dataset(location, **room_changes):
    """Write test shots whose assets are marked as held out, and differ from those of `shards`."""
    return update_assets(
        write_dataset(location, shots=2, seed=1),
        room={"sha256": "other room", "held_out": True} | room_changes,
        fixture={"sha256": "other lamp", "held_out": True},
    )


def assert_commands_fail(run, data, output_directory, message):
    with pytest.raises(LumifarmError, match=message):
        train_tiny(data, output_directory / "run", 1)
    with pytest.raises(LumifarmError, match=message):
        cli.samples([str(data)], output_directory / "samples.png")
    with pytest.raises(LumifarmError, match=message):
        evaluate(run, data, output_directory)
    assert not output_directory.exists()


@pytest.mark.parametrize(
    ("name", "view_count"), [("shards/s000000_v01.tar", 7), ("shots/s000000.json", 6)]
)
def test_incomplete_copy_is_rejected_unless_allowed(run, data, tmp_path, name, view_count):
    (data / name).unlink()
    assert_commands_fail(run, data, tmp_path / "out", rf"{name}.*data\.allow_incomplete=true")
    partial_run = train_tiny(data, tmp_path / "run", 1, "data.allow_incomplete=true")
    assert len(Run.open(partial_run, "lightmover").inputs["views"][0].split()) == view_count
    assert evaluate(run, data, tmp_path / "out", allow_incomplete=True)["test_views"] == 4


def test_dataset_that_is_still_rendering_is_usable(data, tmp_path):
    update_recipe(data, shots=9)
    (data / "records/s000005_v01.json").unlink()  # A shard is published before its record.
    assert evaluate(train_tiny(data, tmp_path / "run", 1), data, tmp_path)["test_views"] == 3


def test_noisy_data_needs_the_recipe_key_or_the_setting(run, data, tmp_path):
    mark_noisy(data)
    assert_commands_fail(run, data, tmp_path / "out", r"denoise = false.*data\.allow_noisy=true")
    train_tiny(data, tmp_path / "run", 1, "data.allow_noisy=true")
    evaluate(run, data, tmp_path / "out", allow_noisy=True)
    update_recipe(data, denoise=False)
    assert Run.open(train_tiny(data, tmp_path / "run", 2), "lightmover").step == 2


def test_split_with_too_few_assets_is_labeled_as_shots(run, shards, tmp_path, capsys):
    held_out = evaluate(run, shards, tmp_path)["held_out"]
    assert held_out["level"] == "shots"
    assert held_out["shared_assets"] == ["room wall", "fixture disc", "prop puck"]
    assert "Held out: shots only" in capsys.readouterr().out


def test_new_assets_are_labeled_as_assets(run, tmp_path):
    assert evaluate(run, write_other_dataset(tmp_path / "data"), tmp_path)["held_out"] == {
        "level": "assets",
        "by_kind": {"room": "assets", "fixture": "assets"},
        "shared_assets": [],
        "compared_geometry": False,
    }


def test_training_room_under_another_name_is_rejected(run, shards, tmp_path):
    sha256 = Dataset(shards).manifest.get_asset("room", "wall").sha256
    data = write_dataset(tmp_path / "data", shots=2, seed=1, room="renamed")
    update_assets(data, room={"sha256": sha256, "held_out": True}, fixture={"sha256": "other"})
    with pytest.raises(LumifarmError, match="not held out: the run trained on the room renamed"):
        evaluate(run, data, tmp_path / "out")
    held_out = evaluate(run, data, tmp_path / "out", allow_shared_assets=True)["held_out"]
    assert held_out["level"] == "shots"
    assert held_out["by_kind"] == {"room": "shots", "fixture": "assets"}


def test_resaved_training_room_is_rejected_by_its_geometry(data, tmp_path):
    triangles, other_triangles = np.random.default_rng(0).normal(size=(2, 20, 3, 3))
    original, resaved, different = map(
        compute_geometry_signature, (triangles, triangles[::-1] * 100 + 5, other_triangles)
    )
    run = train_tiny(update_assets(data, room={"geometry": original}), tmp_path / "run", 1)
    with pytest.raises(LumifarmError, match="trained on the room wall"):
        evaluate(run, write_other_dataset(tmp_path / "same", geometry=resaved), tmp_path)
    other = write_other_dataset(tmp_path / "other", geometry=different)
    assert evaluate(run, other, tmp_path)["held_out"]["level"] == "assets"


def test_released_run_is_unknown_unless_its_training_shots_are_readable(tmp_path):
    other = write_other_dataset(tmp_path / "other")
    assert evaluate(RUN, other, tmp_path)["held_out"]["level"] == "unknown"
    held_out = evaluate(RUN, DATA, tmp_path)["held_out"]
    assert held_out["by_kind"] == {"room": "shots", "prop": "assets"}


def test_run_on_exported_pairs_has_unknown_assets(tmp_path):
    pairs = write_photo_pairs(tmp_path / "pairs", 1)
    (pairs / "lightmove_001/origin.json").write_text(json.dumps({"dataset": "a" * 64, "shot": 0}))
    run, other = train_tiny(pairs, tmp_path / "run", 1), write_other_dataset(tmp_path / "other")
    assert evaluate(run, other, tmp_path)["held_out"]["level"] == "unknown"


def test_stored_files_hold_no_password_or_data_path(tmp_path, caplog):
    url = write_dataset("memory://alice:hunter2@bucket/rooms", resolution=64)
    small = write_dataset(tmp_path / "small", resolution=12, seed=2)
    try:
        run = train_tiny([url, small], tmp_path / "run", 1, "train.validate_every=1")
        cli.evaluate(run, url, pairs=1, dino="none", clip="none")
    finally:
        fsspec.filesystem("memory").rm(url, recursive=True)
    cli.evaluate(run, str(write_other_dataset(tmp_path / "other")), None, 1, False, "none", "none")
    for name in ("rooms", "other"):
        results_path = run / f"eval/{name}-step-1-pairs-1/results.json"
        assert json.loads(results_path.read_text())["data"] == name
    assert "small has no views of 16 px or more" in Run.open(run, "lightmover").record.notices
    assert "hunter2" not in caplog.text
    for path in run.rglob("*.json"):
        assert "hunter2" not in path.read_text() and str(tmp_path) not in path.read_text()


@pytest.mark.parametrize("option", ["--data {}", "--data data --set backbone.pretrained={}"])
def test_error_message_holds_no_password(tmp_path, monkeypatch, option):
    arguments = option.format("memory://alice:hunter2@bucket/absent").split()
    monkeypatch.setattr(
        sys, "argv", ["", "lightmover", "train", "--out", str(tmp_path), *arguments]
    )
    monkeypatch.setattr("trainer.cli.logging", Mock())  # `main` would disable `caplog`.
    with pytest.raises(SystemExit, match="bucket/absent") as error:
        main()
    assert "hunter2" not in str(error.value)


def test_saved_pipeline_holds_no_path(shards, hub_pipeline, tmp_path):
    run = train_pretrained(shards, hub_pipeline, tmp_path / "run", "lora")
    LightMoverPipeline.from_run(run).save_pretrained(tmp_path / "saved")
    for path in (tmp_path / "saved").rglob("*.*"):
        assert str(tmp_path.parent).encode() not in path.read_bytes(), path


@pytest.mark.parametrize(
    "name",
    ["edit.png", "samples.png", "results.json", "sheet.png", "move/lightmove_001_result.png"],
)
def test_commands_replace_only_their_own_output(run, shards, tmp_path, name):
    Image.linear_gradient("L").resize((32, 32)).save(tmp_path / "room.png")
    pairs, output_path = write_photo_pairs(tmp_path / "pairs", 1), tmp_path / "out" / name

    def run_command(**options):
        if name == "edit.png":
            cli.edit(
                run, tmp_path / "room.png", output_path, "2,2,9,9", ev=1, sam="none", **options
            )
        elif name == "samples.png":
            cli.samples([str(shards)], output_path, count=1, **options)
        else:
            evaluate(run, pairs, tmp_path / "out", **options)

    output_path.parent.mkdir(parents=True)
    output_path.write_text("unrelated")
    with pytest.raises(LumifarmError, match="--overwrite"):
        run_command()
    assert [path.read_text() for path in (tmp_path / "out").rglob("*.*")] == ["unrelated"]
    run_command(overwrite=True)
    run_command()
    assert output_path.read_bytes() != b"unrelated"
