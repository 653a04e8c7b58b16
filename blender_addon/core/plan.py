"""The assets and seed of each shot, computed from the manifest without geometry."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lightdata.errors import LumifarmError
from lightdata.geometry_signature import group_by_geometry
from lightdata.records import Ambient, Asset, AssetKind, Manifest, Mount, MoverKind, Shot, Split
from lightdata.schema import from_plain

from .recipe import Recipe

MIN_ASSETS_TO_HOLD_OUT = 4
_STREAMS = ("hold out", "order", "shot", "view")


@dataclass(frozen=True)
class ShotPlan:
    room: str
    mover: str
    kind: MoverKind
    mount: Mount
    split: Split
    ambient: Ambient
    carried: bool  # a request, which the sampler meets if a second support is within range
    seed: int


def _create_rng(seed: int, stream: str, *indices: int) -> np.random.Generator:
    return np.random.default_rng([seed, _STREAMS.index(stream), *indices])


def compute_view_seed(shot_seed: int, view: int) -> int:
    return int(_create_rng(shot_seed, "view", view).integers(2**30))


def select_test_assets(
    assets: Sequence[Asset], recipe: Recipe, supplied: Sequence[Shot] = ()
) -> tuple[tuple[Asset, ...], list[str]]:
    """Hold out test assets of each kind for which the recipe names none.

    Assets with the same geometry are held out together, also if the recipe names only one.
    Returns the updated assets and a list of warnings.
    """
    selected: set[Asset] = set()
    shared_kinds, warnings = [], []
    training = [shot for shot in supplied if shot.split == "train"]
    in_use = {key for shot in training for key in (("room", shot.room), (shot.kind, shot.mover))}
    for kind_index, kind in enumerate(("room", "fixture", "prop")):
        members = [asset for asset in assets if asset.kind == kind]
        groups = [
            [members[index] for index in indices]
            for indices in group_by_geometry([asset.geometry for asset in members])
        ]
        for duplicate, original in _list_held_out_duplicates(groups):
            description = f"{kind} {duplicate.name} has the same geometry as {original.name}"
            if (kind, duplicate.name) in in_use:
                raise LumifarmError(
                    f"{description}, which is held out, but a training shot uses it"
                )
            selected.add(duplicate)
            warnings.append(f"{description}, so it is held out too")
        if not recipe.test_share or not members or any(asset.held_out for asset in members):
            continue
        candidates = [
            group for group in groups if all((kind, asset.name) not in in_use for asset in group)
        ]
        if len(members) < MIN_ASSETS_TO_HOLD_OUT or len(groups) < 2 or not candidates:
            shared_kinds.append(f"{kind}s")
            continue
        count = min(max(round(len(groups) * recipe.test_share), 1), len(groups) - 1)
        order = _create_rng(recipe.seed, "hold out", kind_index).permutation(len(candidates))
        selected.update(asset for index in order[:count] for asset in candidates[index])
    updated = tuple(dataclasses.replace(a, held_out=True) if a in selected else a for a in assets)
    trainable = {asset.kind for asset in updated if not asset.held_out}
    if recipe.test_share < 1 and not ("room" in trainable and trainable & {"fixture", "prop"}):
        description = "fixture and prop" if "room" in trainable else "room"
        raise LumifarmError(
            f"every {description} is held out for tests, so none is left to train on"
            + "".join(f"; {warning}" for warning in warnings[:1])
        )
    kinds = " and ".join(", ".join(shared_kinds).rsplit(", ", 1))
    warning = (
        f"test shots use the same {kinds} as training shots: "
        f"a held-out test set needs at least {MIN_ASSETS_TO_HOLD_OUT} assets of a kind"
    )
    return updated, [*warnings, warning] if shared_kinds else warnings


def _list_held_out_duplicates(groups: Sequence[Sequence[Asset]]) -> list[tuple[Asset, Asset]]:
    """Pair each asset that is not held out with a held-out asset of its group, if there is one."""
    originals = (next((asset for asset in group if asset.held_out), None) for group in groups)
    return [
        (asset, original)
        for group, original in zip(groups, originals, strict=True)
        for asset in group
        if original and not asset.held_out
    ]


class Plan:
    """A shot's plan is independent of `shots`, and is computed in constant time."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.recipe = from_plain(Recipe, manifest.recipe, "the dataset's recipe")
        self._has_held_out_assets = any(asset.held_out for asset in manifest.assets)
        self._get_pool = lru_cache(None)(self._build_pool)

    def get_shot_plan(self, index: int) -> ShotPlan:
        supplied = self.manifest.supplied_shots
        if index < len(supplied):
            names = (field.name for field in dataclasses.fields(ShotPlan))
            return ShotPlan(*(getattr(supplied[index], name) for name in names))
        sampled_index = index - len(supplied)
        split = self.manifest.get_split(index)
        test_count = self.manifest.count_test_shots(sampled_index)
        split_index = test_count if split == "test" else sampled_index - test_count
        kind, kind_index = self._get_kind_and_index(
            split_index if self._has_held_out_assets else sampled_index, split
        )
        room, mover = self._select_room_and_mover(kind, split, kind_index)
        rng = _create_rng(self.recipe.seed, "shot", sampled_index)
        assert mover.mount is not None
        return ShotPlan(
            room.name,
            mover.name,
            kind,
            mover.mount,
            split,
            self._sample_ambient(rng),
            carried=bool(rng.random() < self.recipe.carry_share),
            seed=int(rng.integers(2**31)),
        )

    def _build_pool(self, kind: AssetKind, split: Split) -> list[Asset]:
        group = [asset for asset in self.manifest.assets if asset.kind == kind]
        pool = [asset for asset in group if asset.held_out == (split == "test")]
        pool = pool or (group if split == "test" else [])
        return [
            pool[i]
            for i in _create_rng(self.recipe.seed, "order", len(pool)).permutation(len(pool))
        ]

    def _get_kind_and_index(self, index: int, split: Split) -> tuple[MoverKind, int]:
        """Return the mover kind, and the shot's index among shots of that kind.

        Prop shots are evenly spaced within a split.
        """
        prop_fraction = self.recipe.prop_share if self._get_pool("fixture", split) else 1.0
        prop_fraction = prop_fraction if self._get_pool("prop", split) else 0.0
        before, after = (math.ceil(round(n * prop_fraction - 0.5, 9)) for n in (index, index + 1))
        return ("prop", before) if after > before else ("fixture", index - before)

    def _select_room_and_mover(
        self, kind: MoverKind, split: Split, index: int
    ) -> tuple[Asset, Asset]:
        """Cycle through rooms and movers, so that every pair occurs before any repeats."""
        rooms, movers = self._get_pool("room", split), self._get_pool(kind, split)
        # avoids aliasing with the test shots' period
        index += index // (len(rooms) * len(movers))
        shift = index // math.lcm(len(rooms), len(movers))
        return rooms[index % len(rooms)], movers[(index + shift) % len(movers)]

    def _sample_ambient(self, rng: np.random.Generator) -> Ambient:
        hdris = self._get_pool("hdri", "train")
        hdri = hdris[rng.integers(len(hdris))].name if hdris else None
        ratio = math.exp(rng.uniform(*np.log(self.recipe.ambient_ratio)))
        return Ambient(hdri, round(rng.uniform(0, 360), 3), round(ratio, 5))
