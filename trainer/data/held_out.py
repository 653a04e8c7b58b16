"""Comparing the assets of a test split with those that a run was trained on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from lightdata.errors import LumifarmError
from lightdata.geometry_signature import group_by_geometry, is_same_geometry
from lightdata.layout import get_shot_path
from lightdata.lightmove import Origin
from lightdata.reader import Dataset
from lightdata.records import Asset, Manifest, Shot
from lightdata.schema import from_json
from lightdata.status import read_files
from trainer.loop.run_directory import ASSETS_INPUT

# "assets": none was trained on; "shots": the shots are new, but an asset was trained on.
Level = Literal["assets", "shots", "unknown"]


@dataclass(frozen=True)
class AssetSignature:
    """What a run records of a training asset. It has no name or path."""

    kind: str
    sha256: str
    geometry: str


@dataclass(frozen=True)
class HeldOut:
    """The `held_out` entry of `results.json`."""

    level: Level = "unknown"
    by_kind: dict[str, Level] = field(default_factory=dict)
    shared_assets: list[str] = field(default_factory=list)
    compared_geometry: bool = False  # False if any asset could be compared only by its sha256


def get_shot_assets(manifest: Manifest, shots: Iterable[Shot]) -> list[Asset]:
    """Return the distinct rooms and movers of `shots`."""
    keys = {key for shot in shots for key in (("room", shot.room), (shot.kind, shot.mover))}
    return [asset for asset in manifest.assets if (asset.kind, asset.name) in keys]


def get_signatures(assets: Iterable[Asset]) -> list[AssetSignature]:
    return list(dict.fromkeys(AssetSignature(a.kind, a.sha256, a.geometry) for a in assets))


def validate_held_out(
    dataset: Dataset, test_assets: list[Asset], run_inputs: Mapping[str, Any], allow_shared: bool
) -> HeldOut:
    """Return what is held out. Reject a training asset that `dataset` marks as held out."""
    trained, is_complete = _read_training_assets(dataset, run_inputs)
    shared = _find_shared_assets(test_assets, trained)
    if not allow_shared and (names := [f"{a.kind} {a.name}" for a in shared if a.held_out]):
        raise LumifarmError(
            f"the test split of {dataset.store.location} is not held out: the run trained on the "
            f"{', '.join(names[:5])}, or on a copy; evaluate on other assets, or pass "
            "--allow-shared-assets to score it as held-out shots only"
        )
    unshared_level: Level = "assets" if is_complete else "unknown"
    by_kind: dict[str, Level] = {asset.kind: unshared_level for asset in test_assets}
    for asset in shared:
        by_kind[asset.kind] = "shots"
    signatures = [*trained, *get_signatures(test_assets)]
    return HeldOut(
        "shots" if shared else unshared_level,
        by_kind,
        [f"{asset.kind} {asset.name}" for asset in shared],
        bool(trained) and all(signature.geometry for signature in signatures),
    )


def _find_shared_assets(assets: list[Asset], trained: list[AssetSignature]) -> list[Asset]:
    """Fixtures and props are compared with each other too, since a lamp can be used as a prop."""
    hashes = {signature.sha256 for signature in trained}
    shared = {asset for asset in assets if asset.sha256 in hashes}
    geometries = [asset.geometry for asset in assets] + [other.geometry for other in trained]
    for group in group_by_geometry(geometries):  # avoids comparing all pairs
        candidates = [trained[index - len(assets)] for index in group if index >= len(assets)]
        shared.update(
            asset
            for asset in (assets[index] for index in group if index < len(assets))
            if any(
                (asset.kind == "room") == (other.kind == "room")
                and is_same_geometry(asset.geometry, other.geometry)
                for other in candidates
            )
        )
    return [asset for asset in assets if asset in shared]


def _read_training_assets(
    dataset: Dataset, run_inputs: Mapping[str, Any]
) -> tuple[list[AssetSignature], bool]:
    """Return a run's known training assets, and whether they cover all its rendered shots.

    Exported pairs and the runs of 0.1.0 record only shots, which resolve if they are in `dataset`.
    """
    recorded = [AssetSignature(**plain) for plain in run_inputs.get(ASSETS_INPUT, ())]
    covered = run_inputs["datasets"] if ASSETS_INPUT in run_inputs else ()
    shot_paths, is_complete = [], True
    for fingerprint in dict.fromkeys(run_inputs["fingerprints"]):
        _, is_origin, suffix = fingerprint.partition("/")
        if not is_origin:
            continue
        shot = int(suffix)
        if fingerprint == Origin(dataset.manifest.identity, shot).fingerprint:
            shot_paths.append(get_shot_path(shot))
        elif all(fingerprint != Origin(identity, shot).fingerprint for identity in covered):
            is_complete = False
    files = zip(shot_paths, read_files(dataset.store, shot_paths), strict=True)
    shots = [from_json(Shot, data, path) for path, data in files if data is not None]
    has_all_shots = dataset.manifest.identity in covered or len(shots) == len(shot_paths)
    resolved = get_signatures(get_shot_assets(dataset.manifest, shots))
    return list(dict.fromkeys(recorded + resolved)), is_complete and has_all_shots
