"""The parameters of an edit, for training samples and users' edits alike."""

from dataclasses import dataclass

from trainer.imaging.boxes import NormalizedBox

Color = tuple[float, float, float]


@dataclass(frozen=True)
class Controls:
    """No target means removal, no source means insertion, and equal boxes mean no movement."""

    source: NormalizedBox | None
    target: NormalizedBox | None
    color: Color | None = None  # the lamp's new color: linear Rec.709 at unit luminance
    stops: float | None = None  # log2 of the lamp's new power over its old

    @property
    def boxes(self) -> list[NormalizedBox]:
        return [box for box in (self.source, self.target) if box]

    @property
    def min_box_area(self) -> float:
        return min((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in self.boxes)
