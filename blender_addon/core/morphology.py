"""Pixel masks, and the filters that grow, smooth and resample them.

Every filter keeps the memory layout of its input, so planar images stay planar.
"""

import numpy as np

Window = tuple[slice, slice]  # rows, columns


def box_blur(image: np.ndarray, radius: int) -> np.ndarray:
    """Return the mean over the square around each pixel. The cost grows with `radius`."""
    image = image.astype(np.float32, copy=False)
    for _ in range(2):
        size, total = len(image), image.copy(order="K")
        for step in range(1, radius + 1):
            total[step:] += image[:-step]
            total[:-step] += image[step:]
        index = np.arange(size, dtype=np.float32)
        counts = np.minimum(index, radius) + np.minimum(index[::-1], radius) + 1
        total *= (1 / counts).reshape(-1, *[1] * (image.ndim - 1))
        image = total.swapaxes(0, 1)
    return image


def downsample(image: np.ndarray, factor: int) -> np.ndarray:
    """Return the mean of each `factor` x `factor` block. Blocks at the far edges are smaller."""
    for _ in range(2):
        total = image[::factor].astype(np.float32, order="K")
        for offset in range(1, factor):
            rows = image[offset::factor]
            total[: len(rows)] += rows
        total[:-1] /= factor
        total[-1] /= (len(image) - 1) % factor + 1
        image = total.swapaxes(0, 1)
    return image


def upsample(mask: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    return mask.repeat(factor, axis=1).repeat(factor, axis=0)[: shape[0], : shape[1]]


def compute_line_response(image: np.ndarray, radius: int) -> np.ndarray:
    """Return the largest absolute mean along a straight line centered on each pixel."""
    height, width = image.shape
    padded, response = np.pad(image, radius), np.zeros_like(image)
    for angle in np.linspace(0, np.pi, 2 * radius, endpoint=False):
        step = np.array([np.sin(angle), np.cos(angle)])
        offsets = np.outer(np.arange(-radius, radius + 1), step / np.abs(step).max())
        total = np.zeros_like(image)
        for y, x in radius + np.rint(offsets).astype(int):
            total += padded[y : y + height, x : x + width]
        np.maximum(response, np.abs(total, out=total), out=response)
    return response / (2 * radius + 1)


def dilate(mask: np.ndarray, radius: int) -> np.ndarray:
    for _ in range(2):
        grown = mask.copy(order="K")
        for step in range(1, radius + 1):
            grown[step:] |= mask[:-step]
            grown[:-step] |= mask[step:]
        mask = grown.swapaxes(0, 1)
    return mask


def remove_isolated_pixels(mask: np.ndarray, min_count: int) -> np.ndarray:
    """Keep the pixels whose 3 x 3 neighborhood holds at least `min_count` pixels of `mask`."""
    return mask & (9 * box_blur(mask, 1) > min_count - 0.5)


def get_bounding_box(mask: np.ndarray) -> tuple[int, int, int, int] | None:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not rows.size:
        return None
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def get_window(mask: np.ndarray, margin: int = 0) -> Window:
    """Return the slices of the bounding box of `mask`, grown by `margin` within the image."""
    left, top, right, bottom = get_bounding_box(mask) or (0, 0, 1, 1)
    height, width = mask.shape
    return (
        slice(max(top - margin, 0), min(bottom + margin, height)),
        slice(max(left - margin, 0), min(right + margin, width)),
    )


def find_row_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, start column and end column of each horizontal run of pixels."""
    padded = np.pad(mask, ((0, 0), (1, 1)))
    edges = np.flatnonzero(padded[:, 1:] != padded[:, :-1])
    rows, columns = np.divmod(edges, mask.shape[1] + 1)
    return rows[::2], columns[::2], columns[1::2]


def erode(mask: np.ndarray, radius: int) -> np.ndarray:
    return ~dilate(~mask, radius)


def flood_fill(mask: np.ndarray, seed: tuple[int, int]) -> np.ndarray:
    """Return the 4-connected region of `mask` that contains `seed`. Each step fills whole runs."""
    run_labels = [_label_row_runs(mask), _label_row_runs(mask.T).T]
    region = np.zeros_like(mask)
    region[seed] = mask[seed]
    pixel_count = 0
    while pixel_count != (pixel_count := int(region.sum())):
        for labels in run_labels:
            is_run_reached = np.zeros(mask.size + 1, bool)
            is_run_reached[labels[region]] = True
            region = is_run_reached[labels]
    return region


def _label_row_runs(mask: np.ndarray) -> np.ndarray:
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    return np.cumsum(starts).reshape(mask.shape) * mask
