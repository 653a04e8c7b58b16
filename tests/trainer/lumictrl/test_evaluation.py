import json
import shutil

import numpy as np
import open_clip
import pytest
import torch
from safetensors.torch import save_file
from transformers import CLIPConfig, CLIPModel

from lightdata.errors import LumifarmError
from tests.trainer.lumictrl.conftest import run_lumictrl
from trainer.imaging.io import read_photo
from trainer.lumictrl.embedding_analysis import TERM_GROUPS, compute_silhouettes
from trainer.lumictrl.encoders import load_encoder
from trainer.lumictrl.generation import ImageGenerator
from trainer.lumictrl.scene import WHITE, to_linear, to_srgb
from trainer.lumictrl.tiny_model import build_tokenizer


def test_eval_scores_a_perfect_model_zero_and_a_white_light_model_as_the_baseline(
    paper_run, photo, tmp_path, monkeypatch
):
    square = to_linear(read_photo(photo / "photo.png").pixels[::2, 12:44:2])
    prompts = []

    def generate_images(self, prompt, illuminants, seed):
        prompts.append(prompt)
        gains = [WHITE if self.concept is None else illuminant.gains for illuminant in illuminants]
        return np.array([to_srgb(square * gain) for gain in gains])

    monkeypatch.setattr(ImageGenerator, "generate_images", generate_images)
    runs = ("--run", paper_run, "--run", shutil.copytree(paper_run, tmp_path / "second"))
    runs += ("--estimator", "known-colour")
    run_lumictrl("eval", *runs, "--seeds", 2, "--prompt", "my {concept} {sic}", "--out", tmp_path)
    result = json.loads((tmp_path / "eval.json").read_text())
    assert prompts == ["my dog {sic}"] * 8 and result["pictures_per_cell"] == 4
    assert [row["kelvin"] for row in result["rows"]] == [2850, 3300, 3800, 4500, 6500, 7000, 7500]
    for row in result["rows"]:
        assert row["trained"]["angular_error"] < 0.1
        assert row["untrained"] == pytest.approx(row["do_nothing"], rel=0.03, abs=0.05)
    assert read_photo(tmp_path / "sheet.png").size[0] > 7 * 96


def test_generate_tiles_all_seven_illuminants(paper_run, tmp_path):
    run_lumictrl(
        "generate", "--run", paper_run, "--illuminant", "all", "--out", tmp_path / "all.png"
    )
    run_lumictrl(
        "generate", "--run", paper_run, "--illuminant", "shade", "--out", tmp_path / "one.png"
    )
    grid, shade = (read_photo(tmp_path / name).pixels for name in ("all.png", "one.png"))
    left = grid.shape[1] // 7 * 6
    np.testing.assert_allclose(grid[-18:-2, left : left + 16], shade, atol=1.1 / 255)


def test_silhouettes_separate_numbers_from_words():
    word, number = np.eye(64)[:2]
    centers = {"named": word, "lighting": word, "kelvin": number, "numerals": number}
    rng = np.random.default_rng(0)
    vectors = {
        name: rng.normal(centers[name], 0.01, (len(TERM_GROUPS[name]), 64)) for name in TERM_GROUPS
    }
    scores = compute_silhouettes(vectors)
    assert scores["kelvin, numerals | words"] > 0.99 and scores["named | kelvin"] > 0.99
    assert scores["kelvin | numerals"] < 0.2


@pytest.fixture
def small_open_clip(tmp_path):
    config = {
        "embed_dim": 8,
        "vision_cfg": {"image_size": 8, "layers": 1, "width": 64, "patch_size": 8},
        "text_cfg": {"context_length": 20, "width": 8, "heads": 1, "layers": 1},
    }
    directory = tmp_path / "open_clip"
    directory.mkdir()
    (directory / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    model = open_clip.create_model(f"local-dir:{directory}")
    with pytest.raises(LumifarmError, match="cannot load the open_clip model"):
        load_encoder(f"open_clip:{directory}")  # It has no weights yet.
    save_file(model.state_dict(), directory / "open_clip_model.safetensors")
    return f"open_clip:{directory}"


def test_full_clip_model_gives_its_pooled_sentence_vectors(tmp_path):
    sizes = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_attention_heads": 1,
        "num_hidden_layers": 1,
    }
    text = sizes | {"vocab_size": 514, "bos_token_id": 512, "eos_token_id": 513}
    model = CLIPModel(CLIPConfig(text_config=text, vision_config=sizes)).eval()
    model.save_pretrained(tmp_path)
    tokenizer = build_tokenizer([])
    tokenizer.save_pretrained(tmp_path)
    expected = model.text_model(**tokenizer(["warm light"], return_tensors="pt")).pooler_output
    torch.testing.assert_close(
        load_encoder(str(tmp_path)).embed_sentences(["warm light"]), expected
    )


def test_probe_covers_other_encoders_training_and_plain_words(
    paper_run, hub, small_open_clip, tmp_path
):
    others = ("--encoder", small_open_clip, "--encoder", hub / "sd")
    run_lumictrl("probe", "--run", paper_run, *others, "--objects", 1, "--out", tmp_path)
    result = json.loads((tmp_path / "probe.json").read_text())
    scores = result["silhouettes"]
    assert list(scores) == ["open_clip:open_clip", "sd", "before training", "after training"]
    assert scores["sd"] == scores["before training"] != scores["after training"]
    # A name and its temperature share one token.
    assert scores["after training"]["token"]["named | kelvin"] < 0
    words = result["plain_words"]
    assert [word["illuminant"] for word in words] == ["tungsten", "fluorescent", "cloudy", "shade"]
    assert all(0 < word["shift"] < 5 for word in words)
    assert read_photo(tmp_path / "pca.png").size == (990, 4 * 360)
