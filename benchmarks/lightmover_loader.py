"""Relit 512 px pairs per CPU second, against a streaming webdataset and NumPy loader.

    python -m benchmarks.lightmover_loader [--data DIR]

The baseline decodes each frame once and makes as many pairs from a view as it has frames, so it
wastes nothing that it reads. Both loaders read copies of one view, which are many times larger
than the cache: the first view of --data, or else a synthetic one.
"""

import argparse
import io
import itertools
import json
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import webdataset
from PIL import Image

from lightdata.commit import commit_view
from lightdata.filesystem import temporary_directory
from lightdata.layout import MANIFEST, get_shot_path
from lightdata.photometry import exposure, relight, tone_map
from lightdata.reader import Dataset, decode_exr
from lightdata.schema import to_json
from lightdata.shards import pack_shard
from lightdata.storage.base import open_store
from tests.support.synthetic import write_dataset
from trainer.data.config import DataConfig, TaskWeights
from trainer.data.lighting import (
    create_lighting_pair,
    sample_color,
    sample_lighting,
    sample_tone_curve,
)
from trainer.data.pairs import REUSE_STRIDE, PairDataset
from trainer.data.relighting import relight_pairs
from trainer.imaging.boxes import get_bounding_box

SIZE = 512
BATCH_SIZE = 2  # the batch size per GPU in the paper
CONFIG = DataConfig(sizes=(SIZE,), aspects=(1.0,), tasks=TaskWeights(object_move=0))
PAIR_COUNT = 2 * BATCH_SIZE * CONFIG.reuse * REUSE_STRIDE


