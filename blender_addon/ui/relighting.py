"""The displayed frame, relit from its ambient and direct passes whenever a slider changes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from lightdata.errors import LumifarmError
from lightdata.filesystem import temporary_directory
from lightdata.layout import ViewId
from lightdata.photometry import exposure, kelvin_to_rgb, relight, to_bytes, tone_map
from lightdata.records import ViewRecord
from lightdata.schema import from_json
from lightdata.storage.local import LocalStore

from ..blender.images import fill_image, load_pixels
from . import icons
from .owned_data import is_owned, tag_new_data

IMAGE_NAME = "Lumifarm Relit"


@dataclass
class DisplayedFrame:
    scene_uid: int  # `session_uid` of the scene that owns the settings
    caption: str
    ambient: np.ndarray
    direct: np.ndarray
    white_level: np.ndarray  # fixed, since auto-exposure would cancel the sliders' effect
    dataset_position: tuple[ViewId, int] | None  # (view, frame index); None for a preview
    controls: tuple[Any, ...] = ()  # the slider values of `display_pixels`
    display_pixels: np.ndarray | None = None


_displayed_frames: list[DisplayedFrame] = []


def get_displayed_frame(settings: Any) -> DisplayedFrame | None:
    scene_uid = settings.id_data.session_uid
    return next((frame for frame in _displayed_frames if frame.scene_uid == scene_uid), None)


def read_view_record(dataset_directory: Path, view: ViewId) -> ViewRecord:
    return from_json(ViewRecord, LocalStore(dataset_directory).read(view.record), view.record)


def show_frame(
    settings: Any,
    dataset_directory: Path,
    view: ViewId,
    frame_index: int,
    preview_caption: str = "",
) -> None:
    record, key = read_view_record(dataset_directory, view), view.get_frame_key(frame_index)
    if record.rejection:
        raise LumifarmError(f"the view cannot be rendered: {record.rejection}")
    ambient = _read_pass(dataset_directory, record, f"{key}.ambient.exr")
    has_direct_pass = f"{key}.direct.exr" in record.members
    direct = (
        _read_pass(dataset_directory, record, f"{key}.direct.exr")
        if has_direct_pass
        else np.zeros_like(ambient)
    )
    dataset_position = None if preview_caption else (view, frame_index)
    show_passes(settings, ambient, direct, preview_caption or key, dataset_position)


def show_passes(
    settings: Any,
    ambient: np.ndarray,
    direct: np.ndarray,
    caption: str,
    dataset_position: tuple[ViewId, int] | None = None,
) -> None:
    scene_uid, white_level = settings.id_data.session_uid, exposure(ambient + direct)
    _displayed_frames[:] = [
        DisplayedFrame(scene_uid, caption, ambient, direct, white_level, dataset_position)
    ]
    refresh_display(settings)


def refresh_display(settings: Any) -> None:
    update_icon(settings)
    frame, image = get_displayed_frame(settings), _find_image()
    if frame and image:
        assert frame.display_pixels is not None
        if tuple(image.size) != frame.display_pixels.shape[:2]:
            image.scale(*frame.display_pixels.shape[:2])
        fill_image(image, frame.display_pixels)


def update_icon(settings: Any) -> None:
    """Update the icon if the sliders changed.

    It does not modify the file, so draw code can call it. That is necessary because undo changes
    the sliders without calling their update callbacks.
    """
    frame, light = get_displayed_frame(settings), settings.light
    tint = light.color if light.tint_mode == "COLOR" else kelvin_to_rgb(light.kelvin)
    controls = (light.ambient, 2.0**light.stops, tuple(tint))
    if frame and frame.controls != controls:
        frame.controls = controls
        linear_pixels = relight(frame.ambient, frame.direct, *controls)
        frame.display_pixels = tone_map(linear_pixels, frame.white_level)
        icons.set_relit_icon(to_bytes(frame.display_pixels))


def ensure_image(settings: Any) -> Any:
    """Return an image data-block of the relit frame, which is updated with the sliders."""
    if not _find_image():
        with tag_new_data():
            bpy.data.images.new(IMAGE_NAME, 1, 1)
    refresh_display(settings)
    return _find_image()


def clear_displayed_frame() -> None:
    _displayed_frames.clear()


def remove_image() -> None:
    if image := _find_image():
        bpy.data.images.remove(image)


def _find_image() -> Any:
    owned_images = filter(is_owned, bpy.data.images)
    return next((image for image in owned_images if image.name.startswith(IMAGE_NAME)), None)


def _read_pass(dataset_directory: Path, record: ViewRecord, name: str) -> np.ndarray:
    member, view = record.members[name], ViewId(record.shot, record.view)
    with temporary_directory() as directory:
        path = directory / name
        path.write_bytes(LocalStore(dataset_directory).read(view.shard, member.offset, member.size))
        pixels = load_pixels(path)
    if not pixels.size:
        raise LumifarmError(f"{name} is corrupt; run `lumifarm verify {dataset_directory}`")
    return np.ascontiguousarray(pixels[..., :3])
