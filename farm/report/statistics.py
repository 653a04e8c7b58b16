"""Statistics over all views of a dataset, computed from records without decoding any image."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from lightdata.layout import ViewId, get_shot_path
from lightdata.records import Box, Shot, ViewRecord
from lightdata.schema import from_plain, parse_intact_json
from lightdata.status import DatasetStatus, read_files
from lightdata.storage.base import Store

ROOM_WORLD_LABEL = "the room's own"  # the world of a view that has no HDRI


@dataclass(frozen=True)
class RenderTiming:
    device: str
    frame_count: int
    seconds: float
    end_time: float


@dataclass
class DatasetStatistics:
    frame_count: int = 0
    pair_count: int = 0
    shard_bytes: int = 0
    frame_counts: dict[ViewId, int] = field(default_factory=dict)
    # By category, such as "room", and then by the view's value in that category.
    view_counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    displacements: list[float] = field(default_factory=list)  # meters, per pair
    screen_displacements: list[float] = field(default_factory=list)  # percent of width, per pair
    mask_areas: list[float] = field(default_factory=list)  # percent of the image, per usable frame
    light_ratios: list[float] = field(default_factory=list)  # per view of a fixture
    # Frame keys, by the problem that makes the frame unusable.
    unusable_frames: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    discarded_counts: Counter[str] = field(default_factory=Counter)  # sampler attempts, by reason
    timings: list[RenderTiming] = field(default_factory=list)

    def add_view(self, record: ViewRecord, resolution: int) -> None:
        view = ViewId(record.shot, record.view)
        self.frame_counts[view] = len(record.frames)
        self.frame_count += len(record.frames)
        self.shard_bytes += record.size
        for category in ("room", "mover", "mount", "split"):
            self.view_counts[category][getattr(record, category)] += 1
        if record.ambient:
            self.view_counts["world"][record.ambient.hdri or ROOM_WORLD_LABEL] += 1
            if record.kind == "fixture":
                self.light_ratios.append(record.ambient.ratio)
        for index, frame in enumerate(record.frames):
            if frame.problem:
                self.unusable_frames[frame.problem].append(view.get_frame_key(index))
            else:
                self.mask_areas.append(100 * frame.mask_area)
        for source, target in pairwise(record.frames):
            if source.box and target.box and not (source.problem or target.problem):
                self.pair_count += 1
                self.displacements.append(math.dist(source.pose.location, target.pose.location))
                pixel_distance = math.dist(_compute_center(source.box), _compute_center(target.box))
                self.screen_displacements.append(100 * pixel_distance / resolution)
        if record.seconds > 0:
            self.timings.append(
                RenderTiming(record.device, len(record.frames), record.seconds, record.finished)
            )

    def compute_busy_seconds(self) -> float:
        """Return the time in which at least one view was rendering, so without pauses."""
        intervals = [(timing.end_time - timing.seconds, timing.end_time) for timing in self.timings]
        busy_seconds, latest_end = 0.0, -math.inf
        for start, end in sorted(intervals):
            busy_seconds += max(end - max(start, latest_end), 0)
            latest_end = max(latest_end, end)
        return busy_seconds


def compute_statistics(store: Store, status: DatasetStatus, resolution: int) -> DatasetStatistics:
    statistics = DatasetStatistics()
    record_paths = [view.record for view in status.done]
    for path, data in zip(record_paths, read_files(store, record_paths), strict=True):
        if data:
            # `read_status` has verified the checksum. `members` is the largest field, and unused.
            record = from_plain(ViewRecord, json.loads(data) | {"members": {}}, path)
            statistics.add_view(record, resolution)
    shot_indices = sorted({view.shot for view in (*status.done, *status.rejected)})
    shot_paths = [get_shot_path(index) for index in shot_indices]
    for path, data in zip(shot_paths, read_files(store, shot_paths), strict=True):
        if shot := parse_intact_json(data or b""):
            statistics.discarded_counts.update(from_plain(Shot, shot, path).discarded)
    return statistics


def _compute_center(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
