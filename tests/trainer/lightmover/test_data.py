import pickle
import shutil
from collections import Counter
from dataclasses import replace

import fsspec
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lightdata.errors import LumifarmError
from lightdata.photometry import compute_luminance, exposure, tone_map
from lightdata.reader import Dataset, Frame
from tests.support.synthetic import write_dataset
from tests.trainer.lightmover.helpers import write_photo_pairs
from trainer.data import relighting
from trainer.data.augmentation import sample_crop_window
from trainer.data.cache import Cache
from trainer.data.config import NO_AUGMENTATION, TASKS, DataConfig, TaskWeights
from trainer.data.pairs import PairDataset
from trainer.data.relighting import relight_pairs
from trainer.imaging.boxes import to_pixel_box
from trainer.imaging.io import read_photo
from trainer.imaging.tensors import to_array

PLAIN_CONFIG = DataConfig(sizes=(64,), aspects=(1.0,), augment=NO_AUGMENTATION, reuse=1)
AUGMENTED_CONFIG = DataConfig(sizes=(32, 48))


def select_task(task, config=PLAIN_CONFIG):
    return replace(config, tasks=TaskWeights(**{name: float(name == task) for name in TASKS}))


def open_dataset(locations, config, **options):
    locations = locations if isinstance(locations, list) else [locations]
    return PairDataset(locations, config, **{"multiple": 4} | options)


def get_frames(shards, sample):
    return [Dataset(shards).frame(key) for key in sample.name.split(" > ")]


def are_samples_equal(first, second):
    first, second = relight_pairs([first]), relight_pairs([second])
    return first.controls == second.controls and torch.equal(first.targets, second.targets)


@pytest.mark.parametrize("task", TASKS)
def test_pair_equals_its_two_frames_under_one_exposure(shards, task):
    dataset = open_dataset(shards, select_task(task))
    for sample in (dataset[number] for number in range(4)):
        source, target = get_frames(shards, sample)
        controls, pair = sample.controls, relight_pairs([sample])
        gain = sample.source.lighting.gain
        before = source.relit(gain=gain)
        after = target.relit(
            gain=gain * 2 ** (controls.stops or 0), tint=controls.color or (1, 1, 1)
        )
        white = exposure(after if task.endswith("insert") else before)
        np.testing.assert_allclose(to_array(pair.references[0]), tone_map(before, white), atol=1e-4)
        np.testing.assert_allclose(to_array(pair.targets[0]), tone_map(after, white), atol=1e-4)

        assert source.view.record.split == "train"
        assert (source.view.record.kind == "prop") == task.startswith("object_")
        assert (source.number is None) == task.endswith("insert")
        assert (target.number is None) == task.endswith("remove")
        for frame, box in [(source, controls.source), (target, controls.target)]:
            expected = None if frame.number is None else frame.record.box
            assert (box and to_pixel_box(box, (64, 64))) == expected
        if task != "joint":
            assert (controls.color is not None) == (task == "color")
            assert (controls.stops is not None) == (task == "intensity")
            assert (source.number == target.number) == (task in ("color", "intensity"))


def test_pair_lighting_differs_only_by_the_edit(shards):
    dataset = open_dataset(shards, AUGMENTED_CONFIG)
    samples = [dataset[number] for number in range(100)]
    for sample in samples:
        before, after, controls = sample.source.lighting, sample.target.lighting, sample.controls
        assert before.alpha == after.alpha and after.tint == (controls.color or before.tint)
        assert np.log2(after.gain / before.gain) == pytest.approx(controls.stops or 0)
        assert max(before.gain, after.gain) <= 1 + 1e-9
        assert compute_luminance(np.array(after.tint)) == pytest.approx(1, abs=1e-5)
        if sample.task in ("color", "intensity"):
            assert controls.source == controls.target
    assert len({sample.source.lighting.alpha for sample in samples}) == 100


