import subprocess
import sys
from dataclasses import dataclass, field

import pytest

from lightdata.errors import LumifarmError
from tests.conftest import REPO
from tests.support.synthetic import write_dataset
from trainer.loop.config import LoopConfig, load_config


@dataclass(frozen=True)
class Config:
    train: LoopConfig = field(default_factory=lambda: LoopConfig(batch_size=2, seed=5))
    model: str = "base"
    cached: bool = False


PRESETS = {"tiny": Config()}


def test_later_sources_override_earlier_ones(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes(b"\xef\xbb\xbf[Train]\r\nBatch-Size = 4\r\nsteps = 7\r\nworkers = 1\r\n")
    config = load_config(PRESETS, " Tiny", file, ["train.workers=3", "train.steps=8"], steps=9)
    assert config == Config(LoopConfig(batch_size=4, seed=5, workers=3, steps=9))


@pytest.mark.parametrize(
    ("override", "get_value", "expected"),
    [
        ("train.learning_rate=1e-5", lambda c: c.train.learning_rate, 1e-5),
        (" TRAIN.ema-decay = .5", lambda c: c.train.ema_decay, 0.5),
        ("train.betas=[0.8, 0.9]", lambda c: c.train.betas, (0.8, 0.9)),
        ("train.betas=0.8,0.9", lambda c: c.train.betas, (0.8, 0.9)),
        ("train.betas=(0.8, 0.9)", lambda c: c.train.betas, (0.8, 0.9)),
        ("train.strategy=FSDP", lambda c: c.train.strategy, "fsdp"),
        ("cached=True", lambda c: c.cached, True),
        ("model=2024", lambda c: c.model, "2024"),
        ("model='a b'", lambda c: c.model, "a b"),
        (r"model=C:\new\é=1", lambda c: c.model, r"C:\new\é=1"),
    ],
)
def test_override_variants_are_parsed(override, get_value, expected):
    assert get_value(load_config(PRESETS, "tiny", None, [override])) == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.batchsize=4", "did you mean 'batch_size'"),
        ("train.batch_size=0", "train.batch_size must be at least 1"),
        ("train.batch_size=many", "must be a whole number"),
        ("train.learning_rate=nan", "must be finite"),
        ("train=4", "train must be a table"),
        ("model.name=x", "model must be text"),
        ("cached", "KEY=VALUE"),
    ],
)
def test_invalid_overrides_are_reported(override, message):
    with pytest.raises(LumifarmError, match=message):
        load_config(PRESETS, "tiny", None, [override])


def test_unknown_preset_is_reported():
    with pytest.raises(LumifarmError, match="unknown preset 'tiyn'; did you mean 'tiny'"):
        load_config(PRESETS, "tiyn")


def run_without_torch(*arguments):
    code = "import sys; sys.modules['torch'] = None; from trainer.cli import main; main()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=REPO, capture_output=True, text=True)


def test_without_torch_help_works_and_commands_name_the_extra(tmp_path):
    help_result = run_without_torch("--help")
    assert help_result.returncode == 0
    assert "lightmover" in help_result.stdout and "lumictrl" in help_result.stdout
    data = write_dataset(tmp_path / "data", shots=1, cameras=1)
    train_result = run_without_torch(
        "lightmover", "train", "--data", data, "--out", tmp_path / "run"
    )
    assert train_result.returncode == 1
    assert (
        train_result.stderr == "error: torch is not installed; run: pip install 'lumifarm[train]'\n"
    )


def test_error_message_is_one_line(tmp_path):
    train_result = run_without_torch("lumictrl", "train", "--preset", "huge", "--out", tmp_path)
    assert train_result.returncode == 1
    assert train_result.stderr == "error: unknown preset 'huge'; use one of: tiny, paper\n"
