"""The training set: an infinite sequence of samples, each determined by the seed and its number."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from torch.utils.data import Dataset

from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from lightdata.records import Split
from lightdata.redaction import describe_location
from trainer.data.config import DataConfig, validate_sizes
from trainer.data.frame_sets import FrameSet, get_action, is_object_task
from trainer.data.lighting import sample_color
from trainer.data.locations import Location
from trainer.data.photo_frames import read_photo_frames
from trainer.data.photo_pairs import PHOTO_TASKS, PhotoPair
from trainer.data.rendered_pairs import RenderedPairs
from trainer.data.sample import Sample, SampleSpec, create_sample
from trainer.data.sources import open_sources
from trainer.imaging.boxes import Shape
from trainer.imaging.resizing import fit_shape
from trainer.loop.seeds import sample_rng

MAX_SAMPLING_ATTEMPTS = 64
# Frames are reused this many steps later. With 1, 2 or 4 workers, that step goes to the same
# worker, which still has them cached.
REUSE_STRIDE = 4
# The probability of each joint edit, keyed by whether it changes (position, color, intensity).
JOINT_EDITS = {
    (True, True, False): 0.4,
    (True, False, True): 0.4,
    (True, True, True): 0.1,
    (False, True, True): 0.1,
}


@dataclass(frozen=True)
class SamplePool:
    """The data that is large enough for one size, by task."""

    views: dict[str, list[tuple[RenderedPairs, list[ViewId]]]]
    photos: dict[str, list[PhotoPair]]


class PairDataset(Dataset[Sample]):
    """Samples for `relight_pairs`. The `batch_size` samples of each step have the same shape.

    `multiple` is the side of a token in pixels. `warnings` lists the tasks, sizes and datasets that
    cannot be used.
    """

    def __init__(
        self,
        locations: Sequence[Location],
        config: DataConfig = DataConfig(),  # noqa: B008 (frozen)
        *,
        batch_size: int = 1,
        seed: int = 0,
        multiple: int = 32,
        split: Split = "train",
        pinned_views: Sequence[str] = (),
    ) -> None:
        validate_sizes("data.sizes", config.sizes, multiple)
        self.config, self.batch_size, self.seed, self.multiple = config, batch_size, seed, multiple
        self.weights = {task: weight for task, weight in asdict(config.tasks).items() if weight}
        self.sources = open_sources(locations, split, config, pinned_views)
        self.pools = self._build_pools()
        self.sizes = [size for size in config.sizes if size in self.pools]
        if not self.sizes:
            raise LumifarmError(self._describe_missing_data(split))
        self.tasks = [
            task
            for task in self.weights
            if any(task in pool.views or task in pool.photos for pool in self.pools.values())
        ]
        self.warnings = list(self._iter_warnings())

    def __getitem__(self, number: int) -> Sample:
        step, batch_index = divmod(number, self.batch_size)
        shape = self.get_shape(step)
        pool = self.pools[max(shape)]
        rng = sample_rng(self.seed, number, "pair")
        real_probability = self.config.real_ratio / (1 + self.config.real_ratio)
        if pool.photos and (not pool.views or rng.random() < real_probability):
            task = self._sample_task(rng, pool.photos)
            pair = pool.photos[task][rng.integers(len(pool.photos[task]))]
            min_side = math.ceil(max(self.sizes) / self.config.augment.smallest_crop)
            frame_set = FrameSet(*read_photo_frames(pair, task, self.sources.cache, min_side))
            spec = SampleSpec(task, shape, real=True)
        else:
            frames_number = self._get_reuse_key(step) * self.batch_size + batch_index
            frame_rng = sample_rng(self.seed, frames_number, "frames")
            uses_props = is_object_task(self._sample_task(frame_rng, pool.views))
            candidates = (task for task in pool.views if is_object_task(task) == uses_props)
            task = self._sample_task(rng, candidates)
            action, spec = self._sample_spec(rng, task, shape)
            frame_set = _sample_frame_set(
                frame_rng, pool.views[task], action, reverse=rng.random() < 0.5
            )
        return create_sample(frame_set, spec, self.config.augment, self.config.white, rng)

    def get_shape(self, step: int) -> Shape:
        size = sample_rng(self.seed, self._get_reuse_key(step), "size").choice(self.sizes)
        aspect = sample_rng(self.seed, step, "aspect").choice(self.config.aspects)
        return fit_shape(int(size), float(aspect), self.multiple)

    def _get_reuse_key(self, step: int) -> int:
        """Steps with the same key sample the same frames, with other tasks, crops and lighting."""
        return step // (self.config.reuse * REUSE_STRIDE) * REUSE_STRIDE + step % REUSE_STRIDE

    def _sample_task(self, rng: np.random.Generator, available: Iterable[str]) -> str:
        tasks = list(available)
        weights = np.array([self.weights[task] for task in tasks])
        return tasks[rng.choice(len(tasks), p=weights / weights.sum())]

    def _sample_spec(
        self, rng: np.random.Generator, task: str, shape: Shape
    ) -> tuple[str, SampleSpec]:
        action = get_action(task)
        changes_color, changes_intensity = task == "color", task == "intensity"
        if task == "joint":
            edit = rng.choice(len(JOINT_EDITS), p=list(JOINT_EDITS.values()))
            changes_position, changes_color, changes_intensity = list(JOINT_EDITS)[edit]
            action = "move" if changes_position else "stay"
        elif task == "insert" and "color" in self.weights:
            changes_color = rng.random() < 0.5
        color = sample_color(rng) if changes_color else None
        stops = rng.uniform(-1, 1) * self.config.max_stops if changes_intensity else None
        return action, SampleSpec(task, shape, color, stops)

    def _build_pools(self) -> dict[int, SamplePool]:
        supported = [
            (task, rendered)
            for task in self.weights
            for rendered in self.sources.rendered
            if rendered.supports_task(task)
        ]
        pairs = self.sources.photo_pairs if self.config.real_ratio else []
        sides = [pair.read_shorter_side() for pair in pairs]
        pools = {}
        for size in self.config.sizes:  # images are never upscaled
            pool = SamplePool({}, {})
            for task, rendered in supported:
                if rendered.resolution >= size:
                    pool.views.setdefault(task, []).append((rendered, rendered.get_views(task)))
            for task, (pair, side) in itertools.product(
                PHOTO_TASKS, zip(pairs, sides, strict=True)
            ):
                if task in self.weights and side >= size and pair.supports_task(task):
                    pool.photos.setdefault(task, []).append(pair)
            if pool.views or pool.photos:
                pools[size] = pool
        return pools

    def _describe_missing_data(self, split: Split) -> str:
        sides = [rendered.resolution for rendered in self.sources.rendered]
        sides += [pair.read_shorter_side() for pair in self.sources.photo_pairs]
        if sides and max(sides) < min(self.config.sizes):
            return (
                f"the data is {max(sides)} px, data.sizes starts at {min(self.config.sizes)}, and "
                "images are never upscaled; render larger or set data.sizes"
            )
        return f"the data has no finished {split} view with usable frames for any task"

    def _iter_warnings(self) -> Iterator[str]:
        for task in self.weights:
            if task not in self.tasks:
                requirement = "prop shots" if is_object_task(task) else "frames that support it"
                yield (
                    f"The task {task} has a weight but no data, and is skipped: "
                    f"it needs {requirement}"
                )
        for size in self.config.sizes:
            if size not in self.pools:
                yield f"No data is as large as {size} px, so that size is skipped"
            elif self.sources.photo_pairs and not self.pools[size].photos:
                yield f"No real pairs are sampled at {size} px"
        for rendered in self.sources.rendered:
            if rendered.resolution < min(self.sizes) or not rendered.dataset.view_ids:
                name = describe_location(rendered.location)
                yield f"{name} has no views of {min(self.sizes)} px or more"
        if self.config.real_ratio and not self.sources.photo_pairs:
            yield "No real photo pairs were given, so every sample is rendered"


def _sample_frame_set(
    rng: np.random.Generator,
    pool: list[tuple[RenderedPairs, list[ViewId]]],
    action: str,
    reverse: bool,
) -> FrameSet:
    """Sample a frame set, uniformly over the views of all datasets that support `action`."""
    counts = np.array([len(views) for _, views in pool])
    for _ in range(MAX_SAMPLING_ATTEMPTS):
        rendered, views = pool[rng.choice(len(pool), p=counts / counts.sum())]
        view = views[rng.integers(len(views))]
        if frame_set := rendered.sample_frame_set(view, action, rng, reverse):
            return frame_set
    start = rng.integers(len(views))
    frame_set = rendered.find_frame_set(views[start:] + views[:start], action)
    assert frame_set, "a pool holds only datasets that support its task"
    return frame_set
