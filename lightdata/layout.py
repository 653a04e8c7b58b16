"""The file names and keys of a dataset. Keys contain no dots and no user-supplied text."""

import re
from typing import NamedTuple

from .errors import LumifarmError
from .records import Manifest

MANIFEST, MANIFEST_BACKUP = "manifest.json", "manifest.backup"
SHOTS, SHARDS, RECORDS, FAILED, DAMAGED = "shots", "shards", "records", "failed", "damaged"
STARTED = "started"

_FRAME_KEY = re.compile(r"s(\d+)_v(\d+)_(?:f(\d+)|plate)")


class ViewId(NamedTuple):
    shot: int
    view: int

    @property
    def key(self) -> str:
        return f"s{self.shot:06d}_v{self.view:02d}"

    def get_frame_key(self, frame: int | None) -> str:
        """Return the key of a frame, or of the plate if `frame` is None."""
        return f"{self.key}_plate" if frame is None else f"{self.key}_f{frame:03d}"

    @property
    def shard(self) -> str:
        return f"{SHARDS}/{self.key}.tar"

    @property
    def record(self) -> str:
        return f"{RECORDS}/{self.key}.json"

    @property
    def failure_log(self) -> str:
        return f"{FAILED}/{self.key}.log"

    @property
    def start_marker(self) -> str:
        return f"{STARTED}/{self.key}.txt"

    @property
    def damage_marker(self) -> str:
        return f"{DAMAGED}/{self.key}.txt"


def get_shot_path(shot: int) -> str:
    return f"{SHOTS}/s{shot:06d}.json"


def list_views(manifest: Manifest) -> list[ViewId]:
    shots = range(manifest.shots)
    return [ViewId(shot, view) for shot in shots for view in range(manifest.count_views(shot))]


def parse_frame_key(key: str) -> tuple[ViewId, int | None]:
    """Return the view and the frame index (None for the plate) of `key`."""
    match = _FRAME_KEY.fullmatch(key.strip().lower())
    if not match:
        raise LumifarmError(f"{key!r} is not a frame key such as {ViewId(0, 0).get_frame_key(0)}")
    shot, view, frame = match.groups()
    return ViewId(int(shot), int(view)), None if frame is None else int(frame)
