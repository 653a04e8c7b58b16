"""Stable Diffusion's classes at a size that trains on a CPU."""

from typing import Any

import torch
from diffusers import (
    AutoencoderKL,
    ControlNetModel,
    DDIMScheduler,
    StableDiffusionPipeline,
    UNet2DConditionModel,
)
from tokenizers import AddedToken
from tokenizers.pre_tokenizers import ByteLevel
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

TEXT_WIDTH = 32
PROMPT_TOKENS = 77
NORM_STABILIZER = 1000.0


def build_pipeline(
    content_words: list[str], filler_words: list[str], width: int, resolution: int
) -> Any:
    """Build an untrained pipeline in which each given word is one token.

    All tokens but `content_words` have small embeddings.
    """
    tokenizer = build_tokenizer(sorted({*content_words, *filler_words}))
    unet = UNet2DConditionModel(
        sample_size=resolution,
        in_channels=3,
        out_channels=3,
        block_out_channels=(width, 2 * width, 3 * width),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=TEXT_WIDTH,
        only_cross_attention=True,
        attention_head_dim=2,
    )
    # Stable Diffusion's last timestep still shows an image's mean color, so a model may copy it
    # from there and ignore the prompt. This schedule ends in pure noise.
    scheduler = DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="v_prediction",
        rescale_betas_zero_snr=True,
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )
    vae, text_encoder = (
        _build_identity_autoencoder(),
        _build_bag_of_words_encoder(tokenizer, content_words),
    )
    parts = (vae, text_encoder, tokenizer, unet, scheduler)
    return StableDiffusionPipeline(*parts, None, None, requires_safety_checker=False)


@torch.no_grad()
def _build_bag_of_words_encoder(tokenizer: Any, content_words: list[str]) -> Any:
    """Build a frozen CLIP text encoder that outputs the running mean of the token embeddings.

    A token therefore affects the image in proportion to its embedding, at any position. An encoder
    trained with so small a UNet learns to ignore the end of a prompt, which holds the illuminant.
    """
    config = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=TEXT_WIDTH,
        intermediate_size=1,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=PROMPT_TOKENS,
        layer_norm_eps=1.0,  # so that layer norms do not amplify small embeddings
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    encoder = CLIPTextModel(config).requires_grad_(False)
    for name, layer in encoder.named_modules():
        if isinstance(layer, nn.Linear):
            gain = {"v_proj": 1, "out_proj": PROMPT_TOKENS / 2}.get(name.rpartition(".")[2], 0)
            nn.init.eye_(layer.weight).mul_(gain)
    embeddings = encoder.get_input_embeddings().weight  # They are initialized to small values.
    embeddings[tokenizer.pad_token_id] = 0
    for word in content_words:
        embeddings[tokenizer.convert_tokens_to_ids(word)].normal_()
    return encoder


def build_controlnet(unet: Any) -> Any:
    return ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(8,))


def build_tokenizer(words: list[str]) -> Any:
    letters = sorted(ByteLevel.alphabet())
    tokens = [
        *letters,
        *(f"{letter}</w>" for letter in letters),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=PROMPT_TOKENS)
    tokenizer.add_tokens([AddedToken(word, single_word=True) for word in words if len(word) > 1])
    return tokenizer


@torch.no_grad()
def _build_identity_autoencoder() -> Any:
    """Build an AutoencoderKL whose latents are the pixels. A briefly trained one shifts colors."""
    vae = AutoencoderKL(
        block_out_channels=(8,),
        latent_channels=3,
        norm_num_groups=1,
        scaling_factor=1.0,
        mid_block_add_attention=False,
        use_quant_conv=False,
        use_post_quant_conv=False,
    )
    for weight in vae.parameters():
        weight.zero_()  # Each residual block is now the identity.
    for coder in (vae.encoder, vae.decoder):
        _set_identity_weights(coder)
    vae.encoder.conv_out.bias[3:] = -30  # The log variance.
    return vae


def _set_identity_weights(coder: Any) -> None:
    """Make an encoder or decoder the identity.

    It carries x and -x beside two large constants, which fix the group norm's mean and variance.
    The activation cancels too, since silu(x) - silu(-x) = x.
    """
    pairs = torch.cat([torch.eye(3), -torch.eye(3)])
    coder.conv_in.weight[:6, :, 1, 1] = pairs
    coder.conv_in.bias[6:] = torch.tensor([NORM_STABILIZER, -NORM_STABILIZER])
    nn.init.constant_(coder.conv_norm_out.weight, NORM_STABILIZER / 2)
    coder.conv_out.weight[:3, :6, 1, 1] = pairs.T
