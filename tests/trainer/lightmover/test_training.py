import contextlib
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from diffusers import WanPipeline
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lightdata.errors import LumifarmError
from tests.conftest import REPO
from tests.support.synthetic import write_dataset
from tests.trainer.lightmover.helpers import (
    build_small_wan,
    read_weights,
    train_pretrained,
    train_tiny,
    write_photo_pairs,
)
from tests.trainer.lightmover.ranks import SETTINGS
from trainer.lightmover import cli
from trainer.lightmover.backbone import encode_empty_prompt
from trainer.lightmover.config import BackboneConfig
from trainer.lightmover.pipeline import LightMoverPipeline
from trainer.loop.checkpoint import Run

PHOTO = Image.linear_gradient("L").resize((90, 70))
MOVE = {"source": (10, 10, 30, 40), "target": (50, 10, 70, 40), "output_type": "np"}


@pytest.fixture(scope="module")
def uninterrupted_run(shards, tmp_path_factory):
    return train_tiny(shards, tmp_path_factory.mktemp("uninterrupted"), 4, *SETTINGS)


def assert_same_training(run, expected):
    # AdamW takes a full step on a gradient that is only rounding error, so some weights diverge.
    differences = torch.cat(
        [
            (value - read_weights(expected)[name]).abs().flatten()
            for name, value in read_weights(run).items()
        ]
    )
    assert differences.quantile(0.99) < 2e-6 and differences.max() < 5e-4


