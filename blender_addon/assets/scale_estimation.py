"""Estimates a room's meters per unit from its ceiling, furniture and stairs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightdata.errors import LumifarmError

from .room_measurement import Array, Faces, FloorLevel, find_floor_level

# Dimensions in real rooms, as log-normal mixtures of (weight, median in meters, sigma).
Mixture = tuple[tuple[float, float, float], ...]
_CEILINGS: Mixture = ((0.8, 2.8, 0.15), (0.2, 4.0, 0.45))
_SURFACES: Mixture = (
    (0.33, 0.44, 0.2),  # seats, beds and low tables
    (0.25, 0.74, 0.06),  # tables
    (0.08, 0.89, 0.05),  # worktops
    (0.12, 0.15, 0.5),  # plinths and the undersides of furniture
    (0.04, 3.0, 0.25),  # galleries
    (0.18, 1.0, 0.6),  # shelves and all the rest
)
_RISERS: Mixture = ((0.97, 0.175, 0.1), (0.03, 0.2, 1.5))
# Scale factors, with the unit's name and its log prior relative to meters.
_UNITS = {
    1.0: ("meters", 0.0),
    0.001: ("millimeters", -1.0),
    0.01: ("centimeters", -1.0),
    0.0254: ("inches", -2.0),
    0.3048: ("feet", -3.0),
    0.1: ("decimeters", -3.0),
    100.0: ("", -2.0),  # an exporter treated meters as centimeters
    1000.0: ("", -2.0),
}
_DECLARED_UNIT_LOG_PRIOR = 0.5
_OTHER_FACTOR_LOG_PRIOR = -3.6
_MIN_CORRECTION = 1.5  # tall rooms in meters are more common than slightly oversized ones
_ORDINARY_HEIGHTS = (2.0, 4.2)
_TALL_HEIGHTS = (4.2, 6.0)  # of lofts and halls
_POSSIBLE_HEIGHTS = (1.8, 15.0)
_FURNITURE_WEIGHT = 5.0  # the equivalent number of independent measurements
_MIN_STEP_COUNT = 5
_OVERRIDE_HINT = "room_scale in the recipe, or Scale in the add-on, sets the meters per unit"


@dataclass(frozen=True)
class ScaleEstimate:
    factor: float  # meters per unit
    warning: str = ""  # empty for an ordinary room in meters


def infer_scale(triangles: NDArray[np.floating], unit: float = 1.0) -> ScaleEstimate:
    """Estimate the scale of (n, 3, 3) Z-up `triangles`. `unit` is the file's declared factor."""
    faces = Faces(triangles)
    level, unit = find_floor_level(faces), float(f"{unit:.6g}")
    if level is None:
        extent = float(np.ptp(faces.corners[..., 2])) if len(faces.areas) else 0.0
        for factor, name in ((unit, "the file's unit"), (1.0, "meters"))[unit == 1 :]:
            if _POSSIBLE_HEIGHTS[0] <= extent * factor <= _POSSIBLE_HEIGHTS[1]:
                assumption = f"found no floor with walls, so assumed {name}"
                return ScaleEstimate(factor, f"{assumption}; {_OVERRIDE_HINT}")
        raise LumifarmError(
            f"the model is {extent:.3g} units tall and has no floor with walls from which to "
            f"estimate its scale; if it is a room, {_OVERRIDE_HINT}"
        )
    low, high = _ORDINARY_HEIGHTS
    metric = [factor for factor in (1.0, 0.01, 0.001) if low <= level.height * factor <= high]
    if metric == [1.0]:
        return ScaleEstimate(1.0)
    factor = metric[0] if metric else _find_likeliest_factor(faces, level, unit)
    height = f"{level.height * factor:.1f} m high"
    if factor == 1:
        return ScaleEstimate(
            1.0, f"assumed meters, which makes the room {height}; {_OVERRIDE_HINT}"
        )
    name = _UNITS.get(factor, ("",))[0]
    assumption = f"assumed {name}" if name else f"scaled by {factor:g}"
    return ScaleEstimate(factor, f"{assumption}, which makes the room {height}; {_OVERRIDE_HINT}")


