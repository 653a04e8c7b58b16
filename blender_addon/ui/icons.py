"""Preview icons of the panel. They are not saved in the .blend file."""

from pathlib import Path
from typing import Any

import bpy.utils.previews
import numpy as np

_RELIT_ICON_KEY = "relit"
_preview_collections: list[Any] = []


def get_thumbnail_icon(path: str) -> int:
    """Return the icon ID of an image file, or 0 if the file does not exist."""
    previews = _preview_collections[0]
    if path not in previews:
        if not Path(path).is_file():
            return 0
        previews.load(path, path, "IMAGE")
    return int(previews[path].icon_id)


def get_relit_icon() -> int:
    return int(_preview_collections[0][_RELIT_ICON_KEY].icon_id)


def set_relit_icon(pixels: np.ndarray) -> None:
    """Set the icon from uint8 `pixels` of shape (height, width, 3), top row first."""
    rgba = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = pixels[::-1]
    preview = _preview_collections[0][_RELIT_ICON_KEY]
    preview.image_size = pixels.shape[1::-1]
    preview.image_pixels.foreach_set(rgba.view(np.int32).ravel())


def register() -> None:
    _preview_collections.append(bpy.utils.previews.new())
    _preview_collections[0].new(_RELIT_ICON_KEY)


def unregister() -> None:
    bpy.utils.previews.remove(_preview_collections.pop())
