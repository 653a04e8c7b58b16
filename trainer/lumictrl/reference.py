"""A run's summary of its training images: a grid of them, and their color in white light."""

from dataclasses import dataclass

import numpy as np
import torch

from trainer.imaging.grid import create_image_grid
from trainer.imaging.io import write_photo
from trainer.loop.checkpoint import Run
from trainer.loop.seeds import sample_rng
from trainer.lumictrl.foreground import get_surface_mask
from trainer.lumictrl.illuminants import ILLUMINANTS
from trainer.lumictrl.samples import Samples
from trainer.lumictrl.scene import compute_mean_cast, compute_mean_color, to_linear

MEASURED_ROOM_COUNT = 200
EXAMPLE_ROOM_COUNT = 6


@dataclass(frozen=True)
class Reference:
    """What `eval` measures against."""

    color: np.ndarray  # the foreground's mean in linear light, untinted
    mask: np.ndarray | None  # a photo's foreground; rooms have none in common

    @classmethod
    def load(cls, run: Run) -> "Reference":
        arrays = {name: tensor.numpy() for name, tensor in run.load_tensors("reference").items()}
        return cls(arrays["colour"], arrays.get("mask"))


def save_reference(run: Run, samples: Samples) -> None:
    """Store the run's `Reference`, and write `targets.png`."""
    is_photo = bool(samples.concept)
    colors, rows = [], []
    for number in range(1 if is_photo else MEASURED_ROOM_COUNT):
        scene = samples.source.sample_scene(sample_rng(0, number, "reference"))
        neutral = scene.render_image()
        mask = scene.foreground >= 0.5 if is_photo else get_surface_mask(neutral)
        colors.append(compute_mean_color(to_linear(neutral), mask))
        if number < EXAMPLE_ROOM_COUNT:
            tinted = [
                samples.create_images(scene, index).target for index in range(len(ILLUMINANTS))
            ]
            rows.append([neutral, scene.edges, np.dstack([scene.foreground] * 3), *tinted])
    tensors = {"colour": torch.tensor(compute_mean_cast(np.array(colors)))}
    run.save_tensors("reference", tensors | ({"mask": torch.tensor(mask)} if is_photo else {}))
    columns = ["neutral", "edges", "mask", *(f"{illuminant.kelvin}K" for illuminant in ILLUMINANTS)]
    write_photo(run.path / "targets.png", create_image_grid(rows, columns))
