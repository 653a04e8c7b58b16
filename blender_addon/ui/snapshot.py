"""Saves a copy of the open file, including unsaved changes, as input for a child Blender."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy
import numpy as np

from lightdata.errors import LumifarmError

from ..assets.external_files import find_dependencies
from ..blender import compat
from ..tasks.messages import SNAPSHOT_FILE, TaskRequest


def save_snapshot(request: TaskRequest, scratch_directory: Path) -> TaskRequest:
    """Save the snapshot if `request` needs one. Return `request` with its unsaved images listed."""
    scenes = [bpy.data.scenes[spec.scene, None] for spec in request.items if spec.scene]
    if not scenes:
        return request
    painted_images = _save_painted_images(scenes, scratch_directory)
    try:
        with _disable_save_side_effects():
            bpy.ops.wm.save_as_mainfile(filepath=str(scratch_directory / SNAPSHOT_FILE), copy=True)
    except RuntimeError as error:
        if not (
            scratch_directory / SNAPSHOT_FILE
        ).is_file():  # auto-pack errors do not prevent the save
            raise LumifarmError(f"cannot save a copy of the scene: {error}".strip()) from None
    return dataclasses.replace(request, painted_images=painted_images)


@contextmanager
def _disable_save_side_effects() -> Iterator[None]:
    """Override the preferences that make a save render a thumbnail or overwrite user images."""
    preferences = bpy.context.preferences
    overrides = compat.SAVE_PREFERENCES
    original_values = {key: getattr(preferences.filepaths, key) for key in overrides}
    was_dirty = preferences.is_dirty
    try:
        for key, value in overrides.items():
            setattr(preferences.filepaths, key, value)
        yield
    finally:
        for key, value in original_values.items():
            setattr(preferences.filepaths, key, value)
        preferences.is_dirty = was_dirty


def _save_painted_images(scenes: list[bpy.types.Scene], scratch_directory: Path) -> dict[str, str]:
    """Save unsaved pixels: a .blend omits painting since an image was last saved or packed."""
    dirty_images = [image for image in bpy.data.images if image.is_dirty and image.users]
    painted_images = {}
    for index, image in enumerate(
        find_dependencies(*scenes).intersection(dirty_images) if dirty_images else ()
    ):
        if image.source == "TILED":
            raise LumifarmError(f"save the painted UDIM image {image.name} first")
        pixels = np.empty((image.size[1], image.size[0], image.channels), np.float32)
        image.pixels.foreach_get(pixels.ravel())
        painted_images[image.name_full] = f"painted_{index}.npy"
        np.save(scratch_directory / painted_images[image.name_full], pixels)
    return painted_images
