"""Loading one rank's part of each step's batch."""

import signal
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from lightdata.errors import LumifarmError
from trainer.loop.config import LoopConfig
from trainer.loop.task import Samples


@dataclass(frozen=True)
class RankBatchDataset(Dataset[Any]):
    samples: Samples
    config: LoopConfig
    rank: int
    world_size: int

    def __post_init__(self) -> None:
        if self.config.batch_size % self.world_size:
            raise LumifarmError(
                f"train.batch_size is {self.config.batch_size}, which is not divisible among "
                f"{self.world_size} processes"
            )

    def get_sample_numbers(self, step: int) -> list[int]:
        local_batch_size = self.config.batch_size // self.world_size
        first = step * self.config.batch_size + self.rank * local_batch_size
        return list(range(first, first + local_batch_size))

    def __getitem__(self, step: int) -> list[Any] | LumifarmError:
        try:
            return [self.samples[number] for number in self.get_sample_numbers(step)]
        except LumifarmError as error:
            return error  # If raised in a worker, its message would gain a traceback.

    def iter_batches(self, steps: range) -> Generator[list[Any], None, None]:
        worker_count = self.config.workers
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            collate_fn=_collate_unchanged,
            num_workers=worker_count,
            worker_init_fn=_ignore_stop_signals,
            # s3fs does not survive a fork.
            multiprocessing_context="spawn" if worker_count else None,
            generator=torch.Generator(),
        )
        for samples in loader:
            if isinstance(samples, LumifarmError):
                raise samples
            yield samples


def _collate_unchanged(samples: Any) -> Any:
    return samples


def _ignore_stop_signals(worker_id: int) -> None:
    """Job schedulers signal the whole process group, but workers must outlive the checkpoint."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
