"""The Lumifarm dataset format: records, shards, commit and resume, photometry."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .photometry import exposure, kelvin_to_rgb, relight, tone_map
    from .reader import Dataset, Frame, View

__all__ = ["Dataset", "Frame", "View", "exposure", "kelvin_to_rgb", "relight", "tone_map"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: the reader needs libraries that a stock Blender lacks.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name = ".reader" if name[0].isupper() else ".photometry"
    return getattr(importlib.import_module(module_name, __name__), name)
