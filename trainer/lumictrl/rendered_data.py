"""Training scenes from rendered passes, lit so that the illuminant label is accurate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lightdata.errors import LumifarmError
from lightdata.photometry import compute_luminance, exposure
from lightdata.reader import Dataset, Frame, View
from trainer.imaging.resizing import resize_array
from trainer.lumictrl.config import RoomsConfig
from trainer.lumictrl.scene import Scene
from trainer.lumictrl.white_balance import remove_color_cast, remove_shade_tint

MAX_SAMPLING_ATTEMPTS = 1000
LIT_RANGE = (0.02, 1.0)  # of white: darker surfaces show no color, and brighter ones clip
MIN_LIT_FRACTION = 0.1  # of the image
MIN_AMBIENT_SCALE = 0.03
MAX_GAIN_STOPS = 1.0


def _get_lamp_frames(view: View) -> list[Frame]:
    return view.usable_frames if view.record.kind == "fixture" else []


class RenderedSource:
    """Samples scenes from the usable fixture frames of one or more datasets."""

    def __init__(self, datasets: Sequence[Dataset], config: RoomsConfig, resolution: int) -> None:
        self.datasets, self.config, self.resolution = datasets, config, resolution
        for dataset in datasets:
            if not any(map(_get_lamp_frames, dataset)):
                location = dataset.store.location
                raise LumifarmError(f"{location} has no finished training view with a lamp")

    def sample_scene(self, rng: np.random.Generator) -> Scene:
        sizes = np.array([len(dataset) for dataset in self.datasets])
        for _ in range(MAX_SAMPLING_ATTEMPTS):
            dataset = self.datasets[rng.choice(len(sizes), p=sizes / sizes.sum())]
            frames = _get_lamp_frames(dataset[int(rng.integers(len(dataset)))])
            if not frames:
                continue
            passes = Passes.read(frames[rng.integers(len(frames))], self.resolution)
            if passes.surfaces.any() and (scene := self._light_scene(passes.balance_white(), rng)):
                return scene
        raise LumifarmError(
            f"none of {MAX_SAMPLING_ATTEMPTS} frames has enough lit surface "
            f"with rooms.light = {self.config.light}"
        )

    def _light_scene(self, passes: "Passes", rng: np.random.Generator) -> Scene | None:
        light = self.config.light
        if light == "lamp" or (light == "both" and rng.random() < 0.5):
            return passes.tint_lamp(self.config.lamp_share)
        return passes.tint_all(gain=2 ** rng.uniform(-MAX_GAIN_STOPS, MAX_GAIN_STOPS))


@dataclass(frozen=True)
class Passes:
    ambient: np.ndarray
    direct: np.ndarray
    surfaces: np.ndarray  # a mask of everything but the lamp

    @classmethod
    def read(cls, frame: Frame, resolution: int) -> "Passes":
        size = (resolution, resolution)
        ambient, direct = (
            resize_array(layer, size).clip(0) for layer in (frame.ambient(), frame.direct())
        )
        return cls(ambient, direct, resize_array(frame.mask(), size) < 0.05)

    def balance_white(self) -> "Passes":
        direct = remove_shade_tint(self.direct, self.ambient, self.surfaces)
        return Passes(remove_color_cast(self.ambient, direct, self.surfaces), direct, self.surfaces)

    def tint_all(self, gain: float) -> Scene | None:
        light = self.ambient + gain * self.direct
        return _create_exposed_scene(light, np.zeros_like(light), self.surfaces)

    def tint_lamp(self, lamp_fraction: float) -> Scene | None:
        """Dim the white ambient until the lamp dominates most surfaces; only those count as lit."""
        ambient_luminance, direct_luminance = (
            compute_luminance(self.ambient),
            compute_luminance(self.direct),
        )
        # For each pixel, the maximum ambient scale at which the lamp contributes `lamp_fraction`.
        max_alpha = direct_luminance * (1 / lamp_fraction - 1) / ambient_luminance.clip(1e-9)
        alpha = float(np.quantile(max_alpha[self.surfaces], 0.2).clip(MIN_AMBIENT_SCALE, 1))
        dominated = self.surfaces & (max_alpha >= alpha)
        if dominated.sum() < self.surfaces.sum() / 2:
            return None
        return _create_exposed_scene(self.direct, alpha * self.ambient, dominated)


def _create_exposed_scene(
    tinted: np.ndarray, untinted: np.ndarray, surfaces: np.ndarray
) -> Scene | None:
    white = exposure(tinted + untinted)
    luminance = compute_luminance((tinted + untinted) / white)
    lit = surfaces & (luminance > LIT_RANGE[0]) & (luminance < LIT_RANGE[1])
    if lit.mean() < MIN_LIT_FRACTION:
        return None
    return Scene(tinted / white, lit.astype(np.float32), untinted / white)
