"""Frame sets from a rendered dataset. Only the layers that a sample uses are read."""

import itertools
import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from lightdata.hashing import hash_bytes
from lightdata.layout import ViewId, get_shot_path
from lightdata.lightmove import Origin
from lightdata.reader import Frame, View, decode_exr
from lightdata.records import Asset, Box, MoverKind, Shot
from lightdata.schema import from_json, to_json
from trainer.data.cache import Cache
from trainer.data.checked_dataset import CheckedDataset
from trainer.data.config import DataConfig
from trainer.data.frame_sets import FrameSet, get_action, is_object_task, select_frames
from trainer.data.held_out import get_shot_assets
from trainer.imaging.tensors import to_tensor

SHOTS_PER_READ = 256
# a task that none of this many views supports is dropped, without reading every record
MAX_PROBED_VIEWS = 256


@dataclass(frozen=True)
class RenderedFrame:
    frame: Frame
    cache: Cache

    @property
    def name(self) -> str:
        return self.frame.key

    @property
    def box(self) -> Box | None:
        return None if self.frame.number is None else self.frame.record.box

    def read_passes(self) -> list[Tensor]:
        suffixes = (
            ["ambient.exr", "direct.exr"]
            if self.frame.has_member("direct.exr")
            else ["ambient.exr"]
        )
        return [self._read_layer(suffix) for suffix in suffixes]

    def read_mask(self) -> np.ndarray:
        return self.cache.get_or_load(self._get_cache_key("mask.png"), self.frame.mask)

    def _read_layer(self, suffix: str) -> Tensor:
        return self.cache.get_or_load(
            self._get_cache_key(suffix), lambda: to_tensor(decode_exr(self.frame.read(suffix)))
        )

    def _get_cache_key(self, suffix: str) -> Hashable:
        return self.frame.view.store.url, self.frame.key, suffix


class RenderedPairs:
    """One split of one dataset. Only its view ids are kept in memory."""

    def __init__(self, dataset: CheckedDataset, config: DataConfig, cache: Cache) -> None:
        self.dataset, self.config, self.cache = dataset, config, cache
        self.location = self.dataset.store.location
        self.resolution = self.dataset.manifest.resolution
        self.fingerprints: list[str] = []
        self.assets: dict[Asset, None] = {}  # the rooms and movers, as an ordered set
        kinds = self._read_shots()
        self.views: dict[MoverKind, list[ViewId]] = {"fixture": [], "prop": []}
        for view in self.dataset.view_ids:
            self.views[kinds[view.shot]].append(view)

    def get_views(self, task: str) -> list[ViewId]:
        return self.views["prop" if is_object_task(task) else "fixture"]

    def supports_task(self, task: str) -> bool:
        views = self.get_views(task)
        indices = np.random.default_rng(0).permutation(len(views))[:MAX_PROBED_VIEWS]
        return self.find_frame_set([views[i] for i in indices], get_action(task)) is not None

    def find_frame_set(self, views: list[ViewId], action: str) -> FrameSet | None:
        rng = np.random.default_rng(0)
        return next(
            filter(None, (self.sample_frame_set(view, action, rng) for view in views)), None
        )

    def sample_frame_set(
        self, view_id: ViewId, action: str, rng: np.random.Generator, reverse: bool = False
    ) -> FrameSet | None:
        """Sample a frame set for `action` from a view. Return None if no frames are suitable.

        The same generator state selects the same two frames for every action.
        """
        view, frame_pairs = self.cache.get_or_load(
            (self.dataset.store.url, view_id), lambda: self._find_frame_pairs(view_id)
        )
        if not frame_pairs:
            return None
        first, second = frame_pairs[rng.integers(len(frame_pairs))][:: -1 if reverse else 1]
        if action in ("move", "insert") and first == second:
            return None
        numbers = (first, first if action == "stay" else second, None)
        return FrameSet(
            *select_frames(action, *(RenderedFrame(Frame(view, n), self.cache) for n in numbers))
        )

    def _find_frame_pairs(self, view_id: ViewId) -> tuple[View, list[tuple[int, int]]]:
        """Return the view and its frame pairs that satisfy `min_displacement`.

        If there are none, each usable frame is paired with itself.
        """
        view, config = self.dataset.read_view(view_id), self.config
        centers = {
            number: ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
            for number, frame in enumerate(view.record.frames)
            if (box := frame.box)
            and not frame.problem
            and frame.mask_area >= config.min_area
            and frame.visible >= config.min_visible
        }
        pairs = [
            (i, j)
            for i, j in itertools.permutations(centers, 2)
            if (config.pairs == "any" or abs(i - j) == 1)
            and math.dist(centers[i], centers[j]) >= config.min_displacement * self.resolution
        ]
        return view, pairs or [(number, number) for number in centers]

    def _read_shots(self) -> dict[int, MoverKind]:
        numbers = sorted({view.shot for view in self.dataset.view_ids})
        seed = self.dataset.manifest.recipe.get("seed")
        kinds = {}
        for start in range(0, len(numbers), SHOTS_PER_READ):
            batch = numbers[start : start + SHOTS_PER_READ]
            records = self.dataset.store.read_many([get_shot_path(number) for number in batch])
            shots = []
            for number, record in zip(batch, records, strict=True):
                shot = from_json(Shot, record, f"{self.location}/{get_shot_path(number)}")
                shots.append(shot)
                kinds[number] = shot.kind
                identity = to_json([seed, number, shot.room, shot.mover, shot.poses[0]])
                origin = Origin(self.dataset.manifest.identity, number)
                # The first is invariant to resolution and quality; the second survives an export.
                self.fingerprints += [hash_bytes(identity)[:16], origin.fingerprint]
            self.assets |= dict.fromkeys(get_shot_assets(self.dataset.manifest, shots))
        return kinds
