"""The networks of a run: loaded from a Wan pipeline, or initialized from scratch."""

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from torch import Tensor

from lightdata.errors import LumifarmError
from trainer.lightmover.autoencoder import Autoencoder, PatchAutoencoder
from trainer.lightmover.config import BackboneConfig, Config
from trainer.lightmover.transformer import LightMoverTransformer
from trainer.loop.seeds import use_torch_seed
from trainer.pretrained import load_pretrained

PROMPT_TOKENS = 512
SCRATCH_TEXT_SIZE = 8


def load_autoencoder(config: BackboneConfig) -> Autoencoder:
    if not config.pretrained:
        return PatchAutoencoder(config.latent_pixels)
    vae = load_pretrained(AutoencoderKLWan, config.pretrained, subfolder="vae")
    return vae.requires_grad_(False).eval()


@torch.no_grad()
def encode_empty_prompt(config: BackboneConfig) -> Tensor:
    """Encode "", zero-padded as in Wan's training. Nothing else needs the text encoder."""
    if not config.pretrained:
        return torch.zeros(1, SCRATCH_TEXT_SIZE)
    from transformers import T5Tokenizer, UMT5EncoderModel

    # Offline, AutoTokenizer requires a config.json, which Wan's tokenizer does not have.
    tokenizer = load_pretrained(T5Tokenizer, config.pretrained, subfolder="tokenizer")
    encoder = load_pretrained(UMT5EncoderModel, config.pretrained, subfolder="text_encoder")
    tokens = encoder(tokenizer([""], return_tensors="pt").input_ids).last_hidden_state[0].float()
    return torch.cat([tokens, tokens.new_zeros(PROMPT_TOKENS - len(tokens), tokens.shape[1])])


def load_transformer(config: Config, prompt: Tensor, dtype: torch.dtype) -> LightMoverTransformer:
    """Return the model before its first step. `dtype` applies to pretrained weights."""
    name = config.backbone.pretrained
    with use_torch_seed(config.train.seed):
        if name:
            wan = load_pretrained(WanTransformer3DModel, name, subfolder="transformer", dtype=dtype)
            if wan.config.in_channels != wan.config.out_channels or wan.config.image_dim:
                raise LumifarmError(f"{name} is an image-to-video Wan; use a T2V or TI2V one")
        else:
            wan = _create_untrained_wan(config.backbone)
        model = LightMoverTransformer.from_wan(wan, config.model, prompt)
    model.checkpointing = config.backbone.gradient_checkpointing
    return model


def _create_untrained_wan(config: BackboneConfig) -> WanTransformer3DModel:
    channels = 3 * config.latent_pixels**2
    wan = WanTransformer3DModel(
        num_layers=config.layers,
        num_attention_heads=config.heads,
        attention_head_dim=config.head_size,
        ffn_dim=config.feed_forward,
        in_channels=channels,
        out_channels=channels,
        text_dim=SCRATCH_TEXT_SIZE,
        freq_dim=32,
        cross_attn_norm=False,
    )
    # Without a prompt, cross-attention is disabled.
    wan.condition_embedder.text_embedder.requires_grad_(False)
    for block in wan.blocks:
        block.attn2.requires_grad_(False)
    for layer in (wan.proj_out, *(block.attn2.to_out[0] for block in wan.blocks)):
        torch.nn.init.zeros_(layer.weight)
        torch.nn.init.zeros_(layer.bias)
    return wan
