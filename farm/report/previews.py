"""The files that the page loads for one view, cached in a content-addressed directory."""

import io
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from lightdata.hashing import hash_bytes
from lightdata.photometry import exposure, to_bytes, tone_map
from lightdata.reader import View
from lightdata.records import ViewRecord
from lightdata.schema import to_plain
from lightdata.storage.local import LocalStore

from .passes import encode_jsonp, read_passes
from .statistics import ROOM_WORLD_LABEL

PREVIEWS_DIRECTORY = "previews"
PREVIEW_FORMAT = 1  # covers the encoding of passes, the JSONP callback and the keys of view.js

_DIRECTORY_PATTERN = re.compile(r"s\d+_v\d+-[0-9a-f]{12}")
_MAX_STRIP_FRAMES, _MAX_THUMBNAIL_SIZE = 8, 224


@dataclass(frozen=True)
class Preview:
    key: str
    directory: str  # relative to the page
    record: ViewRecord

    @property
    def strip_frames(self) -> list[int]:
        """The indices of the frames in the gallery's thumbnail strip."""
        count = len(self.record.frames)
        return np.linspace(0, count - 1, min(count, _MAX_STRIP_FRAMES)).round().astype(int).tolist()


def write_preview(view: View, output_directory: Path, size: int) -> Preview:
    digest = hash_bytes(f"{PREVIEW_FORMAT} {size} {view.record.sha256}".encode())[:12]
    preview = Preview(view.id.key, f"{PREVIEWS_DIRECTORY}/{view.id.key}-{digest}", view.record)
    store = LocalStore(output_directory / preview.directory)
    frames_by_file = {f"{frame.key}.js": frame for frame in (*view.frames, view.plate)}
    if store.list_sizes("").keys() >= {*frames_by_file, "strip.jpg", "view.js"}:
        return preview

    reference_frame = (view.usable_frames or view.frames)[0]
    thumbnails = []
    for file_name, frame in frames_by_file.items():
        passes = read_passes(frame)
        if frame.number == reference_frame.number:
            white = exposure(passes.sum_lighting()).item()
        passes = passes.downsample_to(size)
        store.write(file_name, passes.to_jsonp())
        if frame.number in preview.strip_frames:
            thumbnails.append(passes.downsample_to(min(size, _MAX_THUMBNAIL_SIZE)).sum_lighting())
    strip = Image.fromarray(to_bytes(tone_map(np.hstack(thumbnails), white)))
    strip.save(buffer := io.BytesIO(), "JPEG", quality=85)
    store.write("strip.jpg", buffer.getvalue())
    store.write("view.js", encode_jsonp(_build_metadata(view, white, reference_frame.number)))
    return preview


def remove_unused_previews(output_directory: Path, used_previews: list[Preview]) -> None:
    used_directories = {output_directory / preview.directory for preview in used_previews}
    for directory in list((output_directory / PREVIEWS_DIRECTORY).glob("*/")):
        if _DIRECTORY_PATTERN.fullmatch(directory.name) and directory not in used_directories:
            shutil.rmtree(directory)


def _build_metadata(view: View, white: float, initial_frame: int | None) -> dict[str, object]:
    record = view.record
    details = {"room": record.room, record.kind: record.mover, "mount": record.mount}
    if record.camera and record.ambient:
        details["world"] = record.ambient.hdri or ROOM_WORLD_LABEL
        details["field of view"] = f"{record.camera.fov:.0f}°"
        if record.kind == "fixture":
            details["ambient / direct"] = f"{record.ambient.ratio:.2f}"
    return {
        "white": white,
        "start": initial_frame,
        "lit": record.kind == "fixture",
        "facts": details | {"split": record.split},
        "plate": view.plate.key,
        "frames": [{"key": frame.key, **to_plain(frame.record)} for frame in view.frames],
    }
