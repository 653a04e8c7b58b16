"""The commands and code in docs/lightmover.md and docs/training.md."""

import contextlib
import shlex

import pytest
from PIL import Image

from tests.manual.pages import Page, split_shell_lines
from tests.trainer.lightmover.helpers import SMALL_SETTINGS
from trainer.cli import app
from trainer.lightmover.config import KIND, PRESETS, Config
from trainer.loop.config import load_config
from trainer.loop.run_directory import RunDirectory

LIGHTMOVER, TRAINING = Page("docs/lightmover.md"), Page("docs/training.md")
QUICK_OPTIONS = {
    "train": ["--steps", "2", *(word for setting in SMALL_SETTINGS for word in ("--set", setting))],
    "eval": ["--pairs", "1", "--dino", "none", "--clip", "none"],
    "edit": ["--sam", "none"],
    "samples": [],
}


def run_block(page, search_text, directory):
    """Run a block in this process, since each new one would spend ten seconds on imports."""
    lines = [shlex.split(line) for line in split_shell_lines(page.get_block("sh", search_text))]
    with contextlib.chdir(directory):
        for line in (line for line in lines if line[0] == "lumitrain"):
            app([*line[1:], *QUICK_OPTIONS[line[2]]], standalone_mode=False)


@pytest.fixture
def directory(shards, tmp_path):
    (tmp_path / "data").symlink_to(shards)
    Image.linear_gradient("L").resize((600, 720)).save(tmp_path / "room.jpg")
    return tmp_path


def test_documented_train_eval_and_edit_commands_work(directory):
    run_block(LIGHTMOVER, "lightmover edit", directory)
    assert (directory / "run/eval/shards-step-2-pairs-1/sheet.png").exists()
    with Image.open(directory / "warm.png") as edited:
        assert edited.size == (600, 720)
    assert LIGHTMOVER.run_python("from_run", directory)["image"].size == (600, 720)
    assert (directory / "lightmover/model_index.json").exists()


def test_documented_samples_command_and_loader_work(directory):
    run_block(LIGHTMOVER, "lightmover samples", directory)
    assert (directory / "samples.png").exists()
    assert len(LIGHTMOVER.run_python("PairDataset", directory)["pairs"].targets) == 4


def test_documented_settings_file_and_override_apply(directory):
    (directory / "mine.toml").write_text(TRAINING.get_block("toml", "mine.toml"))
    run_block(TRAINING, "--config", directory)
    train = RunDirectory.open_trained(directory / "run", KIND).parse_config(Config).train
    assert (train.batch_size, train.learning_rate, train.seed) == (8, 1e-3, 1)


def test_documented_ablations_are_valid_settings():
    settings = [
        words[0] for words in Page("docs/departures.md").list_inline_code() if "=" in words[0]
    ]
    lightmover_settings = [text for text in settings if text.startswith(("data.", "model."))]
    assert len(lightmover_settings) >= 9
    assert all(
        load_config(PRESETS, "paper", None, [text]) != PRESETS["paper"]
        for text in lightmover_settings
    )