def test_boxes_follow_crops_and_mirroring_and_are_scaled(shards):
    config = select_task("move", replace(AUGMENTED_CONFIG, sizes=(48,)))
    exact = replace(config, augment=replace(config.augment, box_scale=(1.0, 1.0)))
    exact_boxes, scaled_boxes = open_dataset(shards, exact), open_dataset(shards, config)
    scales = []
    for number in range(30):
        sample = exact_boxes[number]
        for lit_image, box in [
            (sample.source, sample.controls.source),
            (sample.target, sample.controls.target),
        ]:
            rows, columns = np.nonzero(lit_image.passes[1][0].numpy() > 1.5)
            lamp = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            np.testing.assert_allclose(
                to_pixel_box(box, lit_image.passes[1].shape[1:]), lamp, atol=2
            )
        before, after = sample.controls.source, scaled_boxes[number].controls.source
        if min(after) > 0 and max(after) < 1:
            assert after[0] + after[2] == pytest.approx(before[0] + before[2])
            scales.append((after[2] - after[0]) / (before[2] - before[0]))
    assert 0.8 <= min(scales) < 0.9 and 1.1 < max(scales) <= 1.2


@given(
    st.lists(st.integers(0, 63), min_size=8, max_size=8),
    st.sampled_from([(32, 32), (36, 64), (64, 48)]),
)
def test_crop_contains_both_boxes_and_is_never_upscaled(corners, shape):
    points = np.sort(np.reshape(corners, (2, 2, 2)), axis=1)
    boxes = [(x0, y0, x1 + 1, y1 + 1) for (x0, y0), (x1, y1) in points.tolist()]
    left, top, right, bottom = sample_crop_window(
        np.random.default_rng(0), (64, 64), shape, boxes, 0.5
    )
    assert (
        0 <= left <= right - shape[1] and 0 <= top <= bottom - shape[0] and max(right, bottom) <= 64
    )
    for x0, y0, x1, y1 in boxes:
        assert left <= (x0 + x1) / 2 <= right and top <= (y0 + y1) / 2 <= bottom


def test_inserted_object_comes_from_another_frame_lit_or_unlit(shards, monkeypatch):
    dataset, masks = open_dataset(shards, replace(select_task("insert"), cache_mb=0)), []
    read_mask = Frame.mask
    monkeypatch.setattr(Frame, "mask", lambda frame: masks.append(frame.key) or read_mask(frame))
    samples = [dataset[number] for number in range(12)]
    assert all(key not in sample.name for key, sample in zip(masks, samples, strict=True))
    assert {sample.cutout.lighting.gain for sample in samples} == {0, 1}


@pytest.mark.parametrize(
    ("task", "layers"), [("color", 2), ("move", 4), ("remove", 3), ("object_move", 2)]
)
def test_only_the_needed_layers_are_read(shards, monkeypatch, task, layers):
    dataset, reads = open_dataset(shards, select_task(task)), []
    read = Frame.read
    monkeypatch.setattr(Frame, "read", lambda frame, name: reads.append(name) or read(frame, name))
    dataset[0]
    assert Counter(name.split(".")[1] for name in reads) == {"exr": layers, "png": 1}


def test_smaller_sizes_average_the_linear_passes(shards):
    sample = open_dataset(shards, replace(select_task("color"), sizes=(16,)))[0]
    averaged = get_frames(shards, sample)[0].direct().reshape(16, 4, 16, 4, 3).mean((1, 3))
    np.testing.assert_allclose(to_array(sample.source.passes[1]), averaged, rtol=1e-5)


@pytest.mark.parametrize("chunk", [1 << 18, 1000])
def test_batch_relighting_equals_per_sample_relighting(shards, monkeypatch, chunk):
    dataset = open_dataset(shards, AUGMENTED_CONFIG, batch_size=24)
    samples = [dataset[number] for number in range(24)]
    individual = [relight_pairs([sample]) for sample in samples]
    monkeypatch.setattr(relighting, "CPU_CHUNK_SIZE", chunk)
    batch = relight_pairs(samples)
    torch.testing.assert_close(
        batch.references, torch.cat([pair.references for pair in individual])
    )
    torch.testing.assert_close(batch.targets, torch.cat([pair.targets for pair in individual]))
    torch.testing.assert_close(batch.cutouts, [pair.cutouts[0] for pair in individual])
    assert batch.targets.min() >= 0 and batch.targets.max() <= 1


