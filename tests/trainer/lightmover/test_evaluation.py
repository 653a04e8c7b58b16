import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from lightdata.commit import read_manifest
from lightdata.errors import LumifarmError
from lightdata.layout import MANIFEST
from lightdata.schema import to_json
from lightdata.storage.base import open_store
from tests.support.synthetic import write_dataset
from tests.trainer.lightmover.helpers import (
    LEFT,
    RIGHT,
    create_noise,
    train_tiny,
    write_photo_pairs,
)
from trainer.data.config import TASKS, DataConfig
from trainer.data.controls import Controls
from trainer.data.eval_pairs import iter_eval_samples
from trainer.data.sources import open_sources
from trainer.lightmover import evaluation
from trainer.lightmover.evaluation import EvalOptions, evaluate_run, print_results
from trainer.lightmover.metrics import Similarity, apply_best_global_gain, compute_psnr
from trainer.loop.seeds import use_torch_seed

PSNR_ONLY = EvalOptions({"dino": None, "clip": None}, pairs=2)


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    """Tiny DINO and CLIP models, saved as the official ones are."""
    import transformers

    directory = tmp_path_factory.mktemp("backbones")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    sizes["num_attention_heads"] = 2
    vision = sizes | {"image_size": 16, "patch_size": 8}
    with use_torch_seed(0):
        transformers.ViTModel(
            transformers.ViTConfig(**vision), add_pooling_layer=False
        ).save_pretrained(directory / "dino")
        clip = transformers.CLIPModel(
            transformers.CLIPConfig(text_config=sizes, vision_config=vision)
        )
    clip.save_pretrained(directory / "clip")
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(
        directory / "dino"
    )
    transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16).save_pretrained(
        directory / "clip"
    )
    return {kind: str(directory / kind) for kind in ("dino", "clip")}


def test_trained_model_beats_copying_only_with_the_right_controls(learned_run, shards, tmp_path):
    results = evaluate_run(
        learned_run, str(shards), tmp_path, replace(PSNR_ONLY, pairs=10, shuffle=True)
    )
    assert list(results["means"]) == list(TASKS)
    assert results["untrained_tasks"] == ["object_remove", "object_insert"]
    for task in ("move", "color", "intensity", "remove"):
        means = results["means"][task]
        assert means["psnr"] > means["psnr_copy"] + 2
        assert means["psnr_shuffled"] < means["psnr"] - 2
    assert (
        results["means"]["color"]["psnr_shuffled_within_task"]
        < results["means"]["color"]["psnr_copy"]
    )
    assert json.loads((tmp_path / "results.json").read_text()) == results


def test_held_out_pairs_are_fixed_and_span_ten_values(shards):
    datasets = open_sources([shards], "test", DataConfig()).rendered

    def get_samples(task, count):
        return list(iter_eval_samples(datasets, task, 16, 3.0, count))

    assert {sample.name[:7] for sample in get_samples("move", 6)} == {"s000001"}
    assert get_samples("move", 6)[1].controls == get_samples("move", 3)[1].controls
    assert len(get_samples("remove", 100)) == 8  # two views of four frames, and no repeats
    assert len({sample.controls.color for sample in get_samples("color", 30)}) == 10
    stops = sorted({sample.controls.stops for sample in get_samples("intensity", 30)})
    assert stops == pytest.approx([level * 0.6 for level in range(-5, 6) if level])
    for controls in (sample.controls for sample in get_samples("joint", 6)):
        assert controls.source != controls.target
        assert (controls.color is None) != (controls.stops is None)


def test_psnr_is_over_8_bit_values():
    gray = torch.full((3, 4, 4), 100 / 255)
    assert compute_psnr(gray + 5.3 / 255, gray) == pytest.approx(20 * np.log10(255 / 5))
    assert compute_psnr(gray, gray) == 100


def test_best_global_gain_recovers_a_tint():
    photo = create_noise(3, 8, 8).sigmoid()
    truth = photo * torch.tensor([0.9, 0.5, 0.2])[:, None, None]
    torch.testing.assert_close(apply_best_global_gain(photo, truth), truth)


