"""Settings for sampling and augmenting training pairs."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from lightdata.errors import LumifarmError
from lightdata.schema import Between
from trainer.loop.config import Fraction, NonNegativeFloat


@dataclass(frozen=True)
class TaskWeights:
    move: NonNegativeFloat = 6.0
    object_move: NonNegativeFloat = 3.0
    color: NonNegativeFloat = 3.0
    intensity: NonNegativeFloat = 3.0
    joint: NonNegativeFloat = 3.0
    remove: NonNegativeFloat = 1.0
    insert: NonNegativeFloat = 1.0
    object_remove: NonNegativeFloat = 0.0
    object_insert: NonNegativeFloat = 0.0


TASKS = tuple(asdict(TaskWeights()))


@dataclass(frozen=True)
class Augmentation:
    light: bool = True  # vary ambient scale and tone, and the lamp's gain and tint
    box_scale: tuple[Annotated[float, Between(0.1, 1)], Annotated[float, Between(1, 3)]] = (
        0.8,
        1.2,
    )
    smallest_crop: Annotated[float, Between(0.1, 1)] = 0.7  # of the largest crop's side
    flip: bool = True
    rough_masks: Fraction = 0.5
    tone_curves: Fraction = 0.5


NO_AUGMENTATION = Augmentation(False, (1.0, 1.0), 1.0, False, 0.0, 0.0)


@dataclass(frozen=True)
class DatasetChecks:
    """The dataset defects that the user accepts."""

    allow_incomplete: bool = False  # skip views whose files are missing
    allow_noisy: bool = False  # accept views that were not denoised, whatever the recipe says


@dataclass(frozen=True)
class DataConfig:
    sizes: tuple[Annotated[int, Between(8, 4096)], ...] = (512, 1024)  # of the longer side
    aspects: tuple[Annotated[float, Between(0.25, 4)], ...] = (1.0, 1.0, 1.0, 1.333, 0.75, 1.778)
    tasks: TaskWeights = TaskWeights()
    real_ratio: NonNegativeFloat = 0.1  # photo pairs per rendered pair
    max_stops: Annotated[float, Between(0.1, 8)] = 3.0
    pairs: Literal["any", "consecutive"] = "any"
    min_displacement: Fraction = 0.05  # between box centers, as a fraction of the image's side
    min_area: Fraction = 0.001  # of the mover's mask, as a fraction of the image
    min_visible: Fraction = 0.5  # of the mover
    white: NonNegativeFloat = 0.0  # the luminance that maps to white; 0 measures it for each pair
    augment: Augmentation = Augmentation()
    reuse: Annotated[int, Between(1, 64)] = 8  # samples made from each pair of frames that is read
    cache_mb: Annotated[int, Between(0)] = 512  # of decoded layers, per process
    allow_incomplete: bool = False  # see `DatasetChecks`
    allow_noisy: bool = False

    @property
    def checks(self) -> DatasetChecks:
        return DatasetChecks(self.allow_incomplete, self.allow_noisy)

    def __post_init__(self) -> None:
        if not self.sizes or not self.aspects:
            raise LumifarmError("data.sizes and data.aspects each need at least one value")
        if not any(asdict(self.tasks).values()):
            raise LumifarmError("every weight in data.tasks is 0")


def validate_sizes(name: str, sizes: Iterable[int], token_pixels: int) -> None:
    for size in sizes:
        if size % token_pixels:
            raise LumifarmError(f"{name} takes multiples of {token_pixels}, not {size}")
