"""Captioned image grids."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lightdata.photometry import to_bytes

GAP = 2
CAPTION_HEIGHT = 18


def create_image_grid(
    rows: Sequence[Sequence[np.ndarray]], columns: Sequence[str] = (), labels: Sequence[str] = ()
) -> np.ndarray:
    """Tile H x W x 3 images in [0, 1], with `columns` above the grid and `labels` to its left."""
    font = ImageFont.load_default(12)
    images = [image for row in rows for image in row]
    widths = [image.shape[1] for image in images] + [font.getlength(text) for text in columns]
    width = int(max(widths)) + GAP
    height = max(image.shape[0] for image in images) + GAP
    left = int(max((font.getlength(text) + 4 * GAP for text in labels), default=0))
    top = CAPTION_HEIGHT if columns else 0
    size = (left + width * max(len(row) for row in rows), top + height * len(rows))
    grid = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(grid)
    for x, text in enumerate(columns):
        draw.text((left + x * width, GAP), text, "black", font)
    for y, text in enumerate(labels):
        draw.text((GAP, top + y * height + GAP), text, "black", font)
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            grid.paste(Image.fromarray(to_bytes(image)), (left + x * width, top + y * height))
    return np.asarray(grid, dtype=np.float32) / 255
