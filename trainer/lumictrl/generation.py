"""Generating images under any illuminant with a standard Stable Diffusion pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from diffusers import DDIMScheduler, DDPMScheduler
from torch import Tensor

from trainer.loop.checkpoint import Run
from trainer.loop.distributed import select_device
from trainer.lumictrl.config import Config
from trainer.lumictrl.illuminants import Illuminant
from trainer.lumictrl.prompts import append_illuminant, insert_concept_token, tokenize_prompts
from trainer.lumictrl.weights import apply_run, load_pipeline

SCHEDULERS = {"ddpm": DDPMScheduler, "ddim": DDIMScheduler}


@dataclass(frozen=True)
class ImageGenerator:
    pipeline: Any
    config: Config
    # "" after training from shards; None for the base model, which is prompted with plain words
    concept: str | None

    @classmethod
    def from_base_model(cls, config: Config) -> "ImageGenerator":
        return cls(load_pipeline(config.model.base).to(select_device()), config, None)

    @classmethod
    def from_run(cls, run: Run, config: Config) -> "ImageGenerator":
        pipeline = cls.from_base_model(config).pipeline
        apply_run(pipeline, run)
        return cls(pipeline, config, run.inputs["concept"])

    def _encode_text(self, prompt: str) -> Tensor:
        ids = tokenize_prompts(self.pipeline.tokenizer, [prompt]).to(self.pipeline.unet.device)
        return self.pipeline.text_encoder(ids).last_hidden_state[0]

    @torch.no_grad()
    def embed_prompt(self, prompt: str, illuminant: Illuminant | None) -> Tensor:
        """Encode the prompt. Between two preset illuminants, blend the encodings of both."""
        if self.concept is not None:
            prompt = insert_concept_token(prompt, self.concept)
        if illuminant is None:
            return self._encode_text(prompt)
        if self.concept is None:
            return self._encode_text(append_illuminant(prompt, illuminant.name))
        blend_weights = illuminant.get_blend_weights().items()
        parts = [
            weight * self._encode_text(append_illuminant(prompt, preset.token))
            for preset, weight in blend_weights
        ]
        return torch.stack(parts).sum(dim=0)

    def generate_images(
        self, prompt: str, illuminants: Sequence[Illuminant | None], seed: int
    ) -> list[np.ndarray]:
        """Return an H x W x 3 sRGB image for each illuminant, all from the same noise."""
        sampling, size = self.config.sampling, self.config.model.resolution
        scheduler = SCHEDULERS[sampling.scheduler]
        self.pipeline.scheduler = scheduler.from_config(
            self.pipeline.scheduler.config, clip_sample=False
        )
        self.pipeline.set_progress_bar_config(disable=None, leave=False)
        embeddings = torch.stack(
            [self.embed_prompt(prompt, illuminant) for illuminant in illuminants]
        )
        images: list[np.ndarray] = []
        for batch in embeddings.split(sampling.batch_size):
            output = self.pipeline(
                prompt_embeds=batch,
                generator=[torch.Generator().manual_seed(seed) for _ in batch],
                height=size,
                width=size,
                num_inference_steps=sampling.steps,
                guidance_scale=sampling.guidance,
                output_type="np",
            )
            images.extend(output.images)
        return images
