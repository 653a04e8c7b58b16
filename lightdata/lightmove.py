"""The directory layout of the LightMover benchmark: one subdirectory for each pair of images."""

from dataclasses import dataclass

EXPORT_FORMAT = 1

# File names without a suffix, since photographed pairs come in any image format.
SOURCE_IMAGE = "src_input"
TARGET_IMAGE = "tar_input"
BACKGROUND_IMAGE = "background"
OBJECT_IMAGE = "object"
SOURCE_MASK = "src_mask_hr"
TARGET_MASK = "tar_box_mask"

ORIGIN_FILE = "origin.json"  # in the subdirectory of each exported pair
INDEX_FILE = "pairs.json"  # beside the subdirectories


@dataclass(frozen=True)
class Origin:
    """The shot that an exported pair was rendered in, as stored in `ORIGIN_FILE`."""

    dataset: str  # the dataset's identity
    shot: int
    format: int = EXPORT_FORMAT

    @property
    def fingerprint(self) -> str:
        return f"{self.dataset[:16]}/{self.shot}"