@pytest.mark.parametrize("kind", ["dino", "clip"])
def test_similarity_is_the_mean_over_the_two_crops(backbones, kind):
    similarity, truth = Similarity(kind, backbones[kind]), create_noise(3, 40, 40).sigmoid()
    outside, inside = truth.clone(), truth.clone()
    outside[:, 30:], inside[:, :, :20] = 0, 0
    changed_outside, changed_inside = similarity([outside, inside], truth, Controls(LEFT, RIGHT))
    (source_only,) = similarity([inside], truth, Controls(LEFT, None))
    assert changed_outside == pytest.approx(100) and source_only < 99.9
    assert changed_inside == pytest.approx((source_only + 100) / 2)


def test_benchmark_directory_is_scored_from_its_files(learned_run, backbones, tmp_path, capsys):
    directory = write_photo_pairs(tmp_path / "benchmark")
    results = evaluate_run(learned_run, str(directory), tmp_path / "out", EvalOptions(backbones))
    assert list(results["means"]) == ["move", "remove", "insert"]
    truth = np.asarray(Image.open(directory / "lightmove_002" / "tar_input.jpg"), float)
    for name, path in [
        ("psnr", tmp_path / "out" / "move" / "lightmove_002_result.png"),
        ("psnr_copy", directory / "lightmove_002" / "src_input.jpg"),
    ]:
        error = np.mean((np.asarray(Image.open(path), float) - truth) ** 2)
        expected = 10 * np.log10(255**2 / error)
        assert results["pairs"]["move"]["lightmove_002"][name] == pytest.approx(expected, abs=1e-3)
    print_results(results)
    assert results["backbones"] == {"dino": "dino", "clip": "clip"}
    assert results["held_out"]["level"] == "unknown"
    assert "not comparable with facebook/dino-vits16" in capsys.readouterr().out.replace("\n", "")


def test_only_a_default_backbone_may_be_missing(learned_run, shards, tmp_path, monkeypatch, capsys):
    missing = str(tmp_path / "missing")
    with pytest.raises(LumifarmError, match="no such directory"):
        evaluate_run(learned_run, str(shards), tmp_path, EvalOptions({"dino": missing}, 1))
    monkeypatch.setitem(evaluation.OFFICIAL_BACKBONES, "dino", missing)
    print_results(
        evaluate_run(learned_run, str(shards), tmp_path, EvalOptions({"dino": missing}, 1))
    )
    assert "DINO: not measured" in capsys.readouterr().out


def test_backbone_of_another_kind_is_rejected(backbones):
    with pytest.raises(LumifarmError, match="is not a CLIPVisionModelWithProjection"):
        Similarity("clip", backbones["dino"])


def test_training_shots_are_rejected_even_when_rendered_again(learned_run, tmp_path):
    store = open_store(write_dataset(tmp_path, shots=6, cameras=1, resolution=32))
    manifest = read_manifest(store)
    store.write(MANIFEST, to_json(replace(manifest, recipe=manifest.recipe | {"test_share": 1.0})))
    with pytest.raises(LumifarmError, match="trained on some of the test shots"):
        evaluate_run(learned_run, str(tmp_path), None, PSNR_ONLY)


def test_dataset_without_test_shots_is_rejected(learned_run, tmp_path):
    with pytest.raises(LumifarmError, match="no usable test views"):
        evaluate_run(learned_run, str(write_dataset(tmp_path, shots=1, seed=7)), None, PSNR_ONLY)


def test_training_photos_are_rejected_under_any_name(shards, tmp_path):
    run = train_tiny([shards, write_photo_pairs(tmp_path / "photos")], tmp_path / "run", 1)
    renamed = (tmp_path / "photos").rename(tmp_path / "benchmark")
    with pytest.raises(LumifarmError, match="trained on the pair lightmove_001"):
        evaluate_run(run, str(renamed), None, PSNR_ONLY)


def test_exported_pairs_of_a_training_shot_are_rejected(learned_run, shards, tmp_path):
    directory, identity = write_photo_pairs(tmp_path, 1), read_manifest(open_store(shards)).identity
    origin = directory / "lightmove_001" / "origin.json"
    origin.write_text(json.dumps({"format": 1, "dataset": identity, "shot": 1}))
    assert "move" in evaluate_run(learned_run, str(directory), None, PSNR_ONLY)["means"]
    origin.write_text(json.dumps({"format": 1, "dataset": identity, "shot": 0}))
    with pytest.raises(LumifarmError, match="trained on the pair"):
        evaluate_run(learned_run, str(directory), None, PSNR_ONLY)
