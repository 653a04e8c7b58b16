"""Converts an .hdr or .exr panorama to a prepared directory.

This module must be importable without bpy, so its functions import bpy themselves.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lightdata.errors import LumifarmError
from lightdata.hashing import hash_file
from lightdata.records import Credit

from ..core.naming import BUILTIN_PREFIX, HDRI_SUFFIXES
from .credit_parser import read_credit
from .errors import MachineFaultError
from .record import HDRI_FILE, PreparedRecord, get_blender_version, write_record

BUILTIN_HDRIS = ("city", "courtyard", "forest", "night", "sunrise", "sunset")
MAX_WIDTH = 4096
MAX_PIXELS = 1 << 29  # 32k x 16k
_MAX_RADIANCE = 1e12  # far above the sun in any unit, and far below overflow

Pixels = NDArray[np.float32]


def sanitize_hdri(pixels: Pixels) -> tuple[Pixels, list[str]]:
    """Return finite, non-negative RGB at most `MAX_WIDTH` wide, and warnings. Modifies `pixels`."""
    warnings = []
    height, width, _ = pixels.shape
    if abs(width - 2 * height) > 0.02 * width:
        warnings.append(f"the image is {width} x {height}, not 2:1, so it is stretched to 2:1")
    non_finite = ~np.isfinite(pixels)
    if non_finite.any():
        warnings.append(f"replaced {non_finite.any(axis=2).sum():,} NaN or infinite pixels")
        # Infinity is usually a sun that overflowed a half float, so it stays bright.
        max_finite = pixels.max(where=~non_finite, initial=0)
        np.nan_to_num(pixels, copy=False, nan=0, posinf=max_finite, neginf=0)
    np.clip(pixels, 0, _MAX_RADIANCE, out=pixels)
    if not pixels.any():
        raise LumifarmError("the image is entirely black")
    step = -(-width // MAX_WIDTH)
    if step > 1:  # averaging preserves the energy of a small sun
        for axis in (0, 1):
            starts = np.arange(0, pixels.shape[axis], step)
            pixels = np.add.reduceat(pixels, starts, axis) / np.float32(step)
    return pixels, warnings


def prepare_hdri(source: str, output_directory: Path) -> None:
    """Prepare `source`, a file or "builtin:NAME". Replaces the open Blender file."""
    import bpy

    from .formats import start_empty_file
    from .importing import validate_file

    start_empty_file()
    if source.startswith(BUILTIN_PREFIX):
        name = source.removeprefix(BUILTIN_PREFIX)
        path = Path(bpy.utils.system_resource("DATAFILES"), "studiolights", "world", f"{name}.exr")
        credit = Credit(name, "Greg Zaal, Poly Haven", "CC0", "https://polyhaven.com")
    else:
        path = Path(source)
        credit = read_credit(path)
    validate_file(path, HDRI_SUFFIXES)
    pixels, warnings = sanitize_hdri(_read_pixels(path))
    output_directory.mkdir(parents=True, exist_ok=True)
    _write_pixels(pixels, output_directory / HDRI_FILE)
    files = {HDRI_FILE: hash_file(output_directory / HDRI_FILE)}
    record = PreparedRecord(
        "hdri", path.stem, hash_file(path), credit, get_blender_version(), (*warnings,), files=files
    )
    write_record(output_directory, record)


def _read_pixels(path: Path) -> Pixels:
    """Return scene-linear RGB: Blender converts from the file's color space."""
    import bpy

    image = bpy.data.images.load(str(path))
    image.alpha_mode = "CHANNEL_PACKED"  # alpha does not affect the colors
    width, height = image.size
    if not width or not image.is_float:
        raise LumifarmError("the file is not a readable single-layer HDR or EXR image")
    if width * height > MAX_PIXELS:
        raise LumifarmError(f"the image has {width * height:,} pixels; the limit is {MAX_PIXELS:,}")
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    bpy.data.images.remove(image)
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)


def _write_pixels(pixels: Pixels, path: Path) -> None:
    import bpy

    height, width, _ = pixels.shape
    image = bpy.data.images.new("HDRI", width, height, float_buffer=True)
    image.pixels.foreach_set(np.dstack([pixels, np.ones_like(pixels[..., 0])]).ravel())
    settings = bpy.context.scene.render.image_settings
    settings.file_format, settings.color_mode = "OPEN_EXR", "RGB"
    settings.color_depth, settings.exr_codec = "32", "NONE"  # the fastest to load
    try:
        image.save_render(str(path))
    except RuntimeError as error:
        raise MachineFaultError(f"cannot write {path}: {error}") from None
    if path.stat().st_size < pixels.nbytes:
        raise MachineFaultError(f"cannot write {path}: the file is incomplete")
