"""LumiCtrl's loss."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from diffusers import DDPMScheduler
from torch import Tensor, nn

from trainer.imaging.grid import create_image_grid
from trainer.loop.task import Step, Task, Validation, get_trainable_parameters
from trainer.lumictrl.config import Config
from trainer.lumictrl.diffusion import (
    add_noise,
    compute_masked_loss,
    sample_batch_noise,
    to_batch_tensor,
)
from trainer.lumictrl.generation import ImageGenerator
from trainer.lumictrl.illuminants import ILLUMINANTS, NAMED_ILLUMINANTS
from trainer.lumictrl.model import LumiCtrl
from trainer.lumictrl.photo_data import PhotoSource
from trainer.lumictrl.prompts import format_prompt, get_initializer_words, tokenize_prompts
from trainer.lumictrl.samples import Sample, Samples, SceneSource, TrainingImages

VALIDATION_STEPS = 20


@dataclass(frozen=True)
class EncodedImages:
    """The outputs of the frozen encoders for a batch of images."""

    mean: Tensor
    std: Tensor
    foreground: Tensor
    edges: Tensor | None

    def select_rows(self, indices: list[int]) -> "EncodedImages":
        edges = None if self.edges is None else self.edges[indices]
        return EncodedImages(self.mean[indices], self.std[indices], self.foreground[indices], edges)


class LumiCtrlTask(Task):
    samples: Samples

    def __init__(
        self, pipeline: Any, controlnet: Any, source: SceneSource, concept: str, config: Config
    ) -> None:
        self.pipeline, self.config, self.concept = pipeline, config, concept
        self.scheduler = DDPMScheduler.from_config(pipeline.scheduler.config)
        self.samples = Samples(source, concept, config)
        self.edge_encoder = None
        if controlnet is not None:  # Detached, so that a photo's edges are encoded only once.
            self.edge_encoder = controlnet.controlnet_cond_embedding
            controlnet.controlnet_cond_embedding = nn.Identity()
        words = get_initializer_words(concept)
        self.model = LumiCtrl(pipeline, controlnet, words, config.method.train_attention)
        self.cached: EncodedImages | None = None

    def to(self, device: torch.device) -> None:
        self.pipeline.vae.to(device)
        if self.edge_encoder is not None:
            self.edge_encoder.to(device)
        if isinstance(source := self.samples.source, PhotoSource):
            images = [self.samples.create_images(source.scene, i) for i in range(len(ILLUMINANTS))]
            self.cached = self._encode_images(images, device)

    def parameter_groups(self) -> list[dict[str, Any]]:
        weights = get_trainable_parameters(self.model)
        attention = [weights.pop(name) for name in list(weights) if name.startswith("unet.")]
        token_learning_rate = self.config.train.learning_rate * self.config.method.token_rate_factor
        tokens = {"params": list(weights.values()), "lr": token_learning_rate}
        return [{"params": attention}, tokens] if attention else [tokens]

    @torch.no_grad()
    def _encode_images(self, images: list[TrainingImages], device: torch.device) -> EncodedImages:
        targets = to_batch_tensor([sample_images.target for sample_images in images], device)
        latents = self.pipeline.vae.encode(2 * targets - 1).latent_dist
        masks = to_batch_tensor(
            [sample_images.foreground[..., None] for sample_images in images], device
        )
        foreground = nn.functional.adaptive_avg_pool2d(masks, latents.mean.shape[-2:])
        edges = None
        if self.edge_encoder is not None:
            edges = self.edge_encoder(
                to_batch_tensor([sample_images.edges for sample_images in images], device)
            )
        return EncodedImages(latents.mean.float(), latents.std.float(), foreground, edges)

    def loss(
        self, model: nn.Module, samples: list[Sample], step: Step
    ) -> tuple[Tensor, dict[str, Tensor]]:
        if self.cached is None:
            encoded = self._encode_images([s.images for s in samples if s.images], step.device)
        else:
            encoded = self.cached.select_rows([sample.illuminant for sample in samples])
        seed, numbers = self.config.train.seed, [sample.noise_number for sample in samples]
        clean = encoded.mean + encoded.std * sample_batch_noise(
            seed, numbers, encoded.mean, "latent"
        )
        clean = clean * self.pipeline.vae.config.scaling_factor
        noise = sample_batch_noise(seed, numbers, clean, "noise")
        levels = [sample.noise_level for sample in samples]
        noisy, timesteps, target = add_noise(self.scheduler, clean, noise, levels)
        ids = tokenize_prompts(self.pipeline.tokenizer, [sample.prompt for sample in samples])
        errors = (model(noisy, timesteps, ids.to(step.device), encoded.edges).float() - target) ** 2
        unweighted = errors.mean(dim=(1, 2, 3))
        method = self.config.method
        weight = method.foreground_weight if self.concept else self.config.rooms.lit_weight
        losses = (
            compute_masked_loss(errors, encoded.foreground, weight)
            if method.masked_loss
            else unweighted
        )
        return losses, {"unweighted_loss": unweighted}

    def validate(self, step_index: int, device: torch.device) -> Validation:
        steps = min(self.config.sampling.steps, VALIDATION_STEPS)
        sampling = replace(self.config.sampling, scheduler="ddim", steps=steps)
        generator = ImageGenerator(
            self.pipeline, replace(self.config, sampling=sampling), self.concept
        )
        row = generator.generate_images(format_prompt(self.concept), NAMED_ILLUMINANTS, seed=0)
        grid = create_image_grid([row], [illuminant.name for illuminant in NAMED_ILLUMINANTS])
        return Validation(images={"illuminants": grid})
