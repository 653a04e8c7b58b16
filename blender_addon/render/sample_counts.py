"""Samples per pixel and frame, for each quality and each kind of render."""

from dataclasses import dataclass

import numpy as np

from ..core.recipe import Quality

_LARGE_MOVER_AREA = 0.03  # fraction of the image


@dataclass(frozen=True)
class SampleCounts:
    """`variance_fractions` is, per frame, the variance that the temporal filter does not remove."""

    full: int  # what a plain render of this quality takes

    def get_plate_count(self, mover_area: float) -> int:
        """More than `full`, to compensate for the noise that a mover's changes add."""
        return self.full * (4 if mover_area > _LARGE_MOVER_AREA else 3) // 2

    def get_probe_count(self, variance_fractions: np.ndarray, mover_area: float) -> int:
        """For measuring what the mover changes in ambient light."""
        divisor = 16
        if variance_fractions.mean() > 0.8:
            divisor //= 2
        if mover_area > _LARGE_MOVER_AREA:
            divisor //= 2
        return max(self.full // divisor, 2)

    def get_path_counts(self, variance_fractions: np.ndarray, baked: bool) -> list[int]:
        """For direct light with all its bounces."""
        base, slope = (0.045, 0.16) if baked else (0.1, 0.9)
        fractions = (base + slope * variance_fractions).clip(0, 1)
        return [max(2 * round(self.full * fraction / 2), 2) for fraction in fractions]

    def get_first_hit_count(self, baked: bool) -> int:
        """The minimum for light straight from the fixture, whose shadows move fast."""
        return self.full // (4 if baked else 2)

    def get_rim_count(self, baked: bool) -> int:
        """For the lit fixture's bright edges, which dominate a frame's error."""
        return (3 if baked else 4) * self.full


SAMPLE_COUNTS: dict[Quality, SampleCounts] = {
    "draft": SampleCounts(16),
    "standard": SampleCounts(64),
    "high": SampleCounts(256),
}
