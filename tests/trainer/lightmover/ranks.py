"""One rank of the two-process test: `python -m tests.trainer.lightmover.ranks SHARDS HUB OUT`."""

import sys
from pathlib import Path

import torch

from tests.trainer.lightmover.helpers import train_pretrained, train_tiny

# Token counts freeze half way, and with one sample per pass the ranks get different controls.
SETTINGS = ["train.batch_size=4", "counts.freeze_step=2", "train.warmup_steps=0"]
SETTINGS += ["train.learning_rate=0.0001", "train.validate_every=2"]

if __name__ == "__main__":
    torch.set_num_threads(1)
    shards, hub, output_directory = map(Path, sys.argv[1:])
    for strategy in ("ddp", "fsdp"):
        distribution = [f"train.strategy={strategy}", "train.micro_batch=1"]
        train_tiny(shards, output_directory / strategy, 4, *SETTINGS, *distribution)
    for preset in ("paper", "lora"):
        train_pretrained(shards, hub, output_directory / preset, preset)
    train_pretrained(shards, hub, output_directory / "bf16", "paper", "train.precision=bf16")
    torch.distributed.destroy_process_group()
