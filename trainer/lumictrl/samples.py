"""Training samples: a scene under one of the seven illuminants, and its prompt."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trainer.loop.seeds import sample_rng
from trainer.lumictrl.config import Config
from trainer.lumictrl.illuminants import ILLUMINANTS
from trainer.lumictrl.photo_data import PhotoSource
from trainer.lumictrl.prompts import (
    TEMPLATES,
    append_illuminant,
    format_prompt,
    insert_concept_token,
)
from trainer.lumictrl.rendered_data import RenderedSource
from trainer.lumictrl.scene import WHITE, Scene

SceneSource = PhotoSource | RenderedSource


@dataclass(frozen=True)
class TrainingImages:
    target: np.ndarray  # H x W x 3 sRGB
    edges: np.ndarray  # H x W x 3
    foreground: np.ndarray  # H x W


@dataclass(frozen=True)
class Sample:
    illuminant: int  # an index into ILLUMINANTS
    prompt: str
    noise_number: int
    noise_level: float  # from 0 to 1
    images: TrainingImages | None  # None for a photo, whose seven images are encoded once


def sample_noise_level(rng: np.random.Generator, shift: float) -> float:
    """Sample a noise level. A `shift` above 1 favors the noisiest steps, which determine color."""
    uniform = rng.random()
    return shift * uniform / (1 + (shift - 1) * uniform)


@lru_cache(maxsize=1)
def _sample_room_scene(source: RenderedSource, seed: int, number: int) -> Scene:
    """Cached, because with `shared_noise` seven consecutive samples show the same scene."""
    return source.sample_scene(sample_rng(seed, number, "room"))


@dataclass(frozen=True)
class Samples:
    source: SceneSource
    concept: str
    config: Config

    def __getitem__(self, number: int) -> Sample:
        method, seed = self.config.method, self.config.train.seed
        cycle_number, illuminant = divmod(number, len(ILLUMINANTS))
        noise_number = cycle_number if method.shared_noise else number
        rng = sample_rng(seed, noise_number)
        prompt = format_prompt(self.concept, TEMPLATES[rng.integers(len(TEMPLATES))])
        prompt = append_illuminant(
            insert_concept_token(prompt, self.concept), ILLUMINANTS[illuminant].token
        )
        images = None
        if isinstance(self.source, RenderedSource):
            images = self.create_images(
                _sample_room_scene(self.source, seed, noise_number), illuminant
            )
        return Sample(
            illuminant, prompt, noise_number, sample_noise_level(rng, method.noise_shift), images
        )

    def create_images(self, scene: Scene, illuminant: int) -> TrainingImages:
        gains = ILLUMINANTS[illuminant].gains if self.config.method.temperature_mapping else WHITE
        return TrainingImages(scene.render_image(gains), scene.edges, scene.foreground)
