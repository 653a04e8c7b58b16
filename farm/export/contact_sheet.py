"""`lumifarm sheet`: one image with the passes and relit frames of a few views."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lightdata.errors import LumifarmError
from lightdata.outputs import protect_output
from lightdata.photometry import exposure, kelvin_to_rgb, normalize_luminance, to_bytes, tone_map
from lightdata.reader import Dataset, View
from lightdata.storage.local import LocalStore

from .view_selection import interleave_views

_IMAGE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_HEADINGS = (
    "ambient pass",
    "direct pass",
    "ambient + direct",
    "moved",
    "2700 K, +1 stop",
    "blue, ambient at 15%",
)
_BLUE_TINT = normalize_luminance((0.15, 0.4, 1.0))
_MIN_TILE_SIZE, _MAX_TILE_SIZE = 192, 320
_GAP, _HEADER_HEIGHT, _CAPTION_HEIGHT = 6, 34, 24
_BACKGROUND_COLOR, _HEADING_COLOR, _CAPTION_COLOR = "#14161b", "#f2ede4", "#9aa1ad"
_CANDIDATES_PER_ROW = 16


def write_contact_sheet(
    location: str,
    output_path: Path,
    row_count: int = 3,
    *,
    overwrite: bool = False,
    allow_incomplete: bool = False,
    store_timeout: float | None = None,
) -> None:
    image_format = _IMAGE_FORMATS.get(output_path.suffix.lower())
    if not image_format:
        raise LumifarmError(f"{output_path.name} must end in one of: {', '.join(_IMAGE_FORMATS)}")
    with protect_output(output_path, overwrite):
        dataset = Dataset(location, allow_incomplete=allow_incomplete, timeout=store_timeout)
        buffer = io.BytesIO()
        _draw_sheet(dataset, row_count).save(buffer, image_format, quality=88, subsampling=0)
        LocalStore(output_path.parent).write(output_path.name, buffer.getvalue())


def _draw_sheet(dataset: Dataset, row_count: int) -> Image.Image:
    views = _select_views(dataset, row_count)
    if not views:
        raise LumifarmError(f"{dataset.store.location} has no finished view yet")
    tile_size = min(max(dataset.manifest.resolution, _MIN_TILE_SIZE), _MAX_TILE_SIZE)
    column_width, row_height = tile_size + _GAP, tile_size + _CAPTION_HEIGHT
    width, height = _GAP + len(_HEADINGS) * column_width, _HEADER_HEIGHT + len(views) * row_height
    sheet = Image.new("RGB", (width, height), _BACKGROUND_COLOR)
    draw = ImageDraw.Draw(sheet)
    column_offsets = range(_GAP, width, column_width)
    for left, heading in zip(column_offsets, _HEADINGS, strict=True):
        position = left + tile_size / 2, _HEADER_HEIGHT / 2
        draw.text(position, heading, _HEADING_COLOR, ImageFont.load_default(15), "mm")
    for top, view in zip(range(_HEADER_HEIGHT, height, row_height), views, strict=True):
        for left, pixels in zip(column_offsets, _create_row_images(view), strict=True):
            tile = Image.fromarray(pixels).resize((tile_size, tile_size), Image.Resampling.LANCZOS)
            sheet.paste(tile, (left, top))
        caption = " ".join(f"{view.id.key}: {view.record.mover} in {view.record.room}".split())
        position = _GAP, top + tile_size + _CAPTION_HEIGHT / 2 - 1
        draw.text(position, caption, _CAPTION_COLOR, ImageFont.load_default(12), "lm")
    return sheet


def _select_views(dataset: Dataset, count: int) -> list[View]:
    """Prefer views of different shots, of fixtures over props, and with a usable pair."""
    view_ids = interleave_views(dataset.view_ids)[: count * _CANDIDATES_PER_ROW]
    candidates = map(dataset.read_view, view_ids)
    ranked = sorted(candidates, key=lambda view: (view.record.kind == "prop", not view.pairs()))
    return ranked[:count]


def _create_row_images(view: View) -> list[np.ndarray]:
    frames = view.usable_frames or view.frames
    first, last = frames[0], frames[-1]
    white = exposure(first.relit())
    images = (
        first.ambient(),
        first.direct(),
        first.relit(),
        last.relit(),
        last.relit(gain=2.0, tint=kelvin_to_rgb(2700)),
        last.relit(alpha=0.15, tint=_BLUE_TINT),
    )
    return [to_bytes(tone_map(image, white)) for image in images]
