"""LightMover's settings, and the three presets."""

from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

from lightdata.errors import LumifarmError
from lightdata.schema import Between
from trainer.data.config import Augmentation, DataConfig, validate_sizes
from trainer.loop.config import LoopConfig, NonNegativeFloat, NonNegativeInt, PositiveInt
from trainer.pretrained import resolve_model_name

KIND = "lightmover"
WAN = "Wan-AI/Wan2.2-TI2V-5B-Diffusers"
OFFICIAL_BACKBONES = {"dino": "facebook/dino-vits16", "clip": "openai/clip-vit-base-patch32"}


@dataclass(frozen=True)
class BackboneConfig:
    pretrained: str = WAN  # a Wan pipeline's hub name or directory; "" trains from scratch
    gradient_checkpointing: bool = True
    # The size of a model that is trained from scratch.
    layers: PositiveInt = 4
    heads: PositiveInt = 3
    head_size: Annotated[int, Between(12, 256)] = 32
    feed_forward: PositiveInt = 192
    latent_pixels: PositiveInt = 2  # the side of a latent; a token is two latents wide

    @property
    def token_pixels(self) -> int:
        """The number that image sides must be multiples of. It also fits Wan 2.1's tokens."""
        return 32 if self.pretrained else 2 * self.latent_pixels


@dataclass(frozen=True)
class ModelConfig:
    lora_rank: NonNegativeInt = 0  # 0 trains every weight
    control_frames: bool = True  # False gives color and intensity one embedded token each
    object_frame: bool = True
    # its side, as a fraction of the reference's
    object_scale: Annotated[float, Between(0.01, 1)] = 1.0
    spatial_pruning: bool = True
    area_threshold: Annotated[float, Between(0.00001, 1)] = 0.2
    learned_pruning: bool = True
    control_grid: Annotated[int, Between(1, 8)] = 4  # flat frames start at this many tokens squared
    # pools every condition to this grid instead of pruning adaptively
    fixed_grid: NonNegativeInt = 0
    control_positions: bool = False  # row and column encodings for color and intensity
    rope_theta: Annotated[float, Between(2)] = 10000.0
    ntk_tokens: NonNegativeInt = 16  # frames wider than this many tokens get NTK scaling; 0 is off
    # conditions do not attend to the output, so they are computed once
    cache_conditions: bool = False
    anchored: bool = False  # predict the change from the reference; for training from scratch


@dataclass(frozen=True)
class CountConfig:
    """How the token counts of the color and intensity frames are learned."""

    learning_rate: NonNegativeFloat = 0.03
    cost: NonNegativeFloat = 0.0001  # added to the loss for each token
    freeze_step: NonNegativeInt = 1000


@dataclass(frozen=True)
class FlowConfig:
    shift: Annotated[float, Between(0.1, 100)] = 3.0
    steps: Annotated[int, Between(1, 1000)] = 30  # of sampling


@dataclass(frozen=True)
class Config:
    train: LoopConfig
    data: DataConfig = field(default_factory=DataConfig)
    backbone: BackboneConfig = BackboneConfig()
    model: ModelConfig = ModelConfig()
    counts: CountConfig = CountConfig()
    flow: FlowConfig = FlowConfig()
    validation_pairs: PositiveInt = 1  # of each task

    mutable_on_resume: ClassVar = frozenset(
        {
            *("data.cache_mb", "data.allow_incomplete", "data.allow_noisy"),
            *("backbone.gradient_checkpointing", "flow.steps", "validation_pairs"),
        }
    )

    def __post_init__(self) -> None:
        validate_sizes("data.sizes", self.data.sizes, self.backbone.token_pixels)
        if self.backbone.head_size % 2:
            raise LumifarmError(f"backbone.head_size must be even, not {self.backbone.head_size}")
        if self.model.lora_rank and not self.backbone.pretrained:
            raise LumifarmError("model.lora_rank adapts a model, so it needs backbone.pretrained")

    def resolve_model_paths(self, pretrained: str | None = None) -> "Config":
        """Return a copy whose pretrained model is a hub name or an absolute path."""
        name = self.backbone.pretrained and (pretrained or self.backbone.pretrained)
        return replace(self, backbone=replace(self.backbone, pretrained=resolve_model_name(name)))


_APPENDIX_A = LoopConfig(
    steps=15_000,
    batch_size=32,
    micro_batch=1,
    learning_rate=1e-4,
    weight_decay=0.01,
    ema_decay=0.99,
    ema_start=1000,
    strategy="fsdp",
    workers=4,
)

PRESETS = {
    "paper": Config(_APPENDIX_A),
    "lora": Config(
        replace(_APPENDIX_A, batch_size=8, strategy="ddp", warmup_steps=100),
        model=ModelConfig(lora_rank=64),
    ),
    "tiny": Config(
        LoopConfig(
            steps=4000,
            batch_size=16,
            learning_rate=2e-3,
            betas=(0.9, 0.98),
            warmup_steps=100,
            decay_steps=4000,
            ema_decay=0.99,
            ema_start=200,
            log_every=100,
            validate_every=1000,
            checkpoint_every=1000,
        ),
        DataConfig(
            sizes=(32,),
            aspects=(1.0, 1.0, 1.333, 0.75),
            augment=Augmentation(smallest_crop=0.6),
            reuse=1,
        ),
        BackboneConfig(pretrained="", gradient_checkpointing=False),
        ModelConfig(
            object_scale=0.25,
            area_threshold=0.0005,
            control_grid=2,
            rope_theta=50.0,
            cache_conditions=True,
            anchored=True,
        ),
        CountConfig(cost=0.0001, freeze_step=200),
        FlowConfig(shift=16.0, steps=2),
        validation_pairs=12,
    ),
}
