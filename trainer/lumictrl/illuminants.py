"""The seven Planckian illuminants, and the temperatures between them."""

import itertools
import re
from dataclasses import dataclass

import numpy as np

from lightdata.errors import LumifarmError
from lightdata.photometry import kelvin_to_rgb
from lightdata.schema import format_suggestion

PRESET_KELVINS = (2850, 3300, 3800, 4500, 6500, 7000, 7500)
KELVIN_BY_NAME = {
    "tungsten": 2850,
    "fluorescent": 3800,
    "daylight": 5500,
    "cloudy": 6500,
    "shade": 7500,
}


@dataclass(frozen=True)
class Illuminant:
    kelvin: int

    @property
    def name(self) -> str:
        """The name that a user would write in a prompt."""
        names = [name for name, kelvin in KELVIN_BY_NAME.items() if kelvin == self.kelvin]
        return names[0] if names else f"{self.kelvin}K"

    @property
    def token(self) -> str:
        return f"<{self.kelvin}k>"

    @property
    def gains(self) -> np.ndarray:
        """The per-channel factors in linear Rec.709, normalized so that green is 1."""
        color = kelvin_to_rgb(self.kelvin)
        return color / color[1]

    def get_blend_weights(self) -> dict["Illuminant", float]:
        """Return weights over the presets, linear in 1 / kelvin, which is perceptually uniform."""
        if self in ILLUMINANTS:
            return {self: 1.0}
        warm, cool = next(
            pair for pair in itertools.pairwise(ILLUMINANTS) if self.kelvin < pair[1].kelvin
        )
        cool_weight = (1 / warm.kelvin - 1 / self.kelvin) / (1 / warm.kelvin - 1 / cool.kelvin)
        return {warm: 1 - cool_weight, cool: cool_weight}


ILLUMINANTS = tuple(map(Illuminant, PRESET_KELVINS))
NAMED_ILLUMINANTS = tuple(
    illuminant for illuminant in ILLUMINANTS if illuminant.name in KELVIN_BY_NAME
)


def parse_illuminants(texts: list[str]) -> list[Illuminant]:
    """Parse names, temperatures such as 4200K, or `all` for the presets."""
    illuminants: list[Illuminant] = []
    for text in texts:
        name = text.strip().lower()
        illuminants += ILLUMINANTS if name == "all" else [_parse_illuminant(name)]
    return list(dict.fromkeys(illuminants))


def _parse_illuminant(name: str) -> Illuminant:
    if name in KELVIN_BY_NAME:
        return Illuminant(KELVIN_BY_NAME[name])
    match = re.fullmatch(r"([0-9]{1,3}[, ]?[0-9]{3})(\.0*)?\s*°?\s*(k|kelvin)?", name)
    if not match:
        hint = format_suggestion(name, [*KELVIN_BY_NAME, "all", "a temperature such as 4200K"])
        raise LumifarmError(f"unknown illuminant {name!r}; {hint}")
    kelvin = int(re.sub("[, ]", "", match[1]))
    min_kelvin, max_kelvin = PRESET_KELVINS[0], PRESET_KELVINS[-1]
    if not min_kelvin <= kelvin <= max_kelvin:
        raise LumifarmError(
            f"{kelvin}K is outside the trained range, {min_kelvin}K to {max_kelvin}K"
        )
    return Illuminant(kelvin)
