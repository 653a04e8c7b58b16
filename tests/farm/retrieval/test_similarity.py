import shutil

import pytest

pytest.importorskip("objaverse")
pytest.importorskip("open_clip")

import torch

from farm.retrieval.similarity import ClipScorer
from lightdata.errors import LumifarmError
from tests.support.retrieval_lamps import BLUE, GREEN, RED
from tests.support.retrieval_service import create_thumbnail


@pytest.fixture
def image_paths(tmp_path):
    paths = [tmp_path / name for name in ("red", "green", "blue")]
    for path, color in zip(paths, (RED, GREEN, BLUE), strict=True):
        path.write_bytes(create_thumbnail(color))
    return paths


def test_the_matching_image_scores_highest(clip_directory, image_paths, tmp_path):
    (tmp_path / "truncated").write_bytes(image_paths[0].read_bytes()[:900])
    for image_path in image_paths:
        scorer = ClipScorer(str(clip_directory), f"{image_path.name} lamp")
        scores = scorer.score_images(image_paths)
        assert scores.pop(image_paths.index(image_path)) > max(scores) + 0.3
    mixed_scores = scorer.score_images(
        [tmp_path / "truncated", tmp_path / "absent", *image_paths] * 7
    )
    assert mixed_scores == pytest.approx(
        [None, None, *scorer.score_images(image_paths)] * 7, abs=1e-4
    )


def test_a_model_is_downloaded_from_the_hub(clip_directory, image_paths, server):
    for file in clip_directory.iterdir():
        server.files[f"/lumi/tiny/resolve/main/{file.name}"] = file.read_bytes()
    hub_scores = ClipScorer("lumi/tiny", "red lamp").score_images(image_paths)
    assert hub_scores == ClipScorer(str(clip_directory), "red lamp").score_images(image_paths)
    with pytest.raises(LumifarmError, match="cannot load the CLIP model lumi/absent"):
        ClipScorer("lumi/absent", "light")


def test_pickled_weights_are_rejected(clip_directory, tmp_path):
    shutil.copy(clip_directory / "open_clip_config.json", tmp_path)
    torch.save({}, tmp_path / "open_clip_pytorch_model.bin")
    with pytest.raises(LumifarmError, match=r"open_clip_model\.safetensors is missing"):
        ClipScorer(str(tmp_path), "light")
