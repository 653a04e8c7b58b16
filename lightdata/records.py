"""The records that a dataset stores. Lengths are meters, Z is up, angles are degrees."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from .schema import Between

DATASET_FORMAT = 1

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # w, x, y, z
Box = tuple[int, int, int, int]  # x0, y0, x1, y1 in pixels from the top left, ends exclusive
Split = Literal["train", "test"]
Mount = Literal["floor", "table", "wall", "ceiling"]
MoverKind = Literal["fixture", "prop"]
AssetKind = Literal["room", "fixture", "prop", "hdri"]


@dataclass(frozen=True)
class Credit:
    title: str = ""
    author: str = ""
    licence: str = ""
    url: str = ""


@dataclass(frozen=True)
class Asset:
    kind: AssetKind
    name: str  # unique within its kind; shots refer to assets by it
    source: str  # "builtin:NAME", or its path below the recipe's directory, or its file name
    sha256: str  # of its contents, the files it refers to and its overrides
    mount: Mount | None = None
    held_out: bool = False  # used by test shots only
    credit: Credit = Credit()
    geometry: str = ""  # a signature of its shape, which survives re-saving and exporting
    # results of its preparation: a room's scale, or a mover's size and bulb position
    measurements: tuple[float, ...] = ()


@dataclass(frozen=True)
class Pose:
    location: Vector
    rotation: Quaternion = (1.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Camera:
    """A pinhole that looks along its -Z axis with +Y up, as in Blender."""

    pose: Pose
    fov: Annotated[float, Between(1, 170)]  # across the square image

    def compute_intrinsics(self, resolution: int) -> list[list[float]]:
        center = resolution / 2
        focal = center / math.tan(math.radians(self.fov) / 2)
        return [[focal, 0.0, center], [0.0, focal, center], [0.0, 0.0, 1.0]]


@dataclass(frozen=True)
class Ambient:
    hdri: str | None  # an asset's name; None keeps the room's own world
    rotation: float  # of the HDRI about Z
    ratio: Annotated[float, Between(0.001, 1000)]  # ambient over direct, in mean luminance


@dataclass(frozen=True)
class Shot:
    """One room, one mover, one trajectory and one ambient setup. Rendering samples nothing."""

    room: str
    mover: str
    kind: MoverKind
    mount: Mount
    ambient: Ambient
    poses: tuple[Pose, ...]  # of the mover's anchor, one per frame
    cameras: tuple[Camera, ...]  # one per view; views past the last are rejected
    split: Split = "train"
    seed: int = 0
    carried: bool = False  # lifted from one support to another
    rejection: str = ""  # why there are no poses, or too few cameras
    # rejected candidates, by reason
    discarded: dict[str, int] = field(default_factory=dict)
    format: int = DATASET_FORMAT
    checksum: str = field(default="", compare=False, repr=False)  # filled in by `to_json`


@dataclass(frozen=True)
class FrameRecord:
    pose: Pose
    box: Box | None  # bounds the visible mask
    # bounds the whole mover, including occluded parts, clipped to the image
    full_box: Box | None
    mask_area: float  # fraction of the image
    visible: float  # fraction of the mover's silhouette that is in frame and unoccluded
    problem: str = ""  # why the frame is excluded from training pairs


@dataclass(frozen=True)
class Member:
    offset: int
    size: int
    sha256: str


@dataclass(frozen=True)
class ViewRecord:
    """The result of one camera of a shot. Written last, so it marks the view as complete."""

    shot: int
    view: int
    room: str
    mover: str
    kind: MoverKind
    mount: Mount
    split: Split
    rejection: str = ""  # if set, the view has no shard
    camera: Camera | None = None
    ambient: Ambient | None = None
    ambient_scale: float = 1.0  # the stored ambient is the room's own light times this
    seed: int = 0  # of the render noise
    frames: tuple[FrameRecord, ...] = ()
    denoised: bool = True
    device: str = ""
    software: dict[str, str] = field(default_factory=dict)  # empty: that of the manifest
    seconds: float = 0.0  # spent rendering
    finished: float = 0.0  # Unix time
    size: int = 0  # of the shard
    sha256: str = ""
    members: dict[str, Member] = field(default_factory=dict)
    checksum: str = field(default="", compare=False, repr=False)  # filled in by `to_json`


@dataclass(frozen=True)
class Manifest:
    """A dataset's recipe, assets and software versions. It contains no progress."""

    recipe: dict[str, Any]  # with every default filled in
    assets: tuple[Asset, ...]
    software: dict[str, str]  # "lumifarm", "blender" and "denoiser" of the first run
    identity: str  # covers the recipe, asset contents and Blender, not paths, device or `shots`
    supplied_shots: tuple[Shot, ...] = ()  # made in the add-on; they come first
    # the recipe's directory, relative to a local dataset; empty if that would name a directory
    recipe_folder: str = ""
    notices: tuple[str, ...] = ()
    format: int = DATASET_FORMAT
    checksum: str = field(default="", compare=False, repr=False)  # filled in by `to_json`

    @property
    def shots(self) -> int:
        return int(self.recipe["shots"])

    @property
    def cameras(self) -> int:
        return int(self.recipe["cameras"])

    @property
    def resolution(self) -> int:
        return int(self.recipe["resolution"])

    def count_views(self, shot: int) -> int:
        is_supplied = shot < len(self.supplied_shots)
        return len(self.supplied_shots[shot].cameras) if is_supplied else self.cameras

    def get_split(self, shot: int) -> Split:
        """Test shots are evenly spaced from the second sampled shot, independent of `shots`."""
        if shot < len(self.supplied_shots):
            return self.supplied_shots[shot].split
        sampled_index = shot - len(self.supplied_shots)
        return (
            "test"
            if self.count_test_shots(sampled_index + 1) > self.count_test_shots(sampled_index)
            else "train"
        )

    def count_test_shots(self, sampled_count: int) -> int:
        """Count the test shots among the first `sampled_count` sampled shots."""
        test_fraction = self.recipe["test_share"]
        return (
            sampled_count
            if test_fraction == 1
            else math.ceil(round(max(sampled_count - 1, 0) * test_fraction, 9))
        )

    def get_asset(self, kind: AssetKind, name: str) -> Asset:
        return next(asset for asset in self.assets if (asset.kind, asset.name) == (kind, name))
