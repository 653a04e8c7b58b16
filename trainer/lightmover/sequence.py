"""Converting condition frames to one token sequence: pruned, typed, positioned and padded."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from trainer.lightmover.conditioning import FLAT_SLOTS, SLOTS, Conditions
from trainer.lightmover.config import ModelConfig
from trainer.lightmover.pruning import compute_pruned_shape, compute_token_gates
from trainer.lightmover.rope import create_grid_positions


@dataclass(frozen=True)
class Tokens:
    values: Tensor  # (..., tokens, width)
    positions: Tensor  # (..., tokens, 3)
    key_bias: Tensor  # (..., tokens)


class Sequencer(nn.Module):
    """Holds the parameters that LightMover adds to Wan's input. Embeddings start at zero."""

    def __init__(self, width: int, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.condition_type = nn.Parameter(torch.zeros(len(SLOTS), width))
        self.frame_role = nn.Parameter(torch.zeros(2, width))  # condition, output
        self.counts = None
        if not config.control_frames:
            self.color_embedding = nn.Linear(3, width)
            self.intensity_embedding = nn.Linear(1, width)
        elif config.learned_pruning and not config.fixed_grid:
            self.counts = nn.Parameter(
                torch.full((len(FLAT_SLOTS),), float(config.control_grid**2))
            )

    def get_slot_embedding(self, slot: str) -> Tensor:
        """Return the additive half of the multi-signal positional encoding."""
        return self.condition_type[SLOTS.index(slot)] + self.frame_role[int(slot == "output")]

    def forward(self, grids: dict[str, Tensor], conditions: Conditions, fractional: bool) -> Tokens:
        """Concatenate embedded (batch, width, rows, columns) frames, omitting absent controls."""
        if not self.config.control_frames:
            color, gray = conditions.values.split([3, 1], dim=1)
            embedded = self.color_embedding(color), self.intensity_embedding(gray)
            grids = grids | {
                s: e[..., None, None] for s, e in zip(FLAT_SLOTS, embedded, strict=True)
            }
        frames = [
            self._tokenize_frame(slot, grid, conditions, fractional) for slot, grid in grids.items()
        ]
        samples = list(zip(*frames, strict=True))

        def pad_field(name: str, padding_value: float) -> Tensor:
            rows = [torch.cat([getattr(frame, name) for frame in sample]) for sample in samples]
            return pad_sequence(rows, batch_first=True, padding_value=padding_value)

        return Tokens(
            pad_field("values", 0), pad_field("positions", 0), pad_field("key_bias", -torch.inf)
        )

    def _tokenize_frame(
        self, slot: str, grid: Tensor, conditions: Conditions, fractional: bool
    ) -> list[Tokens]:
        config = self.config
        rows, columns = grid.shape[-2:]
        grid = grid + self.get_slot_embedding(slot)[:, None, None]
        positions = create_grid_positions(SLOTS.index(slot), rows, columns, grid.device)
        if slot in FLAT_SLOTS and not config.control_positions:
            positions[1:] = 0
        if config.fixed_grid:
            shape = min(rows, config.fixed_grid), min(columns, config.fixed_grid)
            grid, positions = (F.adaptive_avg_pool2d(part, shape) for part in (grid, positions))
        elif slot == "movement" and config.spatial_pruning:
            areas = [controls.min_box_area for controls in conditions.controls]
            shapes = [
                compute_pruned_shape(rows, columns, area, config.area_threshold) for area in areas
            ]
            return [
                _pool_tokens(sample_grid, positions, shape)
                for sample_grid, shape in zip(grid, shapes, strict=True)
            ]

        token_positions = positions.flatten(1).T
        key_bias = token_positions.new_zeros(len(token_positions))
        if slot in FLAT_SLOTS and self.counts is not None:
            key_bias = compute_token_gates(
                self.counts[FLAT_SLOTS.index(slot)], len(token_positions), fractional
            ).log()
        # An absent control yields no tokens, but stays in the autograd graph, which FSDP requires
        # on every rank.
        kept_counts = [len(key_bias) * is_present for is_present in conditions.get_presence(slot)]
        return [
            Tokens(values[:count], token_positions[:count], key_bias[:count])
            for values, count in zip(grid.flatten(2).transpose(1, 2), kept_counts, strict=True)
        ]


def _pool_tokens(grid: Tensor, positions: Tensor, shape: tuple[int, int]) -> Tokens:
    """Average-pool a token grid. A merged token has the mean position of those that it replaces."""
    values, token_positions = (
        F.adaptive_avg_pool2d(part, shape).flatten(1).T for part in (grid, positions)
    )
    return Tokens(values, token_positions, token_positions.new_zeros(len(token_positions)))
