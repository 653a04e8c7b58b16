"""Encoding and decoding single frames. Images are (batch, 3, H, W) in [0, 1]."""

from typing import TypeAlias

import torch
import torch.nn.functional as F
from diffusers import AutoencoderKLWan, ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from diffusers.models.autoencoders.autoencoder_kl_wan import WanCausalConv3d, patchify, unpatchify
from torch import Tensor

from trainer.lightmover.conditioning import Conditions


class PatchAutoencoder(ModelMixin, ConfigMixin):
    """A lossless substitute for the VAE: each block of pixels becomes one latent's channels."""

    @register_to_config
    def __init__(self, scale_factor_spatial: int = 2) -> None:
        super().__init__()
        # diffusers finds a model's device and dtype from its tensors, so it needs one.
        self.register_buffer("middle", torch.tensor(0.5))


Autoencoder: TypeAlias = AutoencoderKLWan | PatchAutoencoder


class SingleFrameConv(WanCausalConv3d):
    """A causal convolution that skips the zeros before a video's first frame.

    For one frame, only the kernel's last temporal slice has nonzero input: a third of the work.
    """

    def forward(self, x: Tensor, cache_x: Tensor | None = None) -> Tensor:
        if x.shape[2] > 1 or cache_x is not None:
            return super().forward(x, cache_x)
        frame = x[:, :, 0].contiguous(memory_format=torch.channels_last)
        kernel = self.weight[:, :, -1].contiguous(memory_format=torch.channels_last)
        padding = (self.kernel_size[1] // 2, self.kernel_size[2] // 2)
        return F.conv2d(frame, kernel, self.bias, self.stride[1:], padding)[:, :, None]


def optimize_for_single_frames(autoencoder: Autoencoder) -> Autoencoder:
    """Switch a VAE's convolutions in place. Its weights and its output for videos are unchanged."""
    for module in autoencoder.modules():
        if type(module) is WanCausalConv3d:
            module.__class__ = SingleFrameConv
    return autoencoder


@torch.no_grad()
def encode_images(autoencoder: Autoencoder, images: Tensor) -> Tensor:
    """Return normalized latents: the posterior mean of each image as a one-frame video."""
    config = autoencoder.config
    if isinstance(autoencoder, PatchAutoencoder):
        return F.pixel_unshuffle(images / autoencoder.middle - 1, config.scale_factor_spatial)
    video = (images * 2 - 1).to(autoencoder.dtype)[:, :, None]
    with torch.autocast(video.device.type, enabled=False):  # the same latents in training and use
        moments = autoencoder.quant_conv(
            autoencoder.encoder(patchify(video, config.patch_size or 1))
        )
    mean, std = _get_latent_statistics(autoencoder)
    return (moments[:, : config.z_dim, 0].float() - mean) / std


@torch.no_grad()
def decode_latents(autoencoder: Autoencoder, latents: Tensor) -> Tensor:
    """Decode normalized latents to images."""
    config = autoencoder.config
    if isinstance(autoencoder, PatchAutoencoder):
        images = (F.pixel_shuffle(latents, config.scale_factor_spatial) + 1) * autoencoder.middle
        return images.clamp(0, 1)
    mean, std = _get_latent_statistics(autoencoder)
    video = (latents * std + mean).to(autoencoder.dtype)[:, :, None]
    with torch.autocast(video.device.type, enabled=False):
        video = autoencoder.decoder(autoencoder.post_quant_conv(video), first_chunk=True)
    return ((unpatchify(video, config.patch_size or 1)[:, :, 0].float() + 1) / 2).clamp(0, 1)


def encode_conditions(autoencoder: Autoencoder, conditions: Conditions) -> Conditions:
    """Encode each frame separately: as one video, the VAE would blend them and drop the last."""
    frames = {}
    for slot, batch in conditions.frames.items():
        presence = conditions.get_presence(slot)
        # If no sample has this frame, the first is still encoded, to get the latent shape.
        indices = [index for index, is_present in enumerate(presence) if is_present] or [0]
        latents = encode_images(autoencoder, batch[indices])
        frames[slot] = latents.new_zeros(len(batch), *latents.shape[1:])
        frames[slot][indices] = latents
    return Conditions(frames, conditions.controls, conditions.values)


def _get_latent_statistics(vae: AutoencoderKLWan) -> Tensor:
    statistics = torch.tensor([vae.config.latents_mean, vae.config.latents_std], device=vae.device)
    return statistics[:, :, None, None]
