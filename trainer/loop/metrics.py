"""Training metrics: a progress line on the terminal, and scalars and images in TensorBoard."""

import itertools
import logging
import posixpath
import time
from datetime import timedelta
from pathlib import Path

from accelerate import PartialState
from accelerate.utils import gather_object
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from trainer.loop.task import Validation

log = logging.getLogger(__name__)


class MetricsLogger:
    """Every rank records metrics, and rank 0 writes them."""

    def __init__(self, directory: Path, distributed: PartialState, steps: range) -> None:
        self.last_step = steps.stop
        self.totals: dict[str, tuple[Tensor | float, int]] = {}
        self.last_write = (steps.start, time.monotonic())
        # A resumed run repeats the steps after its checkpoint; `purge_step` hides their old values.
        self.writer = (
            SummaryWriter(str(directory), purge_step=steps.start + 1)
            if distributed.is_main_process
            else None
        )

    def record_metrics(self, metrics: dict[str, Tensor]) -> None:
        for name, values in metrics.items():
            total, count = self.totals.get(name, (0.0, 0))
            self.totals[name] = (total + values.detach().float().sum(), count + values.numel())

    def write_means(self, step: int, learning_rate: float) -> None:
        """Log the mean of all that any rank recorded since the last call."""
        local_totals = [(name, float(total), count) for name, (total, count) in self.totals.items()]
        self.totals = {}
        sums: dict[str, tuple[float, int]] = {}
        for name, total, count in gather_object(local_totals):
            previous = sums.get(name, (0.0, 0))
            sums[name] = (previous[0] + total, previous[1] + count)
        if self.writer is None:
            return
        now = time.monotonic()
        seconds_per_step = (now - self.last_write[1]) / (step - self.last_write[0])
        self.last_write = (step, now)
        means = {name: total / count for name, (total, count) in sums.items() if count}
        means |= {"learning_rate": learning_rate, "seconds_per_step": seconds_per_step}
        for name, mean in means.items():
            self.writer.add_scalar(name, mean, step)
        remaining = timedelta(seconds=round(seconds_per_step * (self.last_step - step)))
        log.info(f"step {step}/{self.last_step}  loss {means['loss']:.4g}  {remaining} left")

    def write_validation(self, step: int, validation: Validation) -> None:
        if self.writer is None:
            return
        for name, value in validation.scalars.items():
            self.writer.add_scalar(f"validation/{name}", value, step)
        for name, image in validation.images.items():
            self.writer.add_image(f"validation/{name}", image.clip(0, 1), step, dataformats="HWC")
        for group, names in itertools.groupby(validation.scalars, posixpath.dirname):
            formatted = (f"{posixpath.basename(n)} {validation.scalars[n]:.3g}" for n in names)
            log.info(f"step {step}  {group or 'validation'}:  {'  '.join(formatted)}")

    def close(self) -> None:
        if self.writer is not None:
            self.writer.close()
