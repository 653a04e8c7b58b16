"""A dataset's identity, and the differences that prevent it from resuming."""

import math
from typing import Any

from lightdata.geometry_signature import group_by_geometry, is_same_geometry
from lightdata.hashing import hash_json
from lightdata.records import Asset, Manifest
from lightdata.schema import to_plain

from .recipe import PATH_KEYS, Recipe

# Not part of the identity. Assets are identified by content hashes, which cover `room_scale`,
# and `software["denoiser"]` covers `denoise`.
_NON_IDENTITY_KEYS = {*PATH_KEYS, "room_scale", "shots", "device", "denoise"}
_MEASUREMENT_TOLERANCE = 0.005  # relative, and in meters


def compute_identity(manifest: Manifest) -> str:
    contents = sorted((asset.kind, asset.sha256, asset.held_out) for asset in manifest.assets)
    shots = to_plain(manifest.supplied_shots)
    return hash_json(
        _get_identity_settings(manifest), contents, shots, _format_blender_version(manifest)
    )


def list_differences(stored: Manifest, requested: Manifest) -> list[str]:
    """List the reasons why `requested` cannot resume `stored`; empty if it can."""
    old, new = _get_identity_settings(stored), _get_identity_settings(requested)
    differences = [f"{key} was {old[key]}, now {new[key]}" for key in new if old[key] != new[key]]
    if requested.shots < stored.shots:
        differences.append(
            f"shots was {stored.shots} and may only grow, not drop to {requested.shots}"
        )
    if is_denoised(stored) != is_denoised(requested):
        old_value, new_value = (str(is_denoised(m)).lower() for m in (stored, requested))
        differences.append(f"denoise was {old_value}, now {new_value}")
    if stored.supplied_shots != requested.supplied_shots:
        differences.append("the shots in shot_files have changed")
    return differences + _list_asset_changes(stored, requested)


def is_denoised(manifest: Manifest) -> bool:
    """Also valid for a manifest whose recipe has no `denoise` key."""
    return manifest.software["denoiser"] != "none"


def format_versions(software: dict[str, str]) -> str:
    return f"Blender {software['blender']} and Lumifarm {software.get('lumifarm', 'unknown')}"


def _get_identity_settings(manifest: Manifest) -> dict[str, Any]:
    settings = to_plain(Recipe()) | manifest.recipe  # an older dataset lacks newer keys
    return {key: value for key, value in settings.items() if key not in _NON_IDENTITY_KEYS}


def _format_blender_version(manifest: Manifest) -> str:
    return f"{manifest.software['blender']} (denoiser: {manifest.software['denoiser']})"


def _list_asset_changes(stored: Manifest, requested: Manifest) -> list[str]:
    old, new = ({(a.kind, a.sha256): a for a in m.assets} for m in (stored, requested))
    removed = {(a.kind, a.name): a for key, a in old.items() if key not in new}
    differences = []
    for key, asset in new.items():
        if key not in old:
            change = "has changed" if removed.pop((asset.kind, asset.name), None) else "was added"
            differences.append(f"{asset.kind} {asset.source} {change}")
        elif quantity := _find_preparation_change(old[key], asset):
            differences.append(f"{asset.kind} {asset.source} is prepared with another {quantity}")
    differences += [f"{asset.kind} {asset.source} was removed" for asset in removed.values()]
    if not differences and not _has_same_test_lists(stored, requested):
        differences.append("test_rooms, test_fixtures or test_props name other assets")
    return differences


def _find_preparation_change(old: Asset, new: Asset) -> str:
    """Name what differs between two preparations of one source. Missing values are not compared."""
    if old.mount != new.mount:
        return "mount"
    absolute_tolerance = 0 if new.kind == "room" else _MEASUREMENT_TOLERANCE
    if not all(
        math.isclose(*values, rel_tol=_MEASUREMENT_TOLERANCE, abs_tol=absolute_tolerance)
        for values in zip(old.measurements, new.measurements, strict=False)
    ):
        return "scale" if new.kind == "room" else "size or bulb position"
    if old.geometry and new.geometry and not is_same_geometry(old.geometry, new.geometry):
        return "geometry"
    return ""


def _has_same_test_lists(stored: Manifest, requested: Manifest) -> bool:
    """Assets with the same geometry count as one, since an older release held out only one."""
    assets = requested.assets
    groups = group_by_geometry([asset.geometry for asset in assets])
    group_by_hash = {assets[index].sha256: group[0] for group in groups for index in group}
    old, new = (
        {group_by_hash[sha256] for sha256 in _get_explicit_test_hashes(manifest)}
        for manifest in (stored, requested)
    )
    return old == new


def _get_explicit_test_hashes(manifest: Manifest) -> set[str]:
    """Return the hashes of the assets that the recipe's test lists name.

    Randomly held-out assets stay as the stored manifest has them.
    """
    return {
        asset.sha256
        for asset in manifest.assets
        if asset.held_out and manifest.recipe.get(f"test_{asset.kind}s")
    }