def iter_baseline_pairs(directory: Path) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield pairs with the same tasks, lights, tone curves and mirroring, one at a time."""
    rng = np.random.default_rng(0)
    weights = asdict(CONFIG.tasks)
    shards = sorted(str(path) for path in (directory / "shards").glob("*.tar"))
    stream = webdataset.WebDataset(shards, shardshuffle=False).map(_decode_item).repeat()
    for _, group in itertools.groupby(stream, lambda item: item["__url__"]):
        items = list(group)
        plate = next(item for item in items if item["__key__"].endswith("plate"))
        frames = [item for item in items if item is not plate and item["mask.png"].any()]
        for _ in frames if len(frames) > 1 else ():
            task = rng.choice(
                list(weights), p=np.divide(list(weights.values()), sum(weights.values()))
            )
            first, second = (frames[i] for i in rng.choice(len(frames), 2, replace=False))
            source = plate if task == "insert" else first
            target = {"color": first, "intensity": first, "remove": plate}.get(task, second)
            yield _relight_with_numpy(rng, task, source, target, first)


def _decode_item(item: dict[str, Any]) -> dict[str, Any]:
    for name, data in item.items():
        if name.endswith(".exr"):
            item[name] = decode_exr(data).astype(np.float32)
        elif name == "mask.png":
            item[name] = np.asarray(Image.open(io.BytesIO(data))) > 127
        elif name == "json":
            item[name] = json.loads(data)
    return item


def _relight_with_numpy(
    rng: np.random.Generator, task: str, *frames: Any
) -> tuple[np.ndarray, ...]:
    color = sample_color(rng) if task in ("color", "joint") else None
    stops = rng.uniform(-3, 3) if task == "intensity" else None
    lights = create_lighting_pair(sample_lighting(rng), color, stops)
    linear = [
        relight(
            frame["ambient.exr"],
            frame["direct.exr"] if "direct.exr" in frame else np.zeros_like(frame["ambient.exr"]),
            *(np.array(light.alpha, np.float32), light.gain, light.tint),
        )
        for frame, light in zip(frames, lights, strict=False)
    ]
    white = exposure(linear[task == "insert"])
    pair = [tone_map(image, white) for image in linear]
    if rng.random() < CONFIG.augment.tone_curves:
        tone = sample_tone_curve(rng, 0)
        pair = [d + d * (1 - d) * (tone.lift + tone.contrast * (2 * d - 1)) for d in pair]
    mask = frames[2]["mask.png"]
    x0, y0, x1, y1 = get_bounding_box(mask)
    box = np.s_[y0:y1, x0:x1]
    pair.append(pair[0][box] * mask[box][..., None])
    step = rng.choice([1, -1])
    return tuple(np.ascontiguousarray(image[:, ::step].transpose(2, 0, 1)) for image in pair)


def time_baseline(directory: Path) -> float:
    pairs = iter_baseline_pairs(directory)
    start = time.process_time()
    for _ in range(PAIR_COUNT // BATCH_SIZE):
        references, targets, _ = zip(*itertools.islice(pairs, BATCH_SIZE), strict=True)
        np.stack(references), np.stack(targets)
    return time.process_time() - start


def time_pair_dataset(directory: Path, config: DataConfig) -> tuple[float, float]:
    """Return the total CPU seconds, and those of the part that stays on the CPU with a GPU."""
    dataset = PairDataset([directory], config, batch_size=BATCH_SIZE)
    start, read_seconds = time.process_time(), 0.0
    for first in range(0, PAIR_COUNT, BATCH_SIZE):
        read_seconds -= time.process_time()
        samples = [dataset[number] for number in range(first, first + BATCH_SIZE)]
        read_seconds += time.process_time()
        relight_pairs(samples)
    return time.process_time() - start, read_seconds


def measure_peak_megabytes(directory: Path) -> float:
    """Return the loader's peak memory while it opens a dataset and fills a 1 MB cache."""
    tracemalloc.start()
    dataset = PairDataset([directory], replace(CONFIG, sizes=(32,), cache_mb=1, reuse=1))
    for number in range(100):
        dataset[number]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def write_view_copies(original: Path, directory: Path, view_count: int) -> Path:
    """Write a dataset of one shot whose views are all copies of the original's first view."""
    dataset, store = Dataset(original, "train"), open_store(directory)
    view = dataset[0]
    suffixes = ("ambient.exr", "direct.exr", "mask.png")
    images = {
        frame.number: {
            suffix: frame.read(suffix) for suffix in suffixes if frame.has_member(suffix)
        }
        for frame in (view.plate, *view.frames)
    }
    recipe = dataset.manifest.recipe | {"shots": 1, "cameras": view_count}
    store.write(MANIFEST, to_json(replace(dataset.manifest, recipe=recipe)))
    store.write(get_shot_path(0), dataset.store.read(get_shot_path(view.id.shot)))
    for number in range(view_count):
        record = replace(view.record, shot=0, view=number)
        commit_view(store, record, pack_shard(record, images, dataset.manifest.resolution))
    return directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help=f"a {SIZE} px dataset of fixture shots")
    data = parser.parse_args().data
    torch.set_num_threads(1)
    with temporary_directory() as root:
        original = data or write_dataset(root / "synthetic", 1, 1, 8, SIZE)
        directory = write_view_copies(original, root / "timed", 64)
        config = replace(CONFIG, cache_mb=64)  # enough for exactly one reuse cycle
        no_reuse_config = replace(config, reuse=1, cache_mb=0)
        rounds = [
            (
                time_baseline(directory),
                *time_pair_dataset(directory, config),
                time_pair_dataset(directory, no_reuse_config)[0],
            )
            for _ in range(2)
        ]
        baseline, total, read_seconds, no_reuse = np.min(rounds, axis=0)
        for label, seconds in [
            ("webdataset + NumPy", baseline),
            ("PairDataset + relight_pairs", total),
            ("  with data.reuse = 1", no_reuse),
            ("  without relighting, as on a GPU", read_seconds),
        ]:
            rate, ratio = PAIR_COUNT / seconds, baseline / seconds
            print(f"{label:34} {rate:6.1f} pairs per CPU second {ratio:6.2f}x")

        small = write_dataset(root / "small", 1, 1, 8, 32)
        for view_count in (20, 2000):
            megabytes = measure_peak_megabytes(
                write_view_copies(small, root / str(view_count), view_count)
            )
            print(f"{view_count:5} views: {megabytes:.1f} MB at most")


if __name__ == "__main__":
    main()
