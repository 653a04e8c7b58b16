"""Boxes and points, in pixels from the top left of the upright image or as fractions of it."""

import math
import re

import numpy as np

from lightdata.errors import LumifarmError
from lightdata.records import Box

Point = tuple[int, int]
Size = tuple[int, int]  # width, height
Shape = tuple[int, int]  # height, width
# x0, y0, x1, y1 as fractions of the width and height
NormalizedBox = tuple[float, float, float, float]


def parse_box(text: str, size: Size) -> Box:
    """Parse and validate "X0,Y0,X1,Y1". X1 and Y1 are exclusive."""
    x0, y0, x1, y1 = _parse_pixels(text, "X0,Y0,X1,Y1")
    return validate_box((x0, y0, x1, y1), size)


def validate_box(box: Box, size: Size) -> Box:
    x0, y0, x1, y1 = box
    text = f"{x0},{y0},{x1},{y1}"
    if not (x0 < x1 and y0 < y1):
        raise LumifarmError(f"the box {text} is empty; give its top left, then its bottom right")
    if x0 < 0 or y0 < 0 or x1 > size[0] or y1 > size[1]:
        raise LumifarmError(f"the box {text} extends outside the {size[0]}x{size[1]} image")
    return box


def parse_point(text: str, size: Size) -> Point:
    x, y = _parse_pixels(text, "X,Y")
    if not (0 <= x < size[0] and 0 <= y < size[1]):
        raise LumifarmError(f"the point {text} is outside the {size[0]}x{size[1]} image")
    return x, y


def _parse_pixels(text: str, expected_format: str) -> list[int]:
    parts = re.split(r"\s*[,;]\s*|\s+", text.strip("()[] \t\r\n"))
    try:
        numbers = [float(part) for part in parts]
        is_normalized = all(0 <= number <= 1 for number in numbers) and any(n % 1 for n in numbers)
        if len(numbers) == len(expected_format.split(",")) and not is_normalized:
            return [round(number) for number in numbers]
    except (ValueError, OverflowError):
        pass
    raise LumifarmError(f"{text!r} is not {expected_format} in pixels")


def get_bounding_box(mask: np.ndarray) -> Box:
    """Return the bounding box of a non-empty mask."""
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def normalize_box(box: Box, window: Box) -> NormalizedBox:
    """Convert a box in pixels to fractions of `window`, clipped to that window."""
    left, top, right, bottom = window
    fractions = (np.array(box) - [left, top] * 2) / ([right - left, bottom - top] * 2)
    x0, y0, x1, y1 = fractions.clip(0, 1).tolist()
    return x0, y0, x1, y1


def to_pixel_box(region: NormalizedBox, shape: Shape) -> Box:
    """Return the smallest box in pixels that contains `region`."""
    x0, y0, x1, y1 = (round(v * side, 4) for v, side in zip(region, shape[::-1] * 2, strict=True))
    return math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)
