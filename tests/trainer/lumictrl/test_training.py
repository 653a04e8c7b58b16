import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from lightdata.errors import LumifarmError
from tests.conftest import REPO
from tests.support.lumictrl_baseline import StepComparison
from tests.support.synthetic import write_dataset
from tests.trainer.lumictrl.conftest import (
    assert_same_weights,
    build_small_stable_diffusion,
    run_lumictrl,
)
from trainer.imaging.io import read_photo
from trainer.loop.checkpoint import Run
from trainer.loop.engine import train
from trainer.lumictrl import training
from trainer.lumictrl.config import KIND, PRESETS, Config
from trainer.lumictrl.diffusion import compute_masked_loss
from trainer.lumictrl.generation import ImageGenerator
from trainer.lumictrl.illuminants import Illuminant
from trainer.lumictrl.photo_data import create_photo_source
from trainer.lumictrl.task import LumiCtrlTask
from trainer.lumictrl.weights import read_learned_weights


def test_the_paper_preset_has_the_papers_settings():
    paper = PRESETS["paper"]
    assert (paper.train.steps, paper.train.batch_size, paper.train.learning_rate) == (3000, 2, 1e-5)
    assert (paper.sampling.scheduler, paper.sampling.steps, paper.sampling.guidance) == (
        "ddpm",
        200,
        6,
    )
    assert (paper.method.foreground_weight, paper.model.resolution) == (0.2, 512)


def test_masked_loss_equals_equation_4():
    errors, mask = torch.tensor([[[[1.0, 10.0]]]]), torch.tensor([[[[1.0, 0.0]]]])
    assert compute_masked_loss(errors, mask, 0.2).item() == pytest.approx((0.2 * 1 + 0.8 * 10) / 2)


def test_gradients_equal_those_of_the_baseline_implementation():
    _, _, difference = StepComparison(*build_small_stable_diffusion(), resolution=16).run_step(3)
    assert difference < 1e-4


def test_only_the_tokens_keys_and_values_change(tmp_path):
    pipeline, controlnet = build_small_stable_diffusion()
    paper = PRESETS["paper"]
    config = replace(paper, train=replace(paper.train, steps=4, validate_every=0, weight_decay=0))
    source = create_photo_source(np.full((16, 16, 3), 0.5, "f4"), np.eye(16, dtype=bool), 16, False)
    task = LumiCtrlTask(pipeline, controlnet, source, "dog", config)
    all_modules = torch.nn.ModuleList([task.model, pipeline.vae, task.edge_encoder])
    before = {name: value.clone() for name, value in all_modules.state_dict().items()}
    train(task, Run.start(tmp_path, KIND, config), config.train)
    after = all_modules.state_dict()
    (rows, *attention) = (name for name in before if not torch.equal(before[name], after[name]))
    assert (before[rows] != after[rows]).any(dim=1).tolist() == [True] * 8
    assert attention == [n for n in before if re.fullmatch(r"0\.unet.*attn2\.to_[kv]\.weight", n)]
    assert len(attention) == 8


def test_resuming_is_exact(train_paper, paper_run, tmp_path):
    train_paper(tmp_path, "train.validate_every=1", steps=1)
    assert_same_weights(train_paper(tmp_path), paper_run)


def test_shards_train_without_a_concept_and_resume_exactly(train_paper, tmp_path):
    source = ("--data", write_dataset(tmp_path / "data"))
    train_paper(tmp_path / "a", source=source, steps=1)
    train_paper(tmp_path / "b", source=source, steps=2)
    write_dataset(tmp_path / "data", shots=5)  # The run uses only the views that it began with.
    train_paper(tmp_path / "a", source=source, steps=2)
    assert_same_weights(tmp_path / "a", tmp_path / "b")
    run = Run.open(tmp_path / "a", KIND)
    assert len(read_learned_weights(run)[0]) == 7
    assert "s000001" not in run.inputs["views"][0]  # a test shot
    source = ("--data", write_dataset(tmp_path / "other", seed=1))
    with pytest.raises(LumifarmError, match=r"input\.data"):
        train_paper(tmp_path / "a", source=source)


@pytest.mark.parametrize(
    "override",
    [
        "temperature_mapping=false",
        "edge_guidance=false",
        "masked_loss=false",
        "foreground_weight=0.8",
        "train_attention=false",
    ],
)
def test_each_ablation_changes_the_learned_weights(train_paper, paper_run, tmp_path, override):
    tokens, attention = read_learned_weights(
        Run.open(train_paper(tmp_path, f"method.{override}"), KIND)
    )
    default_tokens, _ = read_learned_weights(Run.open(paper_run, KIND))
    assert (tokens["<concept>"] - default_tokens["<concept>"]).abs().max() > 1e-4
    assert bool(attention) == ("train_attention" not in override)


DIFFUSERS_SCRIPT = """
import glob, sys, numpy, torch
from diffusers import DDPMScheduler, StableDiffusionPipeline
from safetensors.torch import load_file
def generate_image():
    pipe.scheduler = DDPMScheduler.from_config(pipe.scheduler.config, clip_sample=False)
    return pipe("a photo of a <concept> dog in <2850k> illuminant", 16, 16, 2, guidance_scale=6,
        generator=torch.Generator().manual_seed(5), output_type="np").images[0]
{0}
before = generate_image()
{1}
tokens_only = generate_image()
{2}
numpy.save(sys.argv[1], [before, tokens_only, generate_image()])
assert "trainer" not in sys.modules
"""


