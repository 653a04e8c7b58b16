"""Wan's transformer, run over five condition frames and one noisy output frame."""

from contextlib import nullcontext
from typing import Any

import torch
from diffusers import ConfigMixin, ModelMixin, WanTransformer3DModel
from diffusers.configuration_utils import register_to_config
from peft import LoraConfig
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from lightdata.schema import from_plain, to_plain
from trainer.lightmover.attention import (
    AttentionContext,
    KeyValueCache,
    PromptAttention,
    SelfAttention,
)
from trainer.lightmover.conditioning import SLOTS, Conditions
from trainer.lightmover.config import ModelConfig
from trainer.lightmover.flow import TIMESTEPS
from trainer.lightmover.residual_head import (
    ResidualHead,
    compute_position_features,
    estimate_clean_latents,
)
from trainer.lightmover.rope import compute_rotations, create_grid_positions
from trainer.lightmover.sequence import Sequencer, Tokens

LORA_TARGETS = r"blocks\.\d+\.(attn1\.to_(q|k|v|out\.0)|ffn\.net\.(0\.proj|2))"


class ConditionCache:
    """The tensors that are constant over one image's denoising steps. The first step fills it."""

    def __init__(self) -> None:
        self.tokens: Tokens | None = None
        self.kv_cache: KeyValueCache = {}


