import json

import numpy as np
import pytest
import torch
from PIL import Image

from lightdata.errors import LumifarmError
from tests.trainer.lumictrl.conftest import assert_same_weights, format_overrides, run_lumictrl
from trainer.loop.checkpoint import Run
from trainer.lumictrl import base_training
from trainer.lumictrl.config import KIND
from trainer.lumictrl.tiny_model import build_pipeline


@pytest.fixture
def train_tiny(tmp_path):
    Image.new("L", (8, 8), 128).save(tmp_path / "gray.png")

    def run_training(name, steps, *overrides):
        source = ("--preset", "tiny", "--image", tmp_path / "gray.png")
        small = format_overrides("model.resolution=8", "train.validate_every=0", *overrides)
        run_lumictrl("train", *source, "--out", tmp_path / name, "--steps", steps, *small)
        return tmp_path / name

    return run_training


def get_base_step(run):
    return Run.open(run / "base", base_training.BASE_KIND).step


def test_tiny_autoencoder_is_lossless():
    vae = build_pipeline([], [], 8, 8).vae
    pixels = torch.linspace(-1, 1, 192).reshape(1, 3, 8, 8)
    latents = vae.encode(pixels).latent_dist
    torch.testing.assert_close(vae.decode(latents.mean).sample, pixels, atol=1e-4, rtol=0)
    assert latents.std.max() < 1e-6


def test_smoke_test_trains_a_draft_base_that_a_full_run_rejects(train_tiny, tmp_path):
    smoke = train_tiny("smoke", 2)
    assert (
        get_base_step(smoke) == 2
        and base_training.DRAFT_WARNING in Run.open(smoke, KIND).record.notices
    )
    draft = f"model.base={smoke / 'base/model'}"
    with pytest.raises(LumifarmError, match="is the draft of a smoke test"):
        train_tiny("real", 800, draft)
    assert not (tmp_path / "real").exists()
    assert (
        base_training.DRAFT_WARNING in Run.open(train_tiny("second", 1, draft), KIND).record.notices
    )


def test_run_on_another_runs_draft_is_rejected_after_the_draft_changes(train_tiny):
    draft = f"model.base={train_tiny('smoke', 1) / 'base/model'}"
    train_tiny("second", 1, draft)
    train_tiny("smoke", 2)
    with pytest.raises(LumifarmError, match="draft"):
        train_tiny("second", 2, draft)


def test_resumed_smoke_test_equals_uninterrupted_run(train_tiny, monkeypatch):
    monkeypatch.setattr(base_training, "MAX_SMOKE_TEST_STEPS", 2)
    base_steps = [
        get_base_step(train_tiny("resumed", steps, "base.steps=6")) for steps in (1, 2, 1, 3, 4)
    ]
    assert base_steps == [1, 2, 2, 6, 6]
    resumed = train_tiny("resumed", 1, "base.steps=6")
    assert_same_weights(resumed, train_tiny("uninterrupted", 4, "base.steps=6"))
    assert base_training.DRAFT_WARNING not in Run.open(resumed, KIND).record.notices
    train_tiny("other", 3, f"model.base={resumed / 'base/model'}")


def test_tiny_preset_learns_a_monotonic_cast_from_scratch(train_tiny, tmp_path):
    brief = ("base.steps=150", "train.decay_steps=150", "method.edge_guidance=false")
    # The first denoising step determines the color, so train and sample only that step.
    first_step = ("method.noise_shift=100", "sampling.steps=1")
    moved = train_tiny("run", 150, *brief, *first_step).rename(tmp_path / "moved")
    illuminant_options = [
        part for k in (2850, 4200, 6500, 7000, 7250, 7500) for part in ("--illuminant", k)
    ]
    run_lumictrl("eval", "--run", moved, "--seeds", 3, *illuminant_options)
    rows = json.loads((moved / "eval/eval.json").read_text())["rows"]
    measured, expected = np.array(
        [(row["trained"]["warmth"], row["wanted_warmth"]) for row in rows]
    ).T
    assert (np.diff(measured) / np.diff(expected)).min() > 0.25
    errors = {
        name: rows[0][name]["angular_error"] for name in ("trained", "untrained", "do_nothing")
    }
    assert errors["trained"] < min(errors["untrained"], errors["do_nothing"]) / 2
