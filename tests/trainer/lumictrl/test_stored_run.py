"""A run of format 1, which every later release must still read. Never regenerate it.

It is the tiny preset on a much smaller base model, stored in half precision.
"""

import json
import shutil

import numpy as np
import pytest

from tests.conftest import REPO
from tests.trainer.lumictrl.conftest import run_lumictrl
from trainer.imaging.io import read_photo


@pytest.fixture
def stored_run(tmp_path):
    return shutil.copytree(REPO / "tests/samples/lumictrl-run-1", tmp_path / "run")


@pytest.mark.parametrize("illuminant", ["tungsten", "5000K"])
def test_stored_run_reproduces_its_images(stored_run, tmp_path, illuminant):
    output_path = tmp_path / "generated.png"
    run_lumictrl("generate", "--run", stored_run, "--illuminant", illuminant, "--out", output_path)
    expected = read_photo(stored_run / f"expected/{illuminant}.png").pixels
    np.testing.assert_allclose(read_photo(output_path).pixels, expected, atol=2 / 255)


def test_stored_run_reproduces_its_score(stored_run):
    run_lumictrl("eval", "--run", stored_run, "--illuminant", "tungsten", "--seeds", 2)
    (row,) = json.loads((stored_run / "eval/eval.json").read_text())["rows"]
    assert row["trained"]["angular_error"] == pytest.approx(22.7, abs=1)
