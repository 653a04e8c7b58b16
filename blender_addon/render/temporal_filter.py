"""Sharing samples between the frames of a view.

Bounced light and soft shadows change smoothly as a mover travels, so each pixel is fitted with a
straight line through its values in nearby frames.
"""

from collections.abc import Sequence

import numpy as np

from lightdata.photometry import compute_luminance
from lightdata.records import Pose

from ..core.morphology import box_blur, get_window

_SIGMA_METERS = 0.25  # of travel: the Gaussian width of the fit
_MAX_SIGMA_FRAMES = 4.0
_MIN_SQUARED_Z_SCORE = 9.0  # by which a patch of a frame must differ from the fit to replace it


def compute_filter_weights(poses: Sequence[Pose], radius: float) -> np.ndarray:
    """Row f holds each frame's weight in the estimate of frame f. `radius` is the mover's."""
    locations = np.array([pose.location for pose in poses])
    rotations = np.array([pose.rotation for pose in poses])
    rotations /= np.linalg.norm(rotations, axis=1, keepdims=True)
    turns = 2 * np.arccos(np.abs((rotations[1:] * rotations[:-1]).sum(axis=1)).clip(0, 1))
    steps = np.linalg.norm(np.diff(locations, axis=0), axis=1) + radius * turns
    steps = np.maximum(steps / _SIGMA_METERS, 1 / _MAX_SIGMA_FRAMES)
    times = np.concatenate([[0], np.cumsum(steps)])
    offsets = times[None, :] - times[:, None]
    kernel = np.exp(-0.5 * offsets**2) * (np.abs(offsets) < 3)
    s0, s1, s2 = ((kernel * offsets**power).sum(axis=1, keepdims=True) for power in range(3))
    weights = kernel * (s2 + 1e-6 - s1 * offsets)
    return weights / (s0 * (s2 + 1e-6) - s1**2)


def compute_variance_fractions(weights: np.ndarray) -> np.ndarray:
    """Return the fraction of each frame's variance that remains after filtering."""
    return (weights**2).sum(axis=1)


def filter_frame(
    frames: Sequence[np.ndarray], excluded: Sequence[np.ndarray], weights: np.ndarray, index: int
) -> np.ndarray:
    """Return the estimate of frame `index`. No frame shares its `excluded` pixels."""
    samples, row = frames[index], weights[index].astype(np.float32)
    others = [other for other in np.flatnonzero(row) if other != index]
    if not others:
        return samples
    filtered = row[index] * samples
    for other in others:
        filtered += row[other] * frames[other]
    for other in others:
        # Replace the other frame's excluded pixels with their mean in the frames that share them.
        window = get_window(excluded[other])
        y, x = np.nonzero(excluded[other][window])
        y, x = y + window[0].start, x + window[1].start
        total, weight_sum = np.zeros((len(y), 3), np.float32), np.full(len(y), 1e-12, np.float32)
        for source in {index, *np.flatnonzero(weights[other])}:
            weight = (abs(float(weights[other, source])) + 1e-6) * ~excluded[source][y, x]
            total += weight[:, None] * frames[source][y, x]
            weight_sum += weight
        filtered[y, x] += row[other] * (total / weight_sum[:, None] - frames[other][y, x])
    np.copyto(filtered, samples, where=excluded[index][..., None])
    return reject_biased_estimate(filtered, samples)


def reject_biased_estimate(filtered: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Return `filtered`, but a frame's own `samples` wherever a patch of them disagrees with it."""
    residual = samples - filtered
    error = compute_luminance(residual)
    squared_error, rejection = error * error, np.zeros_like(error)
    for radius in (2, 5):
        bias = box_blur(error, radius) ** 2 + np.float32(1e-30)
        variance = np.maximum(box_blur(squared_error, radius) - bias, 1e-20)
        scale = _MIN_SQUARED_Z_SCORE / (2 * radius + 1) ** 2
        np.maximum(rejection, 1 - np.minimum(scale * variance, bias) / bias, out=rejection)
    residual *= box_blur(rejection, 1)[..., None]
    residual += filtered
    return residual