def test_documented_code_reproduces_a_run_in_a_fresh_process(paper_run, hub, tmp_path):
    page = (REPO / "docs/lumictrl.md").read_text(encoding="utf-8")
    lines = re.search(r"^(pipe = .*)\n(pipe\..*)\n(pipe\..*)$", page, re.MULTILINE).groups()
    code = DIFFUSERS_SCRIPT.format(*lines).replace("runs/dog", str(paper_run))
    code = code.replace(PRESETS["paper"].model.base, str(hub / "sd"))
    subprocess.run([sys.executable, "-c", code, tmp_path / "stock.npy"], cwd=tmp_path, check=True)
    before, tokens_only, stock = np.load(tmp_path / "stock.npy")
    choice = ("--prompt", "a photo of a dog", "--illuminant", "tungsten", "--seed", 5)
    run_lumictrl("generate", "--run", paper_run, *choice, "--out", tmp_path / "ours.png")
    np.testing.assert_allclose(read_photo(tmp_path / "ours.png").pixels, stock, atol=0.6 / 255)
    assert min(np.abs(stock - other).max() for other in (before, tokens_only)) > 3 / 255


def test_loaded_run_generates_the_same_images_as_the_model_in_training(
    train_paper, tmp_path, monkeypatch
):
    tasks = []
    monkeypatch.setattr(
        training, "train", lambda *arguments: (tasks.append(arguments[0]), train(*arguments))
    )
    run = Run.open(train_paper(tmp_path), KIND)
    config = run.parse_config(Config)
    generators = (
        ImageGenerator(tasks[0].pipeline, config, "dog"),
        ImageGenerator.from_run(run, config),
    )
    illuminants = [Illuminant(3800), Illuminant(4200), Illuminant(4500)]
    live, loaded = (generator.generate_images("a dog", illuminants, 0) for generator in generators)
    np.testing.assert_allclose(live, loaded, atol=1e-6)
    warm, between, cool = (
        generators[1].embed_prompt("a dog", illuminant) for illuminant in illuminants
    )
    torch.testing.assert_close(between, torch.lerp(warm, cool, 0.612245))
    with pytest.raises(LumifarmError, match="the model's limit is 77"):
        generators[1].generate_images("dog " * 30, illuminants, 0)


def test_exif_rotated_photo_trains_like_an_upright_one(train_paper, paper_run, photo, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    with Image.open(photo / "photo.png") as upright:
        upright.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    source = ("--image", tmp_path / "turned.png", "--mask", photo / "mask.png", "--concept", " Dog")
    assert_same_weights(train_paper(tmp_path / "run", source=source), paper_run)


def test_sam_is_called_once_and_its_mask_is_stored(
    train_paper, paper_run, photo, tmp_path, monkeypatch
):
    masks = [read_photo(photo / "mask.png").pixels[..., 0] > 0]
    monkeypatch.setattr(training, "segment_object", lambda pixels, **prompt: masks.pop())
    source = ("--image", photo / "photo.png", "--point", "28,16", "--concept", "dog")
    train_paper(tmp_path, source=source, steps=1)
    assert_same_weights(train_paper(tmp_path, source=source), paper_run)


@pytest.mark.parametrize(
    ("size", "gray", "message"), [((48, 32), 0, "is empty"), ((8, 8), 255, "is 8x8, but the photo")]
)
def test_invalid_masks_are_rejected_before_anything_is_written(
    photo, tmp_path, size, gray, message
):
    Image.new("L", size, gray).save(tmp_path / "mask.png")
    source = ("--image", photo / "photo.png", "--mask", tmp_path / "mask.png")
    with pytest.raises(LumifarmError, match=message):
        run_lumictrl("train", "--preset", "tiny", *source, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_missing_models_and_sources_are_reported(train_paper, paper_run, tmp_path):
    with pytest.raises(LumifarmError, match=r"cannot load the model .*absent.*: there is no such"):
        train_paper(tmp_path / "run", f"model.controlnet={tmp_path / 'absent'}")
    with pytest.raises(LumifarmError, match=r"cannot load the model .*model_index\.json"):
        run_lumictrl(
            "generate", "--run", paper_run, "--model", tmp_path, "--out", tmp_path / "a.png"
        )
    with pytest.raises(LumifarmError, match="either --image or --data"):
        run_lumictrl("train", "--out", tmp_path)
    with pytest.raises(LumifarmError, match="is not a run"):
        run_lumictrl("eval", "--run", tmp_path)


def test_validation_is_a_small_part_of_the_papers_training():
    paper = PRESETS["paper"]
    config = replace(paper, model=replace(paper.model, resolution=8))
    source = create_photo_source(np.full((8, 8, 3), 0.5, "f4"), np.eye(8, dtype=bool), 8, False)
    task = LumiCtrlTask(*build_small_stable_diffusion(), source, "dog", config)
    batch_sizes = []
    task.pipeline.unet.register_forward_hook(
        lambda _, inputs, __: batch_sizes.append(len(inputs[0]))
    )
    task.validate(1, torch.device("cpu"))
    validation_sample_count = sum(batch_sizes) * paper.train.steps / paper.train.validate_every
    # and validation has no backward pass
    assert validation_sample_count / (paper.train.steps * paper.train.batch_size) == 0.08
