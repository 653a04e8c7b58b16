"""A run as 0.1.0 wrote it. Later releases must keep reading it, so never regenerate it."""

import shutil

import numpy as np
import pytest
import torch

from lightdata.errors import LumifarmError
from lightdata.photometry import tone_map
from lightdata.reader import Dataset
from tests.conftest import REPO
from tests.trainer.lightmover.helpers import read_weights
from trainer.imaging.io import Photo, read_photo
from trainer.lightmover import training
from trainer.lightmover.config import KIND, Config
from trainer.lightmover.pipeline import LightMoverPipeline
from trainer.loop.checkpoint import Run
from trainer.loop.config import load_config

RUN, DATA = (REPO / "tests/samples" / name for name in ("lightmover-run-1", "dataset-1"))


def test_stored_run_reproduces_its_edit():
    frame = Dataset(DATA, "train")[0].frames[0]
    photo = Photo(tone_map(frame.relit()))
    edit = {"source": frame.record.box, "color": "blue", "ev": -2, "output_type": "np"}
    (result,) = LightMoverPipeline.from_run(RUN)(photo, **edit).images
    np.testing.assert_allclose(result, read_photo(RUN / "edited.png").pixels, atol=1 / 255)
    assert np.abs(result - photo.pixels).mean() > 0.02


def test_stored_run_with_a_non_finite_or_deleted_ema_file_is_rejected(tmp_path):
    run = shutil.copytree(RUN, tmp_path / "run")
    ema_path = run / "checkpoints/step-00000060/ema.safetensors"
    ema_path.write_bytes(ema_path.read_bytes()[:-4096] + b"\xff" * 4096)
    with pytest.raises(LumifarmError, match="is not finite"):
        LightMoverPipeline.from_run(run)
    ema_path.unlink()
    with pytest.raises(LumifarmError, match=r"ema\.safetensors is missing"):
        LightMoverPipeline.from_run(run)


def test_stored_run_resumes(tmp_path):
    stored = Run.open_trained(RUN, KIND)
    config = load_config({"stored": stored.parse_config(Config)}, "stored", steps=stored.step + 1)
    training.train_lightmover(config, [str(DATA)], shutil.copytree(RUN, tmp_path / "run"))
    resumed = Run.open(tmp_path / "run", KIND)
    assert resumed.step == stored.step + 1
    moments = dict(resumed.iter_checkpoint_tensors("optimizer"))
    assert moments["wan.proj_out.weight/step"] == resumed.step
    before, after = read_weights(RUN), read_weights(resumed.path)
    torch.testing.assert_close(after, before, atol=3 * config.train.learning_rate, rtol=0)
    assert not torch.equal(after["wan.proj_out.weight"], before["wan.proj_out.weight"])