def _find_likeliest_factor(faces: Faces, level: FloorLevel, unit: float) -> float:
    other_factors = np.geomspace(*_POSSIBLE_HEIGHTS, 200) / level.height
    other_factors = other_factors[np.abs(np.log(other_factors)) > np.log(_MIN_CORRECTION)]
    log_priors = {float(f"{factor:.2g}"): _OTHER_FACTOR_LOG_PRIOR for factor in other_factors}
    log_priors |= {factor: log_prior for factor, (_, log_prior) in _UNITS.items()}
    log_priors |= {unit: _DECLARED_UNIT_LOG_PRIOR} if unit != 1 else {}
    factors = np.array(list(log_priors))
    scores = np.array(list(log_priors.values())) + _compute_log_density(
        level.height * factors, _CEILINGS
    )

    heights, areas, centers = _find_horizontal_surfaces(faces, level)
    riser, on_stairs = _find_stairs(heights, areas, centers)
    if riser:
        scores += _compute_log_density(riser * factors, _RISERS)
    furniture = ~on_stairs & ~_find_stacked_surfaces(areas, centers, level.height)
    furniture &= (heights > 0.03 * level.height) & (heights < 0.8 * level.height)
    heights, areas = heights[furniture], areas[furniture]
    fullness = min(areas.sum() / (0.3 * level.height**2), 1)
    is_tall = _TALL_HEIGHTS[0] < level.height < _TALL_HEIGHTS[1]
    if is_tall and unit == 1 and not riser and fullness < 1:
        return 1.0  # a shelf or two would fit a table's height at some scale, by chance
    if furniture.any():
        log_likelihoods = _compute_log_density(factors[:, None] * heights, _SURFACES)
        scores += _FURNITURE_WEIGHT * fullness * np.average(log_likelihoods, axis=1, weights=areas)
    return float(factors[scores.argmax()])


def _compute_log_density(meters: Array, mixture: Mixture) -> Array:
    weights, medians, spreads = np.array(mixture).T
    distances = np.log(meters[..., None] / medians) / spreads
    terms = np.log(weights / spreads / np.sqrt(2 * np.pi)) - distances**2 / 2
    return np.asarray(np.logaddexp.reduce(terms, axis=-1))


def _find_horizontal_surfaces(faces: Faces, level: FloorLevel) -> tuple[Array, Array, Array]:
    """Return the height above the floor, area and XY center of each horizontal surface."""
    heights = faces.centers[:, 2] - level.floor
    margin = level.height / 2
    near = ((faces.centers > level.low - margin) & (faces.centers < level.high + margin))[:, :2]
    selected = near.all(axis=1) & (np.abs(faces.normals[:, 2]) > 0.98)
    selected &= (heights > 0) & (heights < level.height)
    bins = (heights[selected] / level.height * 400).astype(int)
    weights = faces.areas[selected]
    areas = np.bincount(bins, weights)
    used = areas > 1e-3 * level.height**2
    sums = [np.bincount(bins, weights * values)[used] for values in faces.centers[selected].T]
    means = np.stack(sums, axis=1) / areas[used, None]
    return means[:, 2] - level.floor, areas[used].astype(float), means[:, :2]


def _find_stacked_surfaces(areas: Array, centers: Array, height: float) -> NDArray[np.bool_]:
    """Return a mask of shelves and the slats of blinds, which can be at any height."""
    above = np.linalg.norm(centers - centers[:, None], axis=2) < 0.05 * height
    is_similar = np.abs(np.log(areas / areas[:, None])) < 0.7
    return np.asarray((above & is_similar).sum(axis=1) >= 5)


def _find_stairs(heights: Array, areas: Array, centers: Array) -> tuple[float, NDArray[np.bool_]]:
    """Return the step height of the longest flight (0 if none) and a mask of its surfaces.

    Treads are evenly spaced like shelves, but each is offset horizontally from the previous one.
    """
    rises = heights - heights[:, None]
    strides = np.linalg.norm(centers - centers[:, None], axis=2)
    is_similar = np.abs(np.log(areas / areas[:, None])) < 0.8
    step = (strides > 0.8 * rises) & (strides < 2.6 * rises) & is_similar
    longest_flight: list[int] = []
    for first, second in np.argwhere(step):
        flight, rise = [first, second], rises[first, second]
        while (next_steps := step[flight[-1]] & (np.abs(rises[flight[-1]] / rise - 1) < 0.1)).any():
            flight.append(next_steps.argmax())
        longest_flight = max(longest_flight, flight, key=len)
    if len(longest_flight) < _MIN_STEP_COUNT:
        return 0.0, np.zeros(len(heights), bool)
    riser = float(np.diff(heights[longest_flight]).mean())
    near_treads = (
        np.linalg.norm(centers[:, None] - centers[longest_flight], axis=2).min(axis=1) < 3 * riser
    )
    return riser, near_treads
