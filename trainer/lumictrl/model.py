"""Stable Diffusion in which only the new tokens and cross-attention keys and values train."""

from typing import Any

import torch
from torch import Tensor, nn


class ExtendedEmbedding(nn.Module):
    """An embedding table extended by trainable rows, so that the table needs no gradient."""

    def __init__(self, table: nn.Embedding, first_id: int, rows: Tensor) -> None:
        super().__init__()
        self.table, self.first_id = table, first_id
        self.rows = nn.Parameter(rows)

    def forward(self, ids: Tensor) -> Tensor:
        is_new = ids >= self.first_id
        old = self.table(ids.masked_fill(is_new, 0))
        new = nn.functional.embedding((ids - self.first_id).clamp(min=0), self.rows)
        return torch.where(is_new[..., None], new, old)


def embed_word(tokenizer: Any, table: nn.Module, word: str) -> Tensor:
    """Return the mean of a word's rows in an embedding table."""
    ids = tokenizer(word, add_special_tokens=False, return_tensors="pt").input_ids[0]
    return table(ids.to(next(table.parameters()).device)).mean(dim=0)


def get_key_value_layers(unet: nn.Module) -> dict[str, nn.Module]:
    layers = unet.named_modules()
    return {name: layer for name, layer in layers if name.endswith(("attn2.to_k", "attn2.to_v"))}


class Denoiser(nn.Module):
    """A pipeline's text encoder and UNet, guided by a ControlNet when it is given edges."""

    def __init__(self, pipeline: Any, controlnet: Any) -> None:
        super().__init__()
        self.text_encoder, self.unet = pipeline.text_encoder, pipeline.unet
        self.controlnet = controlnet

    def forward(
        self, noisy: Tensor, timesteps: Tensor, ids: Tensor, edges: Tensor | None
    ) -> Tensor:
        text = self.text_encoder(ids).last_hidden_state
        down = middle = None
        if edges is not None:
            down, middle = self.controlnet(noisy, timesteps, text, edges, return_dict=False)
        return self.unet(
            noisy,
            timesteps,
            text,
            down_block_additional_residuals=down,
            mid_block_additional_residual=middle,
        ).sample


class LumiCtrl(Denoiser):
    """Wraps a pipeline's tokenizer, text encoder and UNet, and modifies them in place."""

    def __init__(
        self,
        pipeline: Any,
        controlnet: Any,
        initializer_words: dict[str, str],
        train_attention: bool,
    ) -> None:
        super().__init__(pipeline, controlnet)
        self.requires_grad_(False)
        tokenizer, table = pipeline.tokenizer, self.text_encoder.get_input_embeddings()
        rows = torch.stack(
            [embed_word(tokenizer, table, word) for word in initializer_words.values()]
        )
        self.text_encoder.set_input_embeddings(ExtendedEmbedding(table, len(tokenizer), rows))
        tokenizer.add_tokens(list(initializer_words))
        for layer in get_key_value_layers(self.unet).values() if train_attention else ():
            layer.requires_grad_(True)
            layer.register_forward_hook(_detach_first_token)

    def train(self, mode: bool = True) -> "LumiCtrl":
        """Keep dropout off: the model is mostly frozen, and a step must depend only on its seed."""
        return super().train(False)


def split_weights(weights: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
    """Return a checkpoint's token rows, and its attention weights under the UNet's names."""
    (rows,) = (value for name, value in weights.items() if name.endswith(".rows"))
    unet = {name[5:]: value for name, value in weights.items() if name.startswith("unet.")}
    return rows, unet


def _detach_first_token(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
    """As in Custom Diffusion: the start token is the same in all prompts, so it is detached."""
    return torch.cat([output[:, :1].detach(), output[:, 1:]], dim=1)
