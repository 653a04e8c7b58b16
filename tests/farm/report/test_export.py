import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from farm.cli.main import app
from farm.export.lightmove import count_unfinished_views, export_lightmove
from lightdata import Dataset, exposure, tone_map
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from lightdata.photometry import to_bytes
from tests.support.synthetic import write_dataset


def read_source_keys(directory):
    samples = json.loads((directory / "pairs.json").read_text())["samples"]
    return [sample["source"] for sample in samples.values()]


def test_export_contains_the_test_pairs(dataset_directory, tmp_path):
    output_directory = tmp_path / "out"
    result = CliRunner().invoke(
        app, f"export {dataset_directory} --format lightmove --out {output_directory}".split()
    )
    assert result.stdout.startswith("wrote 6 lightmove pairs from test shots")
    directories = sorted(path for path in output_directory.iterdir() if path.is_dir())
    assert [directory.name for directory in directories] == [
        f"lightmove_00{n}" for n in range(1, 7)
    ]
    for directory, (source, target) in zip(
        directories, Dataset(dataset_directory, "test").pairs(), strict=True
    ):
        images = {path.name: np.array(Image.open(path)) for path in directory.glob("*g")}
        frames = {"src_input": source, "tar_input": target, "background": source.view.plate}
        white = exposure(source.relit())
        expected_images = {
            name: to_bytes(tone_map(frame.relit(), white)) for name, frame in frames.items()
        }
        for name, pixels in expected_images.items():
            assert np.abs(images[f"{name}.jpg"].astype(int) - pixels).mean() < 2.5
        assert np.array_equal(images["src_mask_hr.png"], source.mask() * 255)
        target_mask = target.mask()
        box = np.outer(target_mask.any(1), target_mask.any(0))
        assert np.array_equal(images["tar_box_mask.png"], box * 255)
        x0, y0, x1, y1 = source.record.box
        cutout = (
            np.dstack([expected_images["src_input"], np.full((32, 32), 255)])
            * source.mask()[..., None]
        )
        assert np.array_equal(images["object.png"], cutout[y0:y1, x0:x1])


def test_the_trainer_reads_an_export(dataset_directory, tmp_path):
    pytest.importorskip("torch")
    from trainer.data.cache import Cache
    from trainer.data.photo_frames import read_photo_frames
    from trainer.data.photo_pairs import find_pairs

    export_lightmove(str(dataset_directory), tmp_path / "out")
    dataset = Dataset(dataset_directory, "test")
    for pair, frames in zip(find_pairs(tmp_path / "out"), dataset.pairs(), strict=True):
        boxes = [photograph.box for photograph in read_photo_frames(pair, "move", Cache(0))[:2]]
        assert boxes == [frame.record.box for frame in frames]
        assert pair.supports_task("remove")
        assert pair.compute_fingerprints()[-1] == f"{dataset.manifest.identity[:16]}/1"


def test_props_and_unusable_frames_are_excluded_and_max_pairs_samples_all_views(
    faulty_dataset_directory, tmp_path
):
    assert export_lightmove(str(faulty_dataset_directory), tmp_path / "all", "all") == (11, "all")
    assert "s000000_v01_f000" not in read_source_keys(tmp_path / "all")
    assert "| fixture | disc | Ann | CC0 |" in (tmp_path / "all" / "README.md").read_text("utf-8")
    export_lightmove(str(faulty_dataset_directory), tmp_path / "limited", "all", max_pairs=3)
    assert read_source_keys(tmp_path / "limited") == [
        "s000000_v00_f000",
        "s000000_v01_f001",
        "s000001_v00_f000",
    ]


def test_default_split_is_all_without_test_shots(tmp_path):
    directory = str(write_dataset(tmp_path / "data", shots=1))
    with pytest.raises(LumifarmError, match="in its test split; try --split all"):
        export_lightmove(directory, tmp_path / "out", "test")
    assert export_lightmove(directory, tmp_path / "out") == (6, "all")


def test_nothing_is_overwritten_and_a_failure_leaves_no_sample(dataset_directory, tmp_path):
    with pytest.raises(LumifarmError, match="--overwrite"):
        export_lightmove(str(dataset_directory), dataset_directory)
    shard_path = dataset_directory / ViewId(1, 1).shard
    shard_path.write_bytes(bytes(shard_path.stat().st_size))
    with pytest.raises(LumifarmError, match="is damaged"):
        export_lightmove(str(dataset_directory), tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []


def test_failed_views_count_as_unfinished_and_rejected_ones_do_not(
    dataset_directory, faulty_dataset_directory
):
    assert (
        count_unfinished_views(Dataset(dataset_directory)),
        count_unfinished_views(Dataset(faulty_dataset_directory)),
    ) == (0, 1)
