"""LumiCtrl's settings and presets."""

from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal

from lightdata.errors import LumifarmError
from lightdata.schema import Between
from trainer.data.config import DatasetChecks
from trainer.loop.config import Fraction, LoopConfig, NonNegativeFloat, PositiveInt
from trainer.pretrained import SAM, resolve_model_name

KIND = "lumictrl"


@dataclass(frozen=True)
class ModelConfig:
    base: str = "stable-diffusion-v1-5/stable-diffusion-v1-5"  # empty: train a small one first
    controlnet: str = "lllyasviel/control_v11p_sd15_canny"  # empty: the base's own `controlnet/`
    sam: str = SAM
    resolution: Annotated[int, Between(8, 2048)] = 512

    def __post_init__(self) -> None:
        if self.resolution % 8:
            raise LumifarmError(f"model.resolution must be a multiple of 8, not {self.resolution}")


@dataclass(frozen=True)
class MethodConfig:
    temperature_mapping: bool = True
    edge_guidance: bool = True
    masked_loss: bool = True
    foreground_weight: Fraction = 0.2  # the paper's lambda; the background gets the rest
    train_attention: bool = True
    token_rate_factor: NonNegativeFloat = 1.0  # the tokens' learning rate over the attention's
    keep_highlights: bool = False  # lower a photo's exposure where a tint would clip it
    shared_noise: bool = False  # seven consecutive samples differ only in their illuminant
    noise_shift: Annotated[float, Between(0.1, 100)] = 1.0  # above 1 samples noisier timesteps


@dataclass(frozen=True)
class RoomsConfig:
    """Training from shards."""

    light: Literal["lamp", "all", "both"] = "both"  # what is tinted
    lamp_share: Annotated[float, Between(0.5, 0.99)] = 0.85  # of the light, to count as dominant
    lit_weight: Fraction = 0.9  # replaces `method.foreground_weight`


@dataclass(frozen=True)
class BaseConfig:
    """The small model that substitutes for Stable Diffusion."""

    steps: PositiveInt = 800
    batch_size: Annotated[int, Between(1, 4096)] = 8
    learning_rate: NonNegativeFloat = 3e-3
    width: Literal[8, 16, 32, 64] = 16


@dataclass(frozen=True)
class SamplingConfig:
    scheduler: Literal["ddpm", "ddim"] = "ddpm"
    steps: Annotated[int, Between(1, 999)] = 200
    guidance: Annotated[float, Between(1, 50)] = 6.0
    batch_size: PositiveInt = 7
    seeds: Annotated[int, Between(1, 10000)] = 42  # in `eval`
    foreground: Literal["sam", "grabcut", "whole"] = "sam"  # in `eval`
    estimator: str = "shades-of-grey"  # in `eval`


@dataclass(frozen=True)
class Config:
    model: ModelConfig = field(default_factory=ModelConfig)
    method: MethodConfig = field(default_factory=MethodConfig)
    rooms: RoomsConfig = field(default_factory=RoomsConfig)
    base: BaseConfig = field(default_factory=BaseConfig)
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    train: LoopConfig = LoopConfig(  # noqa: RUF009
        steps=3000, batch_size=2, learning_rate=1e-5, validate_every=1000
    )
    data: DatasetChecks = field(default_factory=DatasetChecks)

    mutable_on_resume: ClassVar = {"sampling", "data"}

    def resolve_model_paths(self) -> "Config":
        """Return a copy whose models are hub names or absolute paths."""
        base, controlnet = (
            resolve_model_name(self.model.base),
            resolve_model_name(self.model.controlnet),
        )
        return replace(self, model=replace(self.model, base=base, controlnet=controlnet))


PRESETS = {
    "tiny": Config(
        model=ModelConfig(base="", controlnet="", resolution=32),
        method=MethodConfig(
            foreground_weight=0.6,
            keep_highlights=True,
            shared_noise=True,
            noise_shift=8.0,
            token_rate_factor=10.0,
        ),
        sampling=SamplingConfig(
            "ddim", 8, 1.0, seeds=16, foreground="grabcut", estimator="known-colour"
        ),
        train=LoopConfig(
            steps=400,
            batch_size=7,
            learning_rate=2e-3,
            weight_decay=0.0,
            warmup_steps=10,
            decay_steps=400,
            log_every=50,
            validate_every=100,
            checkpoint_every=100,
        ),
    ),
    "paper": Config(),
}
