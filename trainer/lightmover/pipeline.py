"""LightMover as a diffusers pipeline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import (
    DiffusionPipeline,
    FlowMatchEulerDiscreteScheduler,
    ImagePipelineOutput,
    ModelMixin,
)
from PIL import Image
from torch import Tensor

from lightdata.photometry import to_bytes
from lightdata.records import Box
from trainer.data.config import validate_sizes
from trainer.data.controls import Controls
from trainer.imaging.io import Photo, read_photo, to_photo
from trainer.imaging.masks import extract_mask, get_opaque_mask, threshold_mask
from trainer.imaging.resizing import fit_shape, resize_tensor
from trainer.imaging.tensors import to_array
from trainer.lightmover.autoencoder import (
    decode_latents,
    encode_conditions,
    optimize_for_single_frames,
)
from trainer.lightmover.backbone import load_autoencoder, load_transformer
from trainer.lightmover.conditioning import Conditions, render_conditions
from trainer.lightmover.config import KIND, Config
from trainer.lightmover.detail_transfer import restore_detail
from trainer.lightmover.edits import create_controls
from trainer.lightmover.request import EditRequest, create_request
from trainer.lightmover.transformer import ConditionCache, LightMoverTransformer
from trainer.loop.checkpoint import Run
from trainer.loop.distributed import select_device, uses_bf16
from trainer.loop.seeds import sample_noise

ImageInput = Photo | Image.Image | str | Path


class LightMoverPipeline(DiffusionPipeline):
    """Edits one lamp in an image. `sizes` are the longer sides that the model was trained at."""

    def __init__(
        self,
        transformer: LightMoverTransformer,
        vae: ModelMixin,
        scheduler: FlowMatchEulerDiscreteScheduler,
        sizes: Sequence[int] = (512,),
        steps: int = 30,
        max_stops: float = 3.0,
    ) -> None:
        super().__init__()
        vae = optimize_for_single_frames(vae)
        self.register_modules(transformer=transformer, vae=vae, scheduler=scheduler)
        self.register_to_config(sizes=sorted(sizes), steps=steps, max_stops=max_stops)

    @classmethod
    def from_run_config(
        cls, config: Config, transformer: LightMoverTransformer, vae: ModelMixin, sizes: list[int]
    ) -> "LightMoverPipeline":
        scheduler = FlowMatchEulerDiscreteScheduler(shift=config.flow.shift)
        return cls(transformer, vae, scheduler, sizes, config.flow.steps, config.data.max_stops)

    @classmethod
    def from_run(cls, path: str | Path, pretrained: str | None = None) -> "LightMoverPipeline":
        """Load the EMA weights of a run's latest checkpoint, on the GPU if there is one.

        `pretrained` is the new location of the Wan that the run started from, if it has moved.
        """
        run = Run.open_trained(path, KIND)
        config = run.parse_config(Config).resolve_model_paths(pretrained)
        dtype = torch.bfloat16 if uses_bf16(config.train.precision) else torch.float32
        transformer = load_transformer(config, run.load_tensors("prompt")["prompt"], dtype)
        run.load_weights(transformer)
        vae, sizes = load_autoencoder(config.backbone), run.inputs["sizes"]
        return cls.from_run_config(config, transformer.eval(), vae, sizes).to(select_device())

    def save_pretrained(self, *arguments: Any, **options: Any) -> None:
        """Save a complete model, without the directories that its components were loaded from."""
        for component in (self.transformer, self.vae):
            component.register_to_config(_name_or_path="")
        super().save_pretrained(*arguments, **options)

    @property
    def token_pixels(self) -> int:
        return self.vae.config.scale_factor_spatial * self.transformer.patch_side

    def get_working_size(self, longer_side: int) -> int:
        """Return the smallest trained size that is at least `side`, or else the largest."""
        return next(
            (size for size in self.config.sizes if size >= longer_side), self.config.sizes[-1]
        )

    def __call__(
        self,
        image: ImageInput,
        *,
        source: Box | None = None,
        target: Box | None = None,
        color: str | None = None,
        ev: float | None = None,
        remove: bool = False,
        insert: ImageInput | None = None,
        mask: np.ndarray | Image.Image | str | Path | None = None,
        num_inference_steps: int | None = None,
        size: int | None = None,
        seed: int = 0,
        output_type: str = "pil",
    ) -> ImagePipelineOutput:
        """Edit an image of any size. Boxes are (x0, y0, x1, y1) in its pixels.

        `mask` marks the lamp in `image`, or in `insert`. Without one, the lamp is the whole
        source box, or the opaque part of `insert`. `output_type` is "pil" or "np".
        """
        photo = _load_photo(image)
        controls = create_controls(
            photo.size, source, target, color, ev, remove, insert is not None
        )
        cutout_source = photo if insert is None else _load_photo(insert)
        inserted = None if insert is None else cutout_source.pixels
        request = create_request(photo.pixels, controls, _load_mask(mask, cutout_source), inserted)
        pixels = to_array(self.edit_batch([request], [seed], num_inference_steps, size)[0])
        if output_type == "np":
            return ImagePipelineOutput(pixels[None])
        channels = pixels if photo.alpha is None else np.dstack([pixels, photo.alpha])
        return ImagePipelineOutput([Image.fromarray(to_bytes(channels))])

    @torch.no_grad()
    def edit_batch(
        self,
        requests: Sequence[EditRequest],
        seeds: Sequence[int],
        steps: int | None = None,
        size: int | None = None,
    ) -> list[Tensor]:
        """Edit photos of one shape together, and return each at that shape."""
        height, width = requests[0].photo.shape[-2:]
        size = size or self.get_working_size(max(height, width))
        validate_sizes("size", [size], self.token_pixels)
        shape = fit_shape(size, width / height, self.token_pixels)
        references = torch.stack([resize_tensor(request.photo, shape) for request in requests])
        cutouts = [request.cutout.to(self.device) for request in requests]
        controls = [request.controls for request in requests]
        conditions = self.render_conditions(references.to(self.device), cutouts, controls)
        latents = self.sample_latents(encode_conditions(self.vae, conditions), seeds, steps)
        results = []
        edited = decode_latents(self.vae, latents).to(references.device)
        for request, before, after in zip(requests, references, edited, strict=True):
            has_moved = request.controls.source != request.controls.target
            regions = (request.source_mask, request.controls.target) if has_moved else (None, None)
            results.append(restore_detail(request.photo, before, after, *regions))
        return results

    def render_conditions(
        self, references: Tensor, cutouts: Sequence[Tensor], controls: Sequence[Controls]
    ) -> Conditions:
        options, max_stops = self.transformer.options, self.config.max_stops
        return render_conditions(
            references, cutouts, controls, options, self.token_pixels, max_stops
        )

    @torch.no_grad()
    def sample_latents(
        self,
        conditions: Conditions,
        seeds: Sequence[int],
        steps: int | None = None,
    ) -> Tensor:
        """Sample output latents. The cache is used only by a model that was trained with it."""
        reference = conditions.frames["reference"]
        noise = [sample_noise(seed, 0, reference.shape[1:], "edit") for seed in seeds]
        latents = torch.stack(noise).to(reference.device)
        # The default schedule ends on a step of almost no length, and shifts its end twice.
        sigmas = np.linspace(1, 0, steps or self.config.steps, endpoint=False)
        self.scheduler.set_timesteps(sigmas=sigmas.tolist(), device=latents.device)
        cache = ConditionCache() if self.transformer.options.cache_conditions else None
        for timestep in self.scheduler.timesteps:
            velocity, _ = self.transformer(
                latents, timestep.expand(len(latents)), conditions, cache
            )
            latents = self.scheduler.step(velocity, timestep, latents).prev_sample
        return latents


def _load_photo(image: ImageInput) -> Photo:
    if isinstance(image, Image.Image):
        return to_photo(image)
    return image if isinstance(image, Photo) else read_photo(image)


def _load_mask(mask: np.ndarray | Image.Image | str | Path | None, photo: Photo) -> np.ndarray:
    if mask is None:
        return get_opaque_mask(photo)
    return threshold_mask(mask) if isinstance(mask, np.ndarray) else extract_mask(_load_photo(mask))
