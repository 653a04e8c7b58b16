"""Incomplete or noisy data, damaged weights, SAM failures, leaked paths, and overwrites."""

import json
import shutil

import pytest

from lightdata.errors import LumifarmError
from tests.support.synthetic import write_dataset
from tests.trainer.datasets import mark_noisy
from tests.trainer.files import flip_low_bit
from tests.trainer.lumictrl.conftest import format_overrides, run_lumictrl
from trainer.loop.checkpoint import Run
from trainer.lumictrl import foreground
from trainer.lumictrl.config import KIND

QUICK_EVAL = ("--seeds", 1, "--illuminant", "shade")


def test_incomplete_and_noisy_data_are_rejected_unless_allowed(train_paper, tmp_path):
    data, run = write_dataset(tmp_path / "data", resolution=12), tmp_path / "run"
    mark_noisy(data)
    (data / "shards/s000000_v01.tar").unlink()
    options = {"source": ("--data", data), "steps": 1}
    with pytest.raises(LumifarmError, match=r"s000000_v01\.tar.*data\.allow_incomplete=true"):
        train_paper(run, **options)
    with pytest.raises(LumifarmError, match=r"not denoised.*data\.allow_noisy=true"):
        train_paper(run, "data.allow_incomplete=true", **options)
    train_paper(run, "data.allow_incomplete=true", "data.allow_noisy=true", **options)
    (warning,) = Run.open_trained(run, KIND).record.notices
    assert warning.startswith("data was rendered at 12 px")


def test_damaged_base_model_and_reference_are_rejected(photo, tmp_path):
    run = tmp_path / "run"
    options = ("--preset", "tiny", "--image", photo / "photo.png", "--steps", 1)
    overrides = format_overrides("model.resolution=8", "train.validate_every=0")
    run_lumictrl("train", *options, *overrides, "--out", run)
    flip_low_bit(run / "base/model/unet/diffusion_pytorch_model.safetensors")
    with pytest.raises(LumifarmError, match=r"unet.* does not match its checksum"):
        run_lumictrl("generate", "--run", run, "--out", tmp_path / "image.png")
    flip_low_bit(run / "reference.safetensors")
    with pytest.raises(LumifarmError, match=r"reference\.safetensors is missing or damaged"):
        run_lumictrl("eval", "--run", run)


def test_sam_failure_stops_and_names_the_alternative(
    train_paper, paper_run, photo, tmp_path, monkeypatch
):
    source = ("--image", photo / "photo.png", "--point", "28,16")
    with pytest.raises(LumifarmError, match=r"no such directory.*with --mask"):
        train_paper(tmp_path / "run", f"model.sam={tmp_path / 'absent'}", source=source)

    def raise_no_object(*_, **__):
        raise LumifarmError("SAM found no object")

    monkeypatch.setattr(foreground, "Segmenter", lambda model: raise_no_object)
    options = ("--run", paper_run, "--set", "sampling.foreground=sam", "--out", tmp_path)
    for command in (("eval", *QUICK_EVAL), ("probe", "--objects", 1)):
        with pytest.raises(LumifarmError, match=r"no object.*sampling\.foreground=grabcut"):
            run_lumictrl(*command, *options)


def test_eval_names_runs_without_their_paths(paper_run, tmp_path):
    first, second = (shutil.copytree(paper_run, tmp_path / parent / "dog") for parent in "ab")
    run_lumictrl("eval", "--run", first, "--run", second, *QUICK_EVAL, "--out", tmp_path)
    assert list(json.loads((tmp_path / "eval.json").read_text())["runs"]) == ["dog", "dog (2)"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("generate", "--illuminant", "shade"), "image.png"),
        (("eval", *QUICK_EVAL), "eval.json"),
        (("eval", *QUICK_EVAL), "sheet.png"),
        (("probe", "--objects", 0), "probe.json"),
        (("probe", "--objects", 0), "pca.png"),
    ],
)
def test_commands_replace_only_their_own_output(paper_run, tmp_path, command, name):
    output_path = tmp_path / name
    output_path.write_text("unrelated")
    options = ("--run", paper_run, "--out", output_path if "generate" in command else tmp_path)
    with pytest.raises(LumifarmError, match="--overwrite"):
        run_lumictrl(*command, *options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["unrelated"]
    run_lumictrl(*command, *options, "--overwrite")
    run_lumictrl(*command, *options)
    assert output_path.read_bytes() != b"unrelated"
