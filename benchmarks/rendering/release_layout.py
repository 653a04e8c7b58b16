"""Lets `--compare-tree` measure release 0.1.0, whose modules have other names."""

import importlib
import sys
from pathlib import Path

# Present module: (the release's module, {present name: the release's name}).
_MODULES: dict[str, tuple[str, dict[str, str]]] = {
    "blender_addon.blender.devices": ("blender_addon.render.devices", {}),
    "blender_addon.blender.redirect_io": (
        "blender_addon.chatter",
        {"suppress_blender_stdout": "without_blender_chatter"},
    ),
    "blender_addon.core.recipe": ("blender_addon.recipe", {}),
    "blender_addon.pipeline.job": ("blender_addon.job", {}),
    "blender_addon.pipeline.renderer": ("blender_addon.studio", {"DatasetRenderer": "Studio"}),
    "lightdata.storage.local": ("lightdata.store", {}),
}


def use_tree(tree: str) -> None:
    """Import the product's packages from `tree` from now on."""
    sys.path.insert(0, tree)
    if not Path(tree, "blender_addon", "studio.py").is_file():
        return
    for name, (released_name, attributes) in _MODULES.items():
        module = sys.modules[name] = importlib.import_module(released_name)
        vars(module).update({new: getattr(module, old) for new, old in attributes.items()})
    job_class = sys.modules["blender_addon.job"].Job
    job_class.get_asset_directory = job_class.folder_of
