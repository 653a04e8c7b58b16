"""The rotary half of the multi-signal positional encoding: frame slot, row and column."""

import torch
from torch import Tensor


def create_grid_positions(slot: int, rows: int, columns: int, device: torch.device) -> Tensor:
    """Return the (slot, row, column) of every token of one frame, shaped (3, rows, columns)."""
    row, column = torch.meshgrid(
        torch.arange(rows, device=device), torch.arange(columns, device=device), indexing="ij"
    )
    return torch.stack([torch.full_like(row, slot), row, column]).float()


def compute_ntk_theta(theta: float, channels: int, stretch: float) -> float:
    """Return the base that divides the lowest frequency by `stretch` and keeps the highest."""
    return theta * stretch ** (channels / (channels - 2))


def compute_rotations(
    positions: Tensor, channels: tuple[int, int, int], theta: float, stretch: float
) -> Tensor:
    """Map positions (batch, tokens, 3) to unit complex numbers (batch, tokens, 1, head size / 2).

    Wan looks up integer positions in a table. Pooled tokens have fractional positions, so the
    angles are computed here.
    """
    bases = (
        theta,
        compute_ntk_theta(theta, channels[1], stretch),
        compute_ntk_theta(theta, channels[2], stretch),
    )
    angles = torch.cat(
        [
            position[..., None] * base ** -(torch.arange(0, size, 2, device=position.device) / size)
            for position, size, base in zip(positions.unbind(-1), channels, bases, strict=True)
        ],
        dim=-1,
    )
    return torch.complex(angles.cos(), angles.sin())[:, :, None]