def test_tasks_sizes_and_real_pairs_match_their_ratios(shards, tmp_path):
    photos = write_photo_pairs(tmp_path, size=(64, 48))
    dataset = open_dataset(
        [shards, photos], replace(AUGMENTED_CONFIG, augment=NO_AUGMENTATION, reuse=2)
    )
    samples = [dataset[number] for number in range(1500)]
    rendered = Counter(sample.task for sample in samples if not sample.real)
    weights = {"move": 6, "object_move": 3, "color": 3, "intensity": 3, "joint": 3, "remove": 1}
    fractions = {task: count / rendered.total() for task, count in rendered.items()}
    expected = {task: weight / 20 for task, weight in (weights | {"insert": 1}).items()}
    assert fractions == pytest.approx(expected, abs=0.035)
    assert 1 - rendered.total() / 1500 == pytest.approx(1 / 11, abs=0.02)
    assert {sample.task for sample in samples if sample.real} == {"move", "remove", "insert"}
    shapes = [dataset.get_shape(step) for step in range(1500)]
    assert np.mean([max(shape) == 32 for shape in shapes]) == pytest.approx(0.5, abs=0.06)
    assert {np.sign(height - width) for height, width in shapes} == {-1, 0, 1}
    assert dataset.warnings == []


def test_frames_are_reused_in_later_steps_but_not_within_a_batch(shards):
    dataset = open_dataset(shards, select_task("move", AUGMENTED_CONFIG), batch_size=3)

    def get_frame_keys(step):
        return [frozenset(dataset[3 * step + index].name.split(" > ")) for index in range(3)]

    assert get_frame_keys(1) == get_frame_keys(5) == get_frame_keys(29) != get_frame_keys(33)
    assert len(set(get_frame_keys(1))) == 3 and not are_samples_equal(dataset[3], dataset[15])


def test_sample_depends_only_on_seed_and_number(shards):
    used = open_dataset(shards, AUGMENTED_CONFIG, batch_size=4)
    samples = [used[number] for number in range(20)]
    copy = pickle.loads(pickle.dumps(used))
    uncached = open_dataset(shards, replace(AUGMENTED_CONFIG, cache_mb=0), batch_size=4)
    assert all(
        are_samples_equal(samples[n], copy[n]) and are_samples_equal(samples[n], uncached[n])
        for n in (17, 3, 9)
    )
    assert not are_samples_equal(
        samples[3], open_dataset(shards, AUGMENTED_CONFIG, batch_size=4, seed=1)[3]
    )


def test_remote_shards_give_the_same_samples(shards, tmp_path):
    url = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(f"{shards}/", url, recursive=True)
    local, remote = open_dataset(shards, AUGMENTED_CONFIG), open_dataset(url, AUGMENTED_CONFIG)
    assert all(are_samples_equal(local[number], remote[number]) for number in range(5))


def test_cache_respects_its_byte_limit():
    cache = Cache(250)
    for key in "abac":
        cache.get_or_load(key, lambda: np.zeros(100, np.uint8))
    assert cache.get_or_load("d", lambda: np.zeros(300, np.uint8)).size == 300
    assert set(cache) == {"a", "c"}
    assert not pickle.loads(pickle.dumps(cache))


def test_multiple_datasets_are_sampled_but_never_upscaled(shards, tmp_path):
    small = write_dataset(tmp_path, shots=9, cameras=1, resolution=32, seed=1)
    dataset = open_dataset([shards, small], replace(PLAIN_CONFIG, sizes=(32, 64, 128)))
    assert dataset.sizes == [32, 64] and any("128 px" in message for message in dataset.warnings)
    # A cutout keeps its dataset's resolution, and a disc is a quarter of the image wide.
    sampled = {(dataset.get_shape(n)[0], dataset[n].cutout_mask.shape[-1] > 11) for n in range(60)}
    assert sampled == {(32, False), (32, True), (64, True)}
    with pytest.raises(LumifarmError, match=r"32 px.*never upscaled"):
        open_dataset(small, PLAIN_CONFIG)


