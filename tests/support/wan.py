"""The architecture of the published Wan 2.2 TI2V-5B transformer."""

from typing import Any

WAN_5B: dict[str, Any] = {
    "num_layers": 30,
    "num_attention_heads": 24,
    "attention_head_dim": 128,
    "ffn_dim": 14336,
    "in_channels": 48,
    "out_channels": 48,
}
