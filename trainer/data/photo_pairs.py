"""Directories of photo pairs, in the layout of the LightMover benchmark. No torch is needed."""

from dataclasses import dataclass
from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.hashing import hash_bytes
from lightdata.lightmove import (
    BACKGROUND_IMAGE,
    ORIGIN_FILE,
    SOURCE_IMAGE,
    SOURCE_MASK,
    TARGET_IMAGE,
    TARGET_MASK,
    Origin,
)
from lightdata.schema import read_json
from trainer.imaging.io import open_image

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".avif")
REQUIRED_FILES = (SOURCE_IMAGE, TARGET_IMAGE, SOURCE_MASK, TARGET_MASK)
PHOTO_TASKS = ("move", "remove", "insert")


@dataclass(frozen=True)
class PhotoPair:
    """One subdirectory: a lamp at two positions, and optionally the room without it."""

    name: str
    files: dict[str, Path]

    def supports_task(self, task: str) -> bool:
        return task == "move" or BACKGROUND_IMAGE in self.files

    def read_shorter_side(self) -> int:
        with open_image(self.files[SOURCE_IMAGE]) as image:
            return min(image.size)

    def compute_fingerprints(self) -> list[str]:
        fingerprints = [
            hash_bytes(self.files[stem].read_bytes())[:16] for stem in (SOURCE_IMAGE, TARGET_IMAGE)
        ]
        if (origin_path := self.files[SOURCE_IMAGE].with_name(ORIGIN_FILE)).exists():
            fingerprints.append(read_json(Origin, origin_path).fingerprint)
        return fingerprints


def find_pairs(directory: Path) -> list[PhotoPair]:
    """Return the pairs in the subdirectories, sorted by name. An incomplete pair is an error."""
    pairs = []
    for child in sorted(path for path in directory.iterdir() if path.is_dir()):
        image_paths = (
            path for path in sorted(child.iterdir()) if path.suffix.lower() in IMAGE_SUFFIXES
        )
        files = {path.stem.strip().lower(): path for path in image_paths}
        missing = [stem for stem in REQUIRED_FILES if stem not in files]
        if 0 < len(missing) < len(REQUIRED_FILES):
            raise LumifarmError(f"{child} has no {missing[0]} image")
        if not missing:
            pairs.append(PhotoPair(child.name, files))
    return pairs