def test_tasks_without_data_and_missing_real_pairs_give_warnings(tmp_path):
    dataset = open_dataset(write_dataset(tmp_path, frames=1), AUGMENTED_CONFIG)
    assert dataset.tasks == ["color", "intensity", "remove"]
    text = "\n".join(dataset.warnings)
    assert all(f"task {task} has a weight" in text for task in ("move", "object_move", "insert"))
    assert "No real photo pairs" in text
    assert {dataset[number].task for number in range(40)} == set(dataset.tasks)


def test_task_without_data_is_dropped_without_reading_every_view(tmp_path, monkeypatch):
    write_dataset(tmp_path, shots=1, cameras=20, frames=1, resolution=16)
    read, view = [], Dataset.read_view
    monkeypatch.setattr(Dataset, "read_view", lambda self, key: read.append(key) or view(self, key))
    monkeypatch.setattr("trainer.data.rendered_pairs.MAX_PROBED_VIEWS", 5)
    monkeypatch.setattr("trainer.data.checked_dataset.PROBED_VIEW_COUNT", 1)
    assert "move" not in open_dataset(tmp_path, replace(AUGMENTED_CONFIG, sizes=(16,))).tasks
    assert len(read) == 5 + 1  # and one record for the denoising check


def test_pairs_respect_min_displacement_and_consecutive_mode(shards):
    def get_frame_gaps(**settings):
        dataset = open_dataset(shards, replace(select_task("move"), **settings))
        names = (dataset[number].name.split(" > ") for number in range(60))
        return {int(after[-3:]) - int(before[-3:]) for before, after in names}

    assert get_frame_gaps() == {-3, -2, -1, 1, 2, 3}
    assert get_frame_gaps(pairs="consecutive") == {-1, 1}
    assert not get_frame_gaps(min_displacement=0.3) & {-1, 1}
    with pytest.raises(LumifarmError, match="no finished train view with usable frames"):
        get_frame_gaps(min_area=0.5)


def test_photos_pass_through_unchanged(tmp_path):
    directory = write_photo_pairs(tmp_path, count=1, background=False)
    dataset = open_dataset(directory, replace(PLAIN_CONFIG, sizes=(40,)))
    assert dataset.tasks == ["move"]
    sample = dataset[0]
    left = 12 - round(sample.controls.source[0] * 40)
    photo = read_photo(directory / "lightmove_001" / "tar_input.jpg").pixels[:, left : left + 40]
    np.testing.assert_allclose(to_array(relight_pairs([sample]).targets[0]), photo, atol=1e-4)


def test_large_photos_are_downscaled_and_read_once(tmp_path):
    directory = write_photo_pairs(tmp_path, count=1, background=False)
    dataset = open_dataset(directory, replace(PLAIN_CONFIG, sizes=(20,)))
    sample = dataset[0]
    assert sample.cutout_mask.shape == (1, 6, 6) and sample.cutout.passes[0].min() > 0.8
    assert sample.controls.source[1::2] == pytest.approx((10 / 40, 22 / 40))
    shutil.rmtree(directory)
    assert are_samples_equal(dataset[0], sample)


def test_invalid_data_is_reported(shards, tmp_path):
    with pytest.raises(LumifarmError, match="holds neither"):
        open_dataset(tmp_path, PLAIN_CONFIG)
    with pytest.raises(LumifarmError, match="multiples of 32, not 48"):
        open_dataset(shards, AUGMENTED_CONFIG, multiple=32)
    photos = write_photo_pairs(tmp_path / "photos")
    (photos / "lightmove_002" / "tar_box_mask.png").unlink()
    with pytest.raises(LumifarmError, match="lightmove_002 has no tar_box_mask"):
        open_dataset(photos, PLAIN_CONFIG)
    damaged = shutil.copytree(shards, tmp_path / "damaged")
    for shard in (damaged / "shards").iterdir():
        shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(LumifarmError, match="is damaged"):
        open_dataset(damaged, PLAIN_CONFIG)[0]
