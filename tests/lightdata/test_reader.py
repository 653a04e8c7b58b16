import json

import numpy as np
import pytest
import webdataset

from lightdata import Dataset
from lightdata.errors import LumifarmError
from tests.support.synthetic import write_dataset


@pytest.fixture
def directory(tmp_path):
    return write_dataset(tmp_path / "données 1", shots=3, frames=3, prop_shots=(2,))


def test_splits_and_pairs(directory):
    assert [view.id for view in Dataset(directory, "test")] == [(1, 0), (1, 1)]
    assert {view.record.split for view in Dataset(directory, "train")} == {"train"}
    first, second = next(Dataset(directory).pairs())
    assert (first.key, second.key) == ("s000000_v00_f000", "s000000_v00_f001")
    assert len(list(Dataset(directory).pairs())) == 3 * 2 * 2


def test_relit_frames(directory):
    frame = Dataset(directory).frame("s000000_v01_f002")
    expected = 0.5 * frame.ambient() + 2 * frame.direct() * [1, 0.5, 0]
    np.testing.assert_allclose(frame.relit(0.5, 2, (1, 0.5, 0)), expected, rtol=1e-6)
    assert frame.mask().mean() == frame.record.mask_area


@pytest.mark.parametrize("key", ["s000000_v00_plate", "s000002_v00_f000"])
def test_plates_and_props_have_no_direct_light(directory, key):
    frame = Dataset(directory).frame(key)
    assert not frame.has_member("direct.exr")
    np.testing.assert_array_equal(frame.relit(gain=5), frame.ambient())


def test_damage_is_never_returned_as_pixels(directory):
    frame = Dataset(directory).frame("s000000_v00_f000")
    with (directory / frame.view.id.shard).open("r+b") as shard:
        shard.seek(frame.view.record.members[f"{frame.key}.direct.exr"].offset + 400)
        shard.write(b"oops")
    with pytest.raises(LumifarmError, match=r"direct\.exr is damaged"):
        frame.direct()


def test_webdataset_reads_the_shards(directory):
    shards = [str(path) for path in sorted(directory.glob("shards/*.tar"))]
    samples = {s["__key__"]: s for s in webdataset.WebDataset(shards, shardshuffle=False)}
    assert len(samples) == 3 * 2 * (3 + 1)
    sample = samples["s000001_v00_f001"]
    assert sample["direct.exr"] == Dataset(directory).frame(sample["__key__"]).read("direct.exr")
    metadata = json.loads(sample["json"])
    assert (metadata["split"], metadata["fixture"]) == ("test", "disc")
    assert metadata["camera"]["intrinsics"][0] == pytest.approx([16 * 3**0.5, 0, 16])


def test_a_path_that_is_not_a_dataset_is_rejected(tmp_path):
    with pytest.raises(LumifarmError, match="is not a dataset"):
        Dataset(tmp_path)
    with pytest.raises(LumifarmError, match="no such directory"):
        Dataset(tmp_path / "typo")
    (tmp_path / "manifest.json").touch()
    with pytest.raises(LumifarmError, match="is a file"):
        Dataset(tmp_path / "manifest.json")
