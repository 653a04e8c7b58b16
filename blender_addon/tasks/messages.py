"""The request that the panel sends to a child Blender, and the result that it receives."""

from dataclasses import dataclass, field

from lightdata.records import AssetKind, Credit, Shot

from ..core.recipe import Recipe
from ..fixtures.overrides import Overrides

RECIPE_FILE = "recipe.toml"
SNAPSHOT_FILE = "snapshot.blend"


@dataclass(frozen=True)
class AssetSpec:
    """A room, fixture, prop or HDRI, from a `source` or from a `scene` of the snapshot.

    It is saved as JSON in .blend files, so the field names must not change.
    """

    kind: AssetKind
    name: str = ""  # empty until the library has named it
    source: str = ""  # "builtin:NAME" or an absolute path
    scene: str = ""
    objects: tuple[str, ...] = ()  # a fixture's parts, or the objects that a room excludes
    part: int | None = None  # among the fixtures of one model; None for each of them
    scale: float | None = None  # a room's meters per unit; None to infer it
    credit: Credit = field(default_factory=Credit)  # of a scene, which has no credit file
    held_out: bool = False
    corrections: Overrides = field(default_factory=Overrides)
    folder: str = ""  # the prepared directory; empty until then
    thumbnail: str = ""


@dataclass(frozen=True)
class TaskRequest:
    items: tuple[AssetSpec, ...] = ()
    recipe: Recipe = field(default_factory=Recipe)  # its paths are replaced by those of `items`
    shots: tuple[Shot, ...] = ()
    recipe_directory: str = ""  # the directory that the recipe is read from or written to
    dataset_directory: str = ""
    painted_images: dict[str, str] = field(
        default_factory=dict
    )  # unsaved pixels: file by image name


@dataclass(frozen=True)
class TaskResult:
    items: tuple[AssetSpec, ...] = ()
    shots: tuple[Shot, ...] = ()
    warnings: tuple[str, ...] = ()
