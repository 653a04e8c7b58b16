"""A small regression task. As a script it trains the jobs in a JSON list, on one rank or many."""

import json
import os
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from lightdata.errors import LumifarmError
from trainer.loop.checkpoint import Run
from trainer.loop.config import LoopConfig
from trainer.loop.engine import train
from trainer.loop.seeds import sample_noise, use_torch_seed
from trainer.loop.task import Task, Validation

DEFAULTS = LoopConfig(
    steps=6,
    batch_size=8,
    learning_rate=0.02,
    warmup_steps=2,
    decay_steps=8,
    max_grad_norm=0.5,
    ema_decay=0.5,
    ema_start=2,
    log_every=2,
    validate_every=2,
    checkpoint_every=2,
)


@dataclass(frozen=True)
class Config:
    train: LoopConfig


@dataclass(frozen=True)
class Points:
    unreadable: int = -1

    def __getitem__(self, number):
        if number == self.unreadable:
            raise LumifarmError(f"sample {number} is damaged")
        return sample_noise(0, number, (3,))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen = nn.Linear(3, 5).requires_grad_(False)
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(5, 5), nn.Tanh()) for _ in range(2))
        self.head = nn.Linear(5, 1)
        self.unused = nn.Parameter(torch.ones(3))

    def forward(self, points):
        hidden = self.frozen(points)
        for block in self.blocks:
            hidden = block(hidden)
        return self.head(hidden)[:, 0].float() + 0


class ToyTask(Task):
    def __init__(self, signal_at=-1, nan_at=-1, unreadable=-1):
        with use_torch_seed(0):
            self.model = Network()
        self.samples = Points(unreadable)
        self.signal_at, self.nan_at = signal_at, nan_at

    def blocks(self):
        return self.model.blocks

    def loss(self, model, samples, step):
        if self.signal_at in step.numbers:
            os.kill(os.getpid(), signal.SIGTERM)
        points = torch.stack(samples)
        losses = (model(points) - points.sum(1)) ** 2
        numbers = torch.tensor(step.numbers)
        metrics = {"number": numbers, "late": numbers[numbers % 8 == 7]}
        return losses * (torch.nan if step.index == self.nan_at else 1), metrics

    def validate(self, step_index, device):
        value = float(self.model(torch.ones(1, 3)))
        return Validation({"at_ones": value}, {"gray": np.full((4, 6, 3), 0.5)})


def train_toy(output_directory, task=None, **changes):
    config = Config(replace(DEFAULTS, **changes))
    run = Run.start(Path(output_directory), "toy", config)
    train(task or ToyTask(), run, config.train)
    return run


if __name__ == "__main__":
    for job in json.loads(sys.argv[1]):
        try:
            train_toy(job.pop("out"), task=ToyTask(job.pop("signal_at", -1)), **job)
        except LumifarmError as error:
            print(error)
