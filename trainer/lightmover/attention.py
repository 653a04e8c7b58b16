"""Attention processors for Wan's blocks: padding, gated keys and the condition cache."""

import torch
import torch.nn.functional as F
from diffusers.models.transformers.transformer_wan import WanAttention
from torch import Tensor

KeyValueCache = dict[WanAttention, tuple[Tensor, Tensor]]


class AttentionContext:
    """Self-attention's inputs besides the tokens. Blocks forward it as their `rotary_emb`.

    Not a dataclass, because FSDP would rebuild one and round its tensors to bf16.
    """

    def __init__(
        self,
        rotations: Tensor,
        key_bias: Tensor | None,
        isolated_count: int,
        kv_cache: KeyValueCache | None,
    ) -> None:
        self.rotations = rotations
        self.key_bias = key_bias  # (batch, keys): -inf on padding, log-gates on fading tokens
        self.isolated_count = isolated_count  # this many leading tokens attend only to each other
        self.kv_cache = kv_cache  # their keys and values by layer, kept between denoising steps


class SelfAttention:
    """Attention over the sequence, or from the output tokens to cached conditions."""

    def __call__(
        self,
        attn: WanAttention,
        tokens: Tensor,
        _text: None,
        _mask: None,
        context: AttentionContext,
    ) -> Tensor:
        query = _apply_rope(_project_queries(attn, tokens), context.rotations)
        key, value = _project_keys_and_values(attn, tokens)
        key = _apply_rope(key, context.rotations)
        bias, isolated_count, kv_cache = context.key_bias, context.isolated_count, context.kv_cache

        if kv_cache is not None and attn in kv_cache:
            cached_key, cached_value = kv_cache[attn]
            key, value = torch.cat([cached_key, key], 1), torch.cat([cached_value, value], 1)
            return _project_output(attn, _compute_attention(query, key, value, bias))
        if not isolated_count:
            return _project_output(attn, _compute_attention(query, key, value, bias))

        condition_key, condition_value = key[:, :isolated_count], value[:, :isolated_count]
        if kv_cache is not None:
            kv_cache[attn] = condition_key, condition_value
        condition_bias = None if bias is None else bias[:, :isolated_count]
        conditions = _compute_attention(
            query[:, :isolated_count], condition_key, condition_value, condition_bias
        )
        output = _compute_attention(query[:, isolated_count:], key, value, bias)
        return _project_output(attn, torch.cat([conditions, output], 1))


class PromptAttention:
    """Attention to a constant prompt whose repeated tokens are merged.

    The empty prompt is one token and 511 rows of zeros. A key that occurs n times equals one key
    with log n added to its score, so two keys give the result of all 512.
    """

    def __init__(self, repeats: list[int]) -> None:
        self.key_bias = torch.tensor([repeats], dtype=torch.float32, device="cpu").log()

    def __call__(
        self, attn: WanAttention, tokens: Tensor, prompt: Tensor, _mask: None, _context: None
    ) -> Tensor:
        key, value = _project_keys_and_values(attn, prompt)
        if prompt.shape[1] == 1:  # a single key has attention weight 1 for every query
            return _project_output(attn, value)
        self.key_bias = self.key_bias.to(tokens.device)
        key, value = (part.expand(len(tokens), -1, -1, -1) for part in (key, value))
        return _project_output(
            attn, _compute_attention(_project_queries(attn, tokens), key, value, self.key_bias)
        )


def _project_queries(attn: WanAttention, tokens: Tensor) -> Tensor:
    return attn.norm_q(attn.to_q(tokens).to(attn.norm_q.weight.dtype)).unflatten(
        2, (attn.heads, -1)
    )


def _project_keys_and_values(attn: WanAttention, tokens: Tensor) -> tuple[Tensor, Tensor]:
    key = attn.norm_k(attn.to_k(tokens).to(attn.norm_k.weight.dtype))
    return key.unflatten(2, (attn.heads, -1)), attn.to_v(tokens).unflatten(2, (attn.heads, -1))


def _apply_rope(heads: Tensor, rotations: Tensor) -> Tensor:
    pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotations).flatten(-2).to(heads.dtype)


def _compute_attention(
    query: Tensor, key: Tensor, value: Tensor, key_bias: Tensor | None
) -> Tensor:
    query, key, value = (part.transpose(1, 2).to(value.dtype) for part in (query, key, value))
    mask = None if key_bias is None else key_bias[:, None, None].to(value.dtype).contiguous()
    return F.scaled_dot_product_attention(query, key, value, attn_mask=mask).transpose(1, 2)


def _project_output(attn: WanAttention, heads: Tensor) -> Tensor:
    return attn.to_out[0](heads.flatten(2))
