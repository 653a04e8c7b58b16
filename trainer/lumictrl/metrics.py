"""Estimating an image's illuminant by white balance, and its distance from the requested one."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from skimage.color import rgb2xyz, xyz2lab
from skimage.metrics import structural_similarity

from lightdata.errors import LumifarmError
from lightdata.photometry import normalize_luminance
from lightdata.schema import format_suggestion
from trainer.lumictrl.scene import compute_mean_cast, compute_mean_color, to_linear, to_srgb

# Takes a linear image and its foreground, and returns the image under white light.
WhiteBalance = Callable[[np.ndarray, np.ndarray], np.ndarray]

MINKOWSKI_POWERS = {"grey-world": 1, "shades-of-grey": 6}
KNOWN_COLOR = "known-colour"


@dataclass(frozen=True)
class IlluminantEstimate:
    """The estimated illuminant of one image."""

    color: np.ndarray  # in linear light
    ssim: float = 1.0  # between the image and its white-balanced self


@dataclass(frozen=True)
class Score:
    """Metrics averaged over several images."""

    angular_error: float  # degrees
    bias: float  # the angular error of their mean light, in which the object colors cancel
    mse: float  # in CIELAB, between the two illuminants at equal luminance
    ssim: float
    warmth: float


def create_white_balance(name: str, known_color: np.ndarray | None) -> WhiteBalance:
    """Return a built-in estimator, or a `module:function` that white-balances sRGB pixels."""
    if ":" in name:
        try:
            function = pkgutil.resolve_name(name.strip())
        except (ImportError, AttributeError, ValueError) as error:
            raise LumifarmError(f"cannot import the estimator {name}: {error}") from None
        return lambda linear, mask: to_linear(
            _validate_estimator_output(function(to_srgb(linear)), linear, name)
        )
    name = name.strip().lower().replace("_", "-").replace("gray", "grey").replace("color", "colour")
    if name == KNOWN_COLOR and known_color is not None:
        return lambda linear, mask: _divide_by_cast(
            linear, compute_mean_color(linear, mask) / known_color
        )
    if name in MINKOWSKI_POWERS:
        power = MINKOWSKI_POWERS[name]
        return lambda linear, mask: _divide_by_cast(
            linear, np.mean(linear.astype(float) ** power, axis=(0, 1)) ** (1 / power)
        )
    choices = [*([KNOWN_COLOR] if known_color is not None else []), *MINKOWSKI_POWERS]
    raise LumifarmError(f"unknown estimator {name!r}; {format_suggestion(name, choices)}")


def _validate_estimator_output(result: object, like: np.ndarray, name: str) -> np.ndarray:
    pixels = np.asarray(result)
    if pixels.shape != like.shape or pixels.dtype.kind != "f" or not np.isfinite(pixels).all():
        raise LumifarmError(f"{name} must return H x W x 3 floats in [0, 1], like its input")
    return pixels


def _divide_by_cast(linear: np.ndarray, cast: np.ndarray) -> np.ndarray:
    cast = cast.clip(1e-5)
    return linear * (cast[1] / cast)


def compute_angle(first: np.ndarray, second: np.ndarray) -> float:
    """Return the angle between two colors, in degrees."""
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second)))


def compute_warmth(color: np.ndarray) -> float:
    """Return the ratio of red to blue, in stops."""
    return float(np.log2(color[0] / color[2]))


def estimate_illuminant(
    image: np.ndarray, mask: np.ndarray, balance: WhiteBalance
) -> IlluminantEstimate:
    """Estimate the illuminant as the ratio of the foreground to its white-balanced version."""
    linear = to_linear(image)
    balanced = balance(linear, mask)
    _, similarity = structural_similarity(
        image, to_srgb(balanced).astype(image.dtype), data_range=1, channel_axis=2, full=True
    )
    color = compute_mean_color(linear, mask) / compute_mean_color(balanced, mask)
    return IlluminantEstimate(color, float(similarity[mask].mean()))


def score_estimates(estimates: Sequence[IlluminantEstimate], gains: np.ndarray) -> Score:
    colors = np.array([image_estimate.color for image_estimate in estimates], float)
    mean_light = compute_mean_cast(colors)
    labs = xyz2lab(normalize_luminance(np.vstack([gains, colors])) @ rgb2xyz(np.eye(3)))
    return Score(
        angular_error=float(np.mean([compute_angle(color, gains) for color in colors])),
        bias=compute_angle(mean_light, gains),
        mse=float(np.mean((labs[1:] - labs[0]) ** 2)),
        ssim=float(np.mean([image_estimate.ssim for image_estimate in estimates])),
        warmth=compute_warmth(mean_light),
    )


def average_scores(scores: Sequence[Score]) -> Score:
    return Score(*np.mean([astuple(run_score) for run_score in scores], axis=0).tolist())
