"""One LumiCtrl step at Stable Diffusion 1.5's size, against a conventional implementation.

    python -m benchmarks.lumictrl_step [--resolution 128] [--steps 3] [--json F]

The weights are random, and both sides share them. It needs about 9 GB of memory.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    AutoencoderKL,
    ControlNetModel,
    DDPMScheduler,
    StableDiffusionPipeline,
    UNet2DConditionModel,
)
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel

from tests.support.lumictrl_baseline import StepComparison
from trainer.loop.seeds import use_torch_seed
from trainer.lumictrl.tiny_model import build_tokenizer

MAX_GRADIENT_DIFFERENCE = 1e-3  # relative, in the norm


def build_stable_diffusion() -> tuple[Any, Any]:
    """Build a pipeline and a ControlNet with the published architectures."""
    text_config = CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12)
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
    )
    unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    controlnet = ControlNetModel(cross_attention_dim=768)
    for weight in controlnet.parameters():
        if weight.ndim == 4 and not weight.any():  # Untrained, it would pass no gradient.
            nn.init.normal_(weight, std=0.02)
    tokenizer = build_tokenizer([f"word{number}" for number in range(text_config.vocab_size - 514)])
    scheduler = DDPMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        clip_sample=False,
        steps_offset=1,
    )
    parts = (vae, CLIPTextModel(text_config), tokenizer, unet, scheduler, None, None)
    return StableDiffusionPipeline(*parts, requires_safety_checker=False), controlnet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resolution", type=int, default=128)
    parser.add_argument("--steps", type=int, default=3, help="timed, after one to warm up")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    with use_torch_seed(0):
        comparison = StepComparison(*build_stable_diffusion(), arguments.resolution)
    optimized, baseline, differences = zip(
        *map(comparison.run_step, range(1 + arguments.steps)), strict=True
    )
    seconds, baseline_seconds = statistics.median(optimized[1:]), statistics.median(baseline[1:])
    result = {
        "speedup": baseline_seconds / seconds,
        "gradients_equal": differences[0] < MAX_GRADIENT_DIFFERENCE,
        # In later steps, the two implementations' weights diverge.
        "gradient_difference": differences[0],
        "seconds_per_step": seconds,
        "usual_seconds_per_step": baseline_seconds,
        "seconds_to_encode_once": comparison.setup_seconds,
        "resolution": arguments.resolution,
        "device": str(comparison.device),
        "threads": torch.get_num_threads(),
        "unet_parameters": comparison.baseline.unet.num_parameters(),
    }
    print(json.dumps(result, indent=2))
    if arguments.json:
        arguments.json.write_text(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
