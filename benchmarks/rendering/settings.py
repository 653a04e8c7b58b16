"""The options that apply to every case of a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from blender_addon.core.recipe import Device, Quality

from .cases import OUTPUT_DIRECTORY

BaselineMode = Literal["measure", "cached", "skip"]

DEFAULT_RESOLUTION = 128
_BASELINE_SAMPLES = {"draft": 16, "standard": 64, "high": 256}


@dataclass(frozen=True)
class Settings:
    device: Device = "cpu"
    resolution: int = DEFAULT_RESOLUTION
    frame_count: int = 9
    quality: Quality = "standard"
    # Wall time at the best of these process counts; if empty, the CPU time of one process.
    worker_counts: tuple[int, ...] = ()
    baseline_mode: BaselineMode = "measure"
    cache_directory: Path = OUTPUT_DIRECTORY / "references"
    image_directory: Path | None = None
    deadline: float | None = None  # the `time.monotonic` value at which workers are killed

    @property
    def baseline_samples(self) -> int:
        return _BASELINE_SAMPLES[self.quality]
