"""Reading a dataset. Each layer is read by offset, on demand."""

import io
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import OpenEXR
from PIL import Image

from .commit import read_intact, read_manifest, read_shot
from .errors import LumifarmError
from .hashing import hash_bytes
from .layout import ViewId, list_views, parse_frame_key
from .photometry import relight
from .records import FrameRecord, Shot, Split, ViewRecord
from .status import IncompleteDatasetError, find_marked_damage, scan_views
from .storage.base import Store, open_store


def decode_exr(data: bytes) -> np.ndarray:
    """Decode an RGB EXR to (height, width, 3), in its stored data type."""
    with OpenEXR.File(io.BytesIO(data)) as file:
        return file.channels()["RGB"].pixels


class Dataset(Sequence["View"]):
    """The finished views of a dataset in a directory or at an fsspec URL, in order."""

    def __init__(
        self,
        location: str | os.PathLike[str],
        split: Split | None = None,
        *,
        allow_incomplete: bool = False,
        timeout: float | None = None,
    ) -> None:
        """A view with a missing file or marked damage is an error, unless `allow_incomplete`.

        `timeout` is the number of seconds that each store call may wait for a response.
        """
        if split not in (None, "train", "test"):
            raise LumifarmError(f"split must be 'train' or 'test', not {split!r}")
        self.store = open_store(location, timeout)
        self.manifest = read_manifest(self.store)
        views = [
            view
            for view in list_views(self.manifest)
            if split in (None, self.manifest.get_split(view.shot))
        ]
        complete_views, self.incomplete_views = scan_views(self.store, views)
        damaged_views = find_marked_damage(self.store, complete_views)
        self.incomplete_views |= damaged_views
        if self.incomplete_views and not allow_incomplete:
            raise IncompleteDatasetError.from_views(self.store, self.incomplete_views)
        self.view_ids = [view for view in complete_views if view not in damaged_views]

    def __len__(self) -> int:
        return len(self.view_ids)

    @overload
    def __getitem__(self, index: int) -> "View": ...

    @overload
    def __getitem__(self, index: slice) -> list["View"]: ...

    def __getitem__(self, index: int | slice) -> "View | list[View]":
        if isinstance(index, slice):
            return [self.read_view(view) for view in self.view_ids[index]]
        return self.read_view(self.view_ids[index])

    def read_view(self, view: ViewId) -> "View":
        record = read_intact(self.store, view.record, ViewRecord)
        if record is None:
            location = self.store.location
            raise LumifarmError(f"view {view.key} is unfinished or damaged; verify {location}")
        return View(self.store, record)

    def frame(self, key: str) -> "Frame":
        """The frame or plate with this key."""
        view_id, number = parse_frame_key(key)
        view = self.read_view(view_id)
        if f"{view_id.get_frame_key(number)}.json" not in view.record.members:
            raise LumifarmError(f"{self.store.location} has no frame {key}")
        return Frame(view, number)

    def shot(self, index: int) -> Shot | None:
        return read_shot(self.store, index)

    def pairs(self) -> Iterator[tuple["Frame", "Frame"]]:
        """Iterate over the pairs of consecutive usable frames of every view."""
        return itertools.chain.from_iterable(view.pairs() for view in self)


@dataclass(frozen=True)
class View:
    store: Store
    record: ViewRecord

    @property
    def id(self) -> ViewId:
        return ViewId(self.record.shot, self.record.view)

    @property
    def plate(self) -> "Frame":
        return Frame(self, None)

    @property
    def frames(self) -> list["Frame"]:
        return [Frame(self, number) for number in range(len(self.record.frames))]

    @property
    def usable_frames(self) -> list["Frame"]:
        return [frame for frame in self.frames if not frame.record.problem]

    def pairs(self) -> list[tuple["Frame", "Frame"]]:
        neighbors = itertools.pairwise(self.frames)
        return [(a, b) for a, b in neighbors if not (a.record.problem or b.record.problem)]


@dataclass(frozen=True, repr=False)
class Frame:
    """A trajectory position seen from a view, or the view's plate. Images are float32."""

    view: View
    number: int | None

    def __repr__(self) -> str:
        return f"Frame({self.key})"

    @property
    def key(self) -> str:
        return self.view.id.get_frame_key(self.number)

    @property
    def record(self) -> FrameRecord:
        if self.number is None:
            raise LumifarmError(f"{self.key} is a plate, so it has no frame record")
        return self.view.record.frames[self.number]

    def has_member(self, suffix: str) -> bool:
        return f"{self.key}.{suffix}" in self.view.record.members

    def read(self, suffix: str) -> bytes:
        """Return the bytes of one member, such as "direct.exr", after verifying its checksum."""
        if not self.has_member(suffix):
            raise LumifarmError(f"{self.key} has no {suffix}")
        member = self.view.record.members[f"{self.key}.{suffix}"]
        shard, location = self.view.id.shard, self.view.store.location
        try:
            data = self.view.store.read(shard, member.offset, member.size)
        except FileNotFoundError:
            raise LumifarmError(f"{shard} is missing; run `lumifarm verify {location}`") from None
        if hash_bytes(data) != member.sha256:
            raise LumifarmError(f"{self.key}.{suffix} is damaged; run `lumifarm verify {location}`")
        return data

    def layer(self, name: str) -> np.ndarray:
        """The pass "ambient", "direct", "normal", "albedo" or "depth", as (height, width, 3)."""
        return decode_exr(self.read(f"{name}.exr")).astype(np.float32)

    def ambient(self) -> np.ndarray:
        return self.layer("ambient")

    def direct(self) -> np.ndarray:
        """The fixture's light; black for plates and props, which store none."""
        return (
            self.layer("direct") if self.has_member("direct.exr") else np.zeros_like(self.ambient())
        )

    def mask(self) -> np.ndarray:
        """The pixels where the mover is visible, as (height, width) booleans."""
        if self.number is None:
            return np.zeros(self.ambient().shape[:2], bool)
        return np.asarray(Image.open(io.BytesIO(self.read("mask.png")), formats=["PNG"])) > 127

    def relit(self, alpha: float = 1.0, gain: float = 1.0, tint: Any = (1, 1, 1)) -> np.ndarray:
        """The scene-linear image `alpha * ambient + gain * direct * tint`."""
        ambient = self.ambient()
        direct = self.layer("direct") if self.has_member("direct.exr") else np.zeros_like(ambient)
        return relight(ambient, direct, alpha, gain, tint)
