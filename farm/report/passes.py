"""Encodes a frame's HDR passes as JSONP, the only data that a file:// page can load."""

import base64
import json
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from lightdata.reader import Frame

# A half float that keeps 7 of its 10 fraction bits is within 0.4%, or half an 8-bit level.
DROPPED_BITS = 3
_MAX_VALUE = 60_000.0  # low enough not to round up to infinity


@dataclass(frozen=True)
class Passes:
    ambient: np.ndarray
    direct: np.ndarray | None
    mask: np.ndarray | None

    def downsample_to(self, size: int) -> "Passes":
        """Average in linear light, so that the relighting law also holds for the result."""
        if size == len(self.ambient):
            return self
        direct = None if self.direct is None else _downsample_image(self.direct, size)
        mask = None
        if self.mask is not None:
            mask = _downsample_image(self.mask[..., None], size)[..., 0] >= 0.5
        return Passes(_downsample_image(self.ambient, size), direct, mask)

    def sum_lighting(self) -> np.ndarray:
        return self.ambient if self.direct is None else self.ambient + self.direct

    def to_jsonp(self) -> bytes:
        return encode_jsonp(
            {
                "ambient": _encode_pass(self.ambient),
                "direct": None if self.direct is None else _encode_pass(self.direct),
                "mask": None if self.mask is None else _compress_to_base64(self.mask.tobytes()),
            }
        )


def read_passes(frame: Frame) -> Passes:
    direct = frame.direct() if frame.has_member("direct.exr") else None
    return Passes(frame.ambient(), direct, None if frame.number is None else frame.mask())


def encode_jsonp(value: Any) -> bytes:
    return f"deliver({json.dumps(value, separators=(',', ':'))});".encode()


def _downsample_image(image: np.ndarray, size: int) -> np.ndarray:
    planes = (Image.fromarray(plane.astype(np.float32)) for plane in np.moveaxis(image, -1, 0))
    resized = (plane.resize((size, size), Image.Resampling.BOX) for plane in planes)
    return np.dstack([np.asarray(plane) for plane in resized])


def _encode_pass(image: np.ndarray) -> str:
    """Delta-encode along both axes, with all low bytes before all high bytes. See loader.js."""
    bits = np.nan_to_num(image).clip(0, _MAX_VALUE).astype(np.float16).view(np.uint16) & 0x7FFF
    codes = (bits + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS
    codes[1:] -= codes[:-1].copy()
    codes[:, 1:] -= codes[:, :-1].copy()
    codes += 128  # small deltas of either sign then have the same high byte
    low_bytes, high_bytes = codes.astype(np.uint8), (codes >> 8).astype(np.uint8)
    return _compress_to_base64(low_bytes.tobytes() + high_bytes.tobytes())


def _compress_to_base64(data: bytes) -> str:
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(compressor.compress(data) + compressor.flush()).decode()
