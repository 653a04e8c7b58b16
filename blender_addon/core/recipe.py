"""The recipe: the TOML file that describes a dataset."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from lightdata.errors import LumifarmError
from lightdata.schema import Between, from_plain, read_toml

Quality = Literal["draft", "standard", "high"]
Device = Literal["auto", "cpu", "gpu", "optix", "cuda", "hip", "metal", "oneapi"]
ExtraPass = Literal["depth", "normal", "albedo"]
Fraction = Annotated[float, Between(0, 1)]
Ratio = Annotated[float, Between(0.001, 1000)]
Angle = Annotated[float, Between(10, 120)]

MAX_VIEW_PIXELS = 128 * 1024**2
MAX_VIEWS = 1_000_000  # 250 times LightMover's; commands keep a list of all views in memory

# Keys whose values are "builtin:NAME" or a file, directory or pattern relative to the recipe.
PATH_KEYS = (
    "rooms",
    "fixtures",
    "props",
    "hdris",
    "test_rooms",
    "test_fixtures",
    "test_props",
    "shot_files",
)


@dataclass(frozen=True)
class Recipe:
    seed: Annotated[int, Between(0, 2**63 - 1)] = 0
    rooms: tuple[str, ...] = ("builtin:living_room",)
    fixtures: tuple[str, ...] = ("builtin:floor_lamp",)
    props: tuple[str, ...] = ()
    hdris: tuple[str, ...] = ("builtin:*",)
    world: Literal["hdri", "room"] = "hdri"  # "room" keeps a room's own world where it has one
    room_scale: dict[str, Annotated[float, Between(1e-6, 1e6)]] = field(default_factory=dict)
    shot_files: tuple[str, ...] = ()  # shots edited in the add-on; they count toward `shots`

    shots: Annotated[int, Between(1, 999_999)] = 2
    cameras: Annotated[int, Between(1, 100)] = 10
    frames: Annotated[int, Between(1, 256)] = 16
    prop_share: Fraction = 0.2  # of the shots, when there are props
    carry_share: Fraction = 0.15
    ambient_ratio: tuple[Ratio, Ratio] = (0.25, 2.0)
    fov: tuple[Angle, Angle] = (50.0, 75.0)

    test_share: Annotated[float, Between(0, 1)] = 0.1
    test_rooms: tuple[str, ...] = ()
    test_fixtures: tuple[str, ...] = ()
    test_props: tuple[str, ...] = ()

    resolution: Annotated[int, Between(16, 4096)] = 512
    quality: Quality = "standard"
    denoise: bool = True
    passes: tuple[ExtraPass, ...] = ()
    bounces: Annotated[int, Between(1, 1024)] = 32
    compression: Literal["zip", "piz", "dwaa"] = "zip"
    device: Device = "auto"

    def __post_init__(self) -> None:
        if not self.rooms:
            raise LumifarmError("rooms is empty")
        if not self.fixtures and not self.props:
            raise LumifarmError("fixtures and props are both empty, so nothing can move")
        if self.shots * self.cameras > MAX_VIEWS:
            max_shots = MAX_VIEWS // self.cameras
            raise LumifarmError(
                f"with {self.cameras} cameras, shots can be at most {max_shots:,}, "
                f"not {self.shots:,}"
            )
        validate_view_size(self.frames, self.resolution)
        for key in ("ambient_ratio", "fov"):
            low, high = getattr(self, key)
            if low > high:
                raise LumifarmError(f"{key} must be [low, high], not [{low:g}, {high:g}]")
        for key in PATH_KEYS:
            for entry in getattr(self, key):
                if not entry.strip():
                    raise LumifarmError(f"{key} has an empty entry")
                if any(character < " " for character in entry):
                    raise LumifarmError(
                        f"{key} entry {entry!r} has a \\ that TOML read as an escape; "
                        "write paths with / or in 'single quotes'"
                    )


def validate_view_size(frames: int, resolution: int) -> None:
    """Limit a view's pixel count, since all its frames are kept in memory."""
    if frames * resolution**2 > MAX_VIEW_PIXELS:
        max_frames = MAX_VIEW_PIXELS // resolution**2
        raise LumifarmError(
            f"at resolution {resolution}, frames can be at most {max_frames}, not {frames}"
        )


def read_recipe(path: Path) -> Recipe:
    return from_plain(Recipe, read_toml(path), str(path))