class LightMoverTransformer(ModelMixin, ConfigMixin):
    """Build one with `from_wan`; the constructor's arguments are what `save_pretrained` stores."""

    ignore_for_config = ["wan"]  # noqa: RUF012 (diffusers' attribute)

    @register_to_config
    def __init__(
        self,
        backbone: dict[str, Any],
        options: dict[str, Any],
        prompt_repeats: list[int],
        wan: WanTransformer3DModel | None = None,
    ) -> None:
        super().__init__()
        self.wan = WanTransformer3DModel(**backbone) if wan is None else wan
        self.options = from_plain(ModelConfig, options, "the transformer's options")
        self.checkpointing = False
        self.register_buffer("prompt", torch.zeros(1, len(prompt_repeats), backbone["text_dim"]))
        for block in self.wan.blocks:
            block.attn1.set_processor(SelfAttention())
            block.attn2.set_processor(PromptAttention(prompt_repeats))
        if rank := self.options.lora_rank:
            self.wan.add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=LORA_TARGETS))
            for parameter in self.wan.parameters():
                if parameter.requires_grad:
                    parameter.data = parameter.data.float()
        width, patch_values = self.wan.proj_out.in_features, self.wan.proj_out.out_features
        self.sequencer = Sequencer(width, self.options)
        self.anchor = ResidualHead(width, patch_values) if self.options.anchored else None

    @classmethod
    def from_wan(
        cls, wan: WanTransformer3DModel, options: ModelConfig, prompt: Tensor
    ) -> "LightMoverTransformer":
        """Wrap and modify a Wan model. `prompt` is the (tokens, text_dim) text embedding."""
        distinct, repeats = prompt.unique_consecutive(dim=0, return_counts=True)
        backbone = {key: value for key, value in wan.config.items() if not key.startswith("_")}
        model = cls(backbone, to_plain(options), repeats.tolist(), wan=wan)
        model.prompt = distinct[None].float()
        return model

    def forward(
        self,
        noisy: Tensor,
        timestep: Tensor,
        conditions: Conditions,
        cache: ConditionCache | None = None,
        fractional_counts: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """Return the output frame's velocity, and the learned token counts, which may be empty."""
        assert cache is None or self.options.cache_conditions, (
            "a cache requires model.cache_conditions"
        )
        weight_dtype = self.wan.patch_embedding.weight.dtype
        with (
            nullcontext()
            if weight_dtype == torch.float32
            else torch.autocast(noisy.device.type, weight_dtype)
        ):
            velocity = self._predict_velocity(noisy, timestep, conditions, cache, fractional_counts)
        counts = self.sequencer.counts
        if counts is None:
            return velocity, velocity.new_zeros(0)
        # Rounded counts get no gradient, not even zero, so AdamW does not update them.
        return velocity, (counts if fractional_counts else counts.detach().round()).clamp(min=1)

    def _predict_velocity(
        self,
        noisy: Tensor,
        timestep: Tensor,
        conditions: Conditions,
        cache: ConditionCache | None,
        fractional: bool,
    ) -> Tensor:
        if self.anchor is None:
            features = self._compute_features(noisy, timestep, conditions, cache, fractional)
            return self._unpatchify(self.wan.proj_out(features), noisy)
        sigma, reference = timestep[:, None, None, None] / TIMESTEPS, conditions.frames["reference"]
        clean_mean, clean_std = estimate_clean_latents(noisy, reference, sigma)
        features = self._compute_features(clean_mean, timestep, conditions, cache, fractional)
        offset = self._unpatchify(self.wan.proj_out(features), noisy)
        gain = self._unpatchify(self.anchor.gain(features), noisy)  # lighting is multiplicative
        clean = clean_mean + clean_std * (offset + gain * (reference + 1))
        return (noisy - clean) / sigma

    def _compute_features(
        self,
        latents: Tensor,
        timestep: Tensor,
        conditions: Conditions,
        cache: ConditionCache | None,
        fractional: bool,
    ) -> Tensor:
        """Return the output tokens after the last block and its norm."""
        grid = self._embed_patches(latents)
        batch, _, rows, columns = grid.shape
        hidden = grid.flatten(2).transpose(1, 2) + self.sequencer.get_slot_embedding("output")
        if self.anchor is not None:
            hidden = hidden + self.anchor.hints(
                compute_position_features(conditions, rows, columns)
            )
        positions = create_grid_positions(SLOTS.index("output"), rows, columns, grid.device)
        positions = positions.flatten(1).T.expand(batch, -1, -1)

        # Conditions are clean, so their timestep is 0.
        times = torch.cat([timestep, timestep.new_zeros(1)])
        time, modulations, prompt, _ = self.wan.condition_embedder(times, self.prompt)
        modulation, clean_modulation = modulations.float().unflatten(1, (6, -1)).split([batch, 1])

        condition_tokens = cache.tokens if cache else None
        leading_count = 0
        if condition_tokens is None:
            grids = {slot: self._embed_patches(frame) for slot, frame in conditions.frames.items()}
            condition_tokens = self.sequencer(grids, conditions, fractional)
            leading_count = condition_tokens.values.shape[1]
            hidden = torch.cat([condition_tokens.values, hidden], 1)
            positions = torch.cat([condition_tokens.positions, positions], 1)
            per_token = [
                clean_modulation[:, None].expand(batch, leading_count, -1, -1),
                modulation[:, None].expand(-1, rows * columns, -1, -1),
            ]
            modulation = torch.cat(per_token, 1)
            if cache:
                cache.tokens = condition_tokens

        # With no bias at all, the fastest attention kernels apply.
        has_bias = fractional or bool(condition_tokens.key_bias.any())
        context = AttentionContext(
            self._compute_rotations(positions, max(rows, columns)),
            nn.functional.pad(condition_tokens.key_bias, (0, rows * columns)) if has_bias else None,
            leading_count if self.options.cache_conditions else 0,
            cache.kv_cache if cache else None,
        )
        for block in self.wan.blocks:
            if self.checkpointing and torch.is_grad_enabled():
                hidden = checkpoint(block, hidden, prompt, modulation, context, use_reentrant=False)
            else:
                hidden = block(hidden, prompt, modulation, context)
        shift, scale = (self.wan.scale_shift_table + time[:batch, None]).chunk(2, dim=1)
        return self.wan.norm_out(hidden[:, leading_count:].float()) * (1 + scale) + shift

    def _embed_patches(self, latents: Tensor) -> Tensor:
        return self.wan.patch_embedding(latents[:, :, None])[:, :, 0]

    def _compute_rotations(self, positions: Tensor, side: int) -> Tensor:
        rope, options = self.wan.rope, self.options
        stretch = max(1.0, side / options.ntk_tokens) if options.ntk_tokens else 1.0
        return compute_rotations(
            positions, (rope.t_dim, rope.h_dim, rope.w_dim), options.rope_theta, stretch
        )

    def _unpatchify(self, patches: Tensor, like: Tensor) -> Tensor:
        _, patch_height, patch_width = self.wan.config.patch_size
        batch, channels, height, width = like.shape
        patches = patches.reshape(
            batch, height // patch_height, width // patch_width, patch_height, patch_width, channels
        )
        return patches.permute(0, 5, 1, 3, 2, 4).reshape(like.shape).float()

    @property
    def patch_side(self) -> int:
        return self.wan.config.patch_size[-1]
