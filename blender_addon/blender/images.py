"""Arrays in and out of Blender's images. Arrays are (height, width, channels), top row first."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np

HALF_MAX = float(np.finfo(np.float16).max)
_PNG_END = b"IEND\xaeB`\x82"


def load_pixels(path: Path) -> np.ndarray:
    image = bpy.data.images.load(str(path))
    try:
        image.colorspace_settings.is_data = True
        image.alpha_mode = "CHANNEL_PACKED"
        width, height = image.size
        pixels = np.empty((height, width, 4), np.float32)
        image.pixels.foreach_get(pixels.ravel())
        return pixels[::-1]
    finally:
        bpy.data.images.remove(image)


def to_planar(pixels: np.ndarray) -> np.ndarray:
    """Return a copy of the same shape in which each channel is contiguous.

    NumPy keeps that layout, and broadcasts a mask over it several times faster.
    """
    return np.array(pixels.transpose(2, 0, 1), order="C").transpose(1, 2, 0)


def read_uncompressed_exr(path: Path, height: int, width: int) -> np.ndarray:
    """Read a float32 RGB scanline file, as `compat.add_exr_output` writes it, as a planar image."""
    # The file ends with its rows: a row number, a byte count, and the channels sorted by name.
    row = np.dtype([("y", "<i4"), ("size", "<i4"), ("bgr", "<f4", (3, width))])
    offset = max(path.stat().st_size - height * row.itemsize, 0)
    rows = np.fromfile(path, row, offset=offset)
    if not np.array_equal(rows["y"], np.arange(height)):
        raise RuntimeError(f"{path} is not a complete {width} x {height} image; is its disk full?")
    return to_planar(rows["bgr"].transpose(0, 2, 1)[..., ::-1])


def fill_image(image: Any, pixels: np.ndarray) -> None:
    rgba = np.empty((*pixels.shape[:2], 4), np.float32)
    for channel in range(3):  # one at a time is faster than broadcasting
        rgba[..., channel] = pixels[::-1, :, channel % pixels.shape[2]]
    rgba[..., 3] = 1
    image.pixels.foreach_set(rgba.ravel())
    image.update()


def create_image(width: int, height: int) -> Any:
    return bpy.data.images.new("Lumifarm", width, height, float_buffer=True, is_data=True)


@contextmanager
def _create_temporary_image(pixels: np.ndarray) -> Iterator[Any]:
    image = create_image(pixels.shape[1], pixels.shape[0])
    try:
        fill_image(image, pixels)
        yield image
    finally:
        bpy.data.images.remove(image)


class ImageEncoder:
    """Encodes the members of a shard, through files in `scratch_directory`."""

    def __init__(self, scratch_directory: Path, compression: str) -> None:
        self._scratch_directory = scratch_directory
        self._compression = compression.upper()
        self._scene = bpy.data.scenes.new("Lumifarm encoder")
        self._scene.render.dither_intensity = 0

    def encode_half_exr(self, pixels: np.ndarray) -> bytes:
        return self._encode_exr(pixels.clip(-HALF_MAX, HALF_MAX), "16", self._compression)

    def encode_float_exr(self, pixels: np.ndarray) -> bytes:
        return self._encode_exr(pixels, "32", "ZIP")

    def encode_mask_png(self, mask: np.ndarray) -> bytes:
        return self._encode_image(
            mask[..., None], file_format="PNG", color_mode="BW", color_depth="8"
        )

    def _encode_exr(self, pixels: np.ndarray, depth: str, codec: str) -> bytes:
        return self._encode_image(
            pixels, file_format="OPEN_EXR", color_mode="RGB", color_depth=depth, exr_codec=codec
        )

    def _encode_image(self, pixels: np.ndarray, **settings: str) -> bytes:
        for name, value in settings.items():
            setattr(self._scene.render.image_settings, name, value)
        path = self._scratch_directory / f"encoded{self._scene.render.file_extension}"
        with _create_temporary_image(pixels) as image:
            image.save_render(str(path), scene=self._scene)
        data = path.read_bytes()
        path.unlink()
        # Blender does not report a write that fails while it closes the file.
        if not (data.endswith(_PNG_END) if path.suffix == ".png" else _is_complete_exr(data)):
            raise RuntimeError(f"Blender wrote only {len(data)} bytes of {path}; is its disk full?")
        return data


def _is_complete_exr(data: bytes) -> bool:
    """Return whether the last chunk of a single-part scanline file ends at the end of `data`."""
    try:
        position = 8
        while data[position]:  # each attribute has a name, a type, a size and a value
            position = data.index(0, data.index(0, position) + 1) + 1
            position += 4 + struct.unpack_from("<I", data, position)[0]
        (first_offset,) = struct.unpack_from("<Q", data, position + 1)
        (last_offset,) = struct.unpack_from("<Q", data, max(first_offset - 8, position + 1))
        (chunk_size,) = struct.unpack_from("<I", data, last_offset + 4)
    except (IndexError, ValueError, OverflowError, struct.error):
        return False
    return first_offset > 0 and last_offset + 8 + chunk_size == len(data)
