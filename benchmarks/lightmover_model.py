"""Single-frame VAE encoding, and sampling with pruning and the cache, each against a baseline.

    python -m benchmarks.lightmover_model vae|sampling [--size 512]

The networks have Wan 2.2 TI2V-5B's widths and random weights; the transformer has two layers.
Times are CPU seconds on one thread, or wall seconds on a GPU.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
from diffusers import AutoencoderKLWan, FlowMatchEulerDiscreteScheduler, WanTransformer3DModel

from tests.support.wan import WAN_5B
from trainer.data.controls import Controls
from trainer.lightmover.autoencoder import (
    PatchAutoencoder,
    encode_images,
    optimize_for_single_frames,
)
from trainer.lightmover.backbone import PROMPT_TOKENS
from trainer.lightmover.conditioning import Conditions
from trainer.lightmover.config import ModelConfig
from trainer.lightmover.pipeline import LightMoverPipeline
from trainer.lightmover.transformer import LightMoverTransformer
from trainer.loop.distributed import select_device

WAN_VAE: dict[str, Any] = {
    "base_dim": 160,
    "decoder_base_dim": 8,  # 256 in Wan; only the encoder is timed
    "z_dim": 48,
    "is_residual": True,
    "in_channels": 12,
    "out_channels": 12,
    "patch_size": 2,
    "scale_factor_spatial": 16,
    "latents_mean": [0.0] * 48,
    "latents_std": [1.0] * 48,
}
STEPS = 30
EDIT = Controls((0.1, 0.3, 0.3, 0.8), (0.6, 0.3, 0.8, 0.8), (1.4, 0.9, 0.6), -1.0)


def time_call(function: Callable[[], torch.Tensor]) -> tuple[torch.Tensor, float]:
    clock = time.process_time if select_device().type == "cpu" else time.perf_counter
    start = clock()
    result = function().cpu()
    return result, clock() - start


def benchmark_vae_encoding(size: int) -> None:
    vae = AutoencoderKLWan(**WAN_VAE).to(select_device()).eval()
    image = torch.rand(1, 3, size, size, device=vae.device)

    def encode_baseline() -> torch.Tensor:
        return vae.encode(image[:, :, None] * 2 - 1).latent_dist.mode()[:, :, 0]

    expected, baseline = min((time_call(encode_baseline) for _ in range(2)), key=lambda run: run[1])
    optimize_for_single_frames(vae)
    latents, optimized = min(
        (time_call(lambda: encode_images(vae, image)) for _ in range(2)), key=lambda r: r[1]
    )
    print(f"stock {baseline:.2f} s, single frame {optimized:.2f} s: {baseline / optimized:.2f}x")
    print(f"largest difference {(latents - expected).abs().max():.1e}")


def benchmark_sampling(size: int) -> None:
    wan = WanTransformer3DModel(**WAN_5B | {"num_layers": 2}).to(select_device()).bfloat16()
    prompt = torch.zeros(PROMPT_TOKENS, wan.config.text_dim)
    prompt[0] = 1
    unpruned = ModelConfig(spatial_pruning=False, learned_pruning=False)
    baseline, optimized = (
        _time_sampling(LightMoverTransformer.from_wan(wan, options, prompt), size)
        for options in (unpruned, ModelConfig(cache_conditions=True))
    )
    print(
        f"plain {baseline:.1f} s, pruned and cached {optimized:.1f} s: {baseline / optimized:.2f}x"
    )


def _time_sampling(model: LightMoverTransformer, size: int) -> float:
    device = select_device()
    pipeline = LightMoverPipeline(
        model.to(device), PatchAutoencoder(16), FlowMatchEulerDiscreteScheduler()
    )
    photo = torch.rand(1, 3, size, size, device=device)
    condition_images = pipeline.render_conditions(photo, [photo[0]], [EDIT])
    latents = {
        slot: torch.randn(1, 48, frame.shape[2] // 16, frame.shape[3] // 16, device=device)
        for slot, frame in condition_images.frames.items()
    }
    conditions = Conditions(latents, condition_images.controls, condition_images.values)
    token_count = sum(frame[0, 0].numel() // 4 for frame in latents.values())
    print(f"{token_count} condition tokens")
    pipeline.sample_latents(conditions, [0], 1)  # warms the kernels up
    return time_call(lambda: pipeline.sample_latents(conditions, [0], STEPS))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["vae", "sampling"])
    parser.add_argument("--size", type=int, default=512)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with torch.no_grad():
        {"vae": benchmark_vae_encoding, "sampling": benchmark_sampling}[arguments.part](
            arguments.size
        )


if __name__ == "__main__":
    main()