def test_resumed_run_equals_uninterrupted_run(shards, uninterrupted_run, tmp_path):
    for steps in (1, 3, 4):
        train_tiny(shards, tmp_path, steps, *SETTINGS)
    torch.testing.assert_close(
        read_weights(tmp_path), read_weights(uninterrupted_run), atol=0, rtol=0
    )


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_match_one(shards, hub_pipeline, uninterrupted_run, tmp_path):
    with socket.socket() as port_socket:
        port_socket.bind(("127.0.0.1", 0))
        port = str(port_socket.getsockname()[1])
    environment = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    environment |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    command = [
        sys.executable,
        "-m",
        "tests.trainer.lightmover.ranks",
        shards,
        hub_pipeline,
        tmp_path,
    ]
    ranks = [
        subprocess.Popen(
            command, env=os.environ | environment | {"RANK": n, "LOCAL_RANK": n}, cwd=REPO
        )
        for n in "01"
    ]
    try:
        assert [rank.wait(900) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    for strategy in ("ddp", "fsdp"):
        assert_same_training(tmp_path / strategy, uninterrupted_run)
    for preset in ("paper", "lora"):
        single_rank = train_pretrained(shards, hub_pipeline, tmp_path / f"{preset}-alone", preset)
        assert_same_training(tmp_path / preset, single_rank)
    half, full = (read_weights(tmp_path / name) for name in ("bf16", "paper"))
    initial = dict(build_small_wan(channels=4).named_parameters("wan"))
    updates = [
        torch.cat([(weights[name] - value).flatten() for name, value in initial.items()])
        for weights in (half, full)
    ]
    assert 0.8 < torch.cosine_similarity(*updates, dim=0) < 0.99999


def test_loader_workers_do_not_change_the_weights(shards, uninterrupted_run, tmp_path):
    train_tiny(shards, tmp_path, 4, *SETTINGS, "train.workers=1")
    torch.testing.assert_close(
        read_weights(tmp_path), read_weights(uninterrupted_run), atol=0, rtol=0
    )


def test_token_counts_are_learned_and_then_frozen(shards, uninterrupted_run, tmp_path):
    at_freeze = read_weights(train_tiny(shards, tmp_path, 2, *SETTINGS))["sequencer.counts"]
    assert (at_freeze < 4).all()
    assert torch.equal(read_weights(uninterrupted_run)["sequencer.counts"], at_freeze)


def test_task_mix_warnings_and_images_are_recorded(uninterrupted_run):
    events = EventAccumulator(str(uninterrupted_run / "tensorboard")).Reload()
    mix = {tag: events.Scalars(tag)[-1].value for tag in events.Tags()["scalars"] if "mix/" in tag}
    assert mix.pop("mix/real") == 0 and mix.pop("mix/16px") == 1
    assert len(mix) == 7 and sum(mix.values()) == pytest.approx(1)
    assert any("held_out" in tag for tag in events.Tags()["images"])
    assert any(
        "No real photo pairs" in text
        for text in Run.open(uninterrupted_run, "lightmover").record.notices
    )


def test_resume_on_other_data_is_rejected(uninterrupted_run, tmp_path):
    other = write_dataset(tmp_path / "other", shots=6, resolution=64, prop_shots=(2, 5), seed=1)
    with pytest.raises(LumifarmError, match=r"input\.datasets"):
        train_tiny(other, shutil.copytree(uninterrupted_run, tmp_path / "run"), 5, *SETTINGS)


def test_run_keeps_its_pinned_views_while_the_dataset_grows(shards, tmp_path, caplog):
    data = shutil.copytree(shards, tmp_path / "data")
    for record in data.glob("records/s000004_*"):
        record.unlink()
    uninterrupted_run = train_tiny(data, tmp_path / "uninterrupted", 3, *SETTINGS)
    assert "is unfinished: 10 of its 12 views are done" in caplog.text
    run = train_tiny(data, tmp_path / "run", 1, *SETTINGS)
    train_tiny(shards, run, 3, *SETTINGS)
    assert "has grown" in caplog.text
    torch.testing.assert_close(read_weights(run), read_weights(uninterrupted_run), atol=0, rtol=0)
    (data / "records/s000000_v01.json").unlink()
    with pytest.raises(LumifarmError, match="lacks the view s000000_v01"):
        train_tiny(data, run, 4, *SETTINGS)


def test_training_works_on_photos_only(tmp_path):
    run = train_tiny(write_photo_pairs(tmp_path / "photos"), tmp_path / "run", 2, *SETTINGS)
    assert Run.open(run, "lightmover").inputs["tasks"] == ["move", "remove", "insert"]


@pytest.mark.parametrize("preset", ["paper", "lora"])
def test_presets_train_from_a_pipeline_in_hub_layout(shards, hub_pipeline, tmp_path, preset):
    hub = shutil.copytree(hub_pipeline, tmp_path / "hub")
    with contextlib.chdir(tmp_path):  # the run must find a relative directory from elsewhere too
        run = train_pretrained(shards, "hub", tmp_path / "run", preset)
    stock = WanPipeline.from_pretrained(hub)
    prompt, _ = stock.encode_prompt("", do_classifier_free_guidance=False, max_sequence_length=512)
    stored = Run.open(run, "lightmover").load_tensors("prompt")["prompt"]
    torch.testing.assert_close(stored, prompt[0])

    weights = read_weights(run)
    backbone = {name: value for name, value in weights.items() if name.startswith("wan.")}
    assert all(("lora_" in name) == (preset == "lora") for name in backbone)
    shutil.rmtree(hub / "text_encoder")
    pipeline = LightMoverPipeline.from_run(run)
    loaded = dict(pipeline.transformer.named_parameters())
    assert all(torch.equal(loaded[name], value) for name, value in weights.items())
    weight_change = (loaded["wan.proj_out.weight"] - stock.transformer.proj_out.weight).abs().max()
    assert weight_change == 0 if preset == "lora" else 0 < weight_change < 1e-3

    assert [pipeline.get_working_size(side) for side in (20, 32, 33, 900)] == [32, 32, 64, 64]
    result = pipeline(PHOTO, **MOVE).images
    assert result.shape == (1, 70, 90, 3)
    pipeline.save_pretrained(tmp_path / "saved")
    reloaded = LightMoverPipeline.from_pretrained(tmp_path / "saved")
    relocated = LightMoverPipeline.from_run(run, str(hub.rename(tmp_path / "elsewhere")))
    for other in (reloaded, relocated):
        np.testing.assert_allclose(other(PHOTO, **MOVE).images, result, atol=1e-4)


def test_lora_on_a_bf16_backbone_trains_and_edits(shards, hub_pipeline, tmp_path):
    """The path that `lora` takes on a GPU."""
    half, full = (
        train_pretrained(shards, hub_pipeline, tmp_path / name, "lora", f"train.precision={name}")
        for name in ("bf16", "fp32")
    )
    assert {value.dtype for value in read_weights(half).values()} == {torch.float32}
    pipelines = [LightMoverPipeline.from_run(run) for run in (half, full)]
    assert pipelines[0].transformer.wan.proj_out.weight.dtype == torch.bfloat16
    np.testing.assert_allclose(
        *(pipeline(PHOTO, **MOVE).images for pipeline in pipelines), atol=0.1
    )


def test_wan_loads_by_its_hub_name_when_offline(hub_pipeline, tmp_path, monkeypatch):
    cached, commit = tmp_path / "hub/models--team--wan", "0" * 40
    shutil.copytree(hub_pipeline, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    named, local = (
        encode_empty_prompt(BackboneConfig(pretrained=name))
        for name in ("team/wan", str(hub_pipeline))
    )
    assert torch.equal(named, local)


def test_sample_grid_shows_every_frame(shards, tmp_path):
    cli.samples([str(shards)], tmp_path / "grid.png", count=3)
    with Image.open(tmp_path / "grid.png") as grid:
        assert grid.width > 6 * 96 and 3 * 96 < grid.height < 4 * 96
