"""Image quality against a converged render, and the quality target."""

from dataclasses import dataclass

import numpy as np

from blender_addon.core.morphology import dilate
from lightdata.photometry import compute_luminance, exposure, tone_map

WHOLE_MARGIN, CHANGED_MARGIN, ENERGY_MARGIN = 0.3, 1.0, 0.02  # dB, dB, fraction
MAX_TILE_NOISE_RATIO = 2.0
TILES_PER_SIDE = 8  # 16 px tiles at 128 px
# In tone-mapped values:
VISIBLE_CHANGE = 0.02
TILE_NOISE_FLOOR, TILE_RMSE_FLOOR = 0.008, 0.02
MASKING_CONTRAST = 0.1  # a 3 x 3 range of the reference that halves the noise counted there
SPECK_CONTRAST = 0.1


@dataclass(frozen=True)
class Score:
    whole: float  # PSNR in dB
    changed: float  # PSNR in dB, within the changed region
    energy: float  # over the reference's
    speck_fraction: float


@dataclass(frozen=True)
class WorstTile:
    ratio: float  # our error over the baseline's, or over the floor if that is larger
    index: tuple[int, ...]  # among the scored frames, row, column


@dataclass(frozen=True)
class Comparison:
    ours: Score
    baseline: Score
    tile_noise: WorstTile
    # Not in the target: denoised fireflies make it up to 3 between two seeds of a plain render.
    tile_rmse: WorstTile

    def list_failures(self) -> list[str]:
        """Return the names of the criteria of the quality target that are not met."""
        ours, baseline = self.ours, self.baseline
        criteria = {
            "whole": ours.whole >= baseline.whole - WHOLE_MARGIN,
            "changed": ours.changed >= baseline.changed - CHANGED_MARGIN,
            "energy": abs(ours.energy - 1) <= max(ENERGY_MARGIN, abs(baseline.energy - 1)),
            "tile noise": self.tile_noise.ratio <= MAX_TILE_NOISE_RATIO,
        }
        return [name for name, is_met in criteria.items() if not is_met]


def find_changed_region(ambient: np.ndarray, plate: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the mover's `mask`, shadows and reflections, from renders with and without it."""
    white = exposure(plate)
    difference = np.abs(tone_map(ambient, white) - tone_map(plate, white)).max(-1)
    return mask | (difference > VISIBLE_CHANGE)


def compare_images(
    ours: np.ndarray, baselines: np.ndarray, references: np.ndarray, changed: np.ndarray
) -> Comparison:
    """Images are (frames, height, width, 3), and `changed` is a mask for each frame."""
    white = exposure(references)
    expected = tone_map(references, white)
    glare = compute_luminance(references) > 20 * white[..., 0]
    room = ~np.stack([dilate(frame, 1) for frame in glare])  # bulbs would dominate the energy
    scores, noise_tiles, rmse_tiles = [], [], []
    for images in (ours, baselines):
        actual = tone_map(images, white)
        squared = ((actual - expected) ** 2).mean(-1)
        whole, within = (-10 * float(np.log10(part.mean())) for part in (squared, squared[changed]))
        energy = float(
            compute_luminance(images)[room].sum() / compute_luminance(references)[room].sum()
        )
        specks = _find_specks(compute_luminance(actual)) & _find_smooth_pixels(
            compute_luminance(expected)
        )
        scores.append(Score(whole, within, energy, float(specks.mean())))
        noise_tiles.append(_compute_tile_rms(_extract_noise(actual, expected) ** 2))
        rmse_tiles.append(_compute_tile_rms(squared))
    return Comparison(
        scores[0],
        scores[1],
        _find_worst_tile(noise_tiles[0] / np.maximum(noise_tiles[1], TILE_NOISE_FLOOR)),
        _find_worst_tile(rmse_tiles[0] / np.maximum(rmse_tiles[1], TILE_RMSE_FLOOR)),
    )


def _extract_noise(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the high-pass luminance error, attenuated where `expected` has contrast."""
    errors = compute_luminance(actual - expected)
    contrast = np.ptp(_stack_neighbors(compute_luminance(expected)), axis=0)
    return (errors - _stack_neighbors(errors).mean(0)) / (1 + contrast / MASKING_CONTRAST)


def _find_specks(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.median(_stack_neighbors(values), 0)) > SPECK_CONTRAST


def _find_smooth_pixels(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.median(_stack_neighbors(values), 0)) < SPECK_CONTRAST / 4


def _stack_neighbors(values: np.ndarray) -> np.ndarray:
    """Return each pixel's 3 x 3 neighborhood, as (9, frames, height, width)."""
    _, height, width = values.shape
    padded = np.pad(values, ((0, 0), (1, 1), (1, 1)), "reflect")
    return np.stack([padded[:, y : y + height, x : x + width] for y, x in np.ndindex(3, 3)])


def _compute_tile_rms(squares: np.ndarray) -> np.ndarray:
    for axis in (1, 2):
        parts = np.array_split(squares, TILES_PER_SIDE, axis)
        squares = np.stack([part.mean(axis) for part in parts], axis)
    return np.sqrt(squares)


def _find_worst_tile(ratios: np.ndarray) -> WorstTile:
    index = np.unravel_index(ratios.argmax(), ratios.shape)
    return WorstTile(float(ratios.max()), tuple(map(int, index)))
