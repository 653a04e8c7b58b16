"""A manifest as reports and exports show it. A stored one may hold private paths and URLs."""

from dataclasses import replace
from typing import Any

from lightdata.records import Manifest
from lightdata.redaction import describe_location, redact_credit, redact_shared_text


def redact_manifest(manifest: Manifest) -> Manifest:
    assets = tuple(
        replace(asset, source=describe_location(asset.source), credit=redact_credit(asset.credit))
        for asset in manifest.assets
    )
    return replace(
        manifest,
        recipe=_redact_recipe_value(manifest.recipe),
        assets=assets,
        recipe_folder="",
        notices=tuple(map(redact_shared_text, manifest.notices)),
    )


def _redact_recipe_value(value: Any) -> Any:
    """Shorten each path or URL to its last component, also in the keys of `room_scale`."""
    if isinstance(value, dict):
        return {
            _redact_recipe_value(key): _redact_recipe_value(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(_redact_recipe_value, value))
    is_location = isinstance(value, str) and ("/" in value or "\\" in value)
    return describe_location(value) if is_location else value
