"""The training loop, on one device or many."""

import logging
import math
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Any

import torch
from accelerate.utils import reduce
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from lightdata.errors import LumifarmError
from trainer.loop.checkpoint import Run
from trainer.loop.config import LoopConfig
from trainer.loop.dataloader import RankBatchDataset
from trainer.loop.distributed import init_distributed, uses_bf16
from trainer.loop.metrics import MetricsLogger
from trainer.loop.optimizer import OptimizerState
from trainer.loop.task import Step, Task

log = logging.getLogger(__name__)


def train(task: Task, run: Run, config: LoopConfig) -> None:
    """Train from the run's latest checkpoint up to `config.steps`."""
    with run.acquire_lock():
        if init_distributed().is_main_process and run.has_record_changed():
            raise LumifarmError(f"another job started in {run.path} while this one was loading")
        steps = range(run.step, config.steps)
        if not steps:
            log.info(f"{run.path} is already at step {run.step}")
            return
        try:
            with (
                _catch_stop_signals() as stop_event,
                closing(Engine(task, run, config, steps)) as engine,
            ):
                engine.train(stop_event)
        except torch.OutOfMemoryError as error:
            raise LumifarmError(
                "the GPU ran out of memory; lower train.micro_batch, or shard the model over "
                "several GPUs with train.strategy=fsdp, and run again to resume"
            ) from error
    log.info(f"Trained {run.path} to step {config.steps}")


class Engine:
    def __init__(self, task: Task, run: Run, config: LoopConfig, steps: range) -> None:
        self.task, self.run, self.config, self.steps = task, run, config, steps
        self.distributed = init_distributed()
        self.device = self.distributed.device
        self.batches = RankBatchDataset(
            task.samples, config, self.distributed.process_index, self.distributed.num_processes
        )
        self.uses_bf16 = uses_bf16(config.precision)
        self.sharded_modules: list[Any] = []
        task.to(self.device)
        self.model = self._distribute_model(task.model.train())
        self.state = OptimizerState(task, config)
        log.info(
            f"Training {run.path} from step {steps.start} to {steps.stop} on "
            f"{self.distributed.num_processes} x {self.device.type}, "
            f"in {'bf16' if self.uses_bf16 else 'fp32'}"
        )
        if steps.start:
            self.state.load_checkpoint(run)
        self.metrics_logger = MetricsLogger(run.path / "tensorboard", self.distributed, steps)

    def _distribute_model(self, model: nn.Module) -> nn.Module:
        if self.distributed.num_processes == 1:
            return model.to(self.device)
        if self.config.strategy == "ddp":
            # A batch may lack a task, and with it that task's parameters.
            return DistributedDataParallel(model.to(self.device), find_unused_parameters=True)
        # Called directly, FSDP also runs on CPU ranks, and the strategy needs no launcher flags.
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        mesh = init_device_mesh(self.device.type, (self.distributed.num_processes,))
        policy = MixedPrecisionPolicy(
            param_dtype=torch.bfloat16 if self.uses_bf16 else None,
            reduce_dtype=torch.float32,
            cast_forward_inputs=False,  # bf16 is too coarse for timesteps and rotary angles.
        )
        for module in (*self.task.blocks(), model):
            self.sharded_modules.append(fully_shard(module, mesh=mesh, mp_policy=policy))
        return model

    def train(self, stop_event: threading.Event) -> None:
        config = self.config
        with closing(self.batches.iter_batches(self.steps)) as batches:
            for index, samples in zip(self.steps, batches, strict=True):
                self.task.before_step(index)
                loss = self._accumulate_gradients(index, samples)
                is_stopping = self._update_weights(index, loss, stop_event)
                completed_steps = index + 1
                if self._is_due(completed_steps, config.log_every):
                    self.metrics_logger.write_means(
                        completed_steps, self.state.optimizer.param_groups[0]["lr"]
                    )
                if is_stopping or self._is_due(completed_steps, config.checkpoint_every):
                    self.run.save_checkpoint(
                        completed_steps,
                        self.state.get_checkpoint_tensors(),
                        config.keep_checkpoints,
                    )
                if is_stopping and completed_steps < config.steps:
                    raise LumifarmError(
                        f"interrupted and saved at step {completed_steps}; "
                        "run the same command to resume"
                    )
                if (
                    config.validate_every
                    and not is_stopping
                    and self._is_due(completed_steps, config.validate_every)
                ):
                    self._run_validation(completed_steps)

    def _is_due(self, completed_steps: int, interval: int) -> bool:
        return completed_steps == self.config.steps or completed_steps % interval == 0

    def _get_autocast_context(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.uses_bf16 else nullcontext()

    def _get_sync_context(self, is_last_pass: bool) -> AbstractContextManager[Any]:
        """DDP reduces once per step. FSDP reduces every pass, to keep its gradients sharded."""
        if isinstance(self.model, DistributedDataParallel) and not is_last_pass:
            return self.model.no_sync()
        return nullcontext()

    def _accumulate_gradients(self, index: int, samples: list[Any]) -> Tensor:
        """Accumulate the gradient of this rank's mean loss, and return that loss."""
        numbers = self.batches.get_sample_numbers(index)
        micro_batch_size = self.config.micro_batch or len(samples)
        mean_loss = torch.zeros((), device=self.device)
        for first in range(0, len(samples), micro_batch_size):
            micro_batch = slice(first, first + micro_batch_size)
            with self._get_sync_context(is_last_pass=micro_batch.stop >= len(samples)):
                with self._get_autocast_context():
                    step = Step(index, numbers[micro_batch], self.device)
                    losses, metrics = self.task.loss(self.model, samples[micro_batch], step)
                assert losses.shape == (len(step.numbers),), "a task returns one loss per sample"
                loss = losses.float().sum() / len(samples)
                loss.backward()
            mean_loss += loss.detach()
            self.metrics_logger.record_metrics({"loss": losses, **metrics})
        return mean_loss

    def _update_weights(self, index: int, loss: Tensor, stop_event: threading.Event) -> bool:
        """Apply the update if it is finite. Return whether any rank received a stop request."""
        norm = self.state.clip_gradients()
        local_values = torch.stack([loss, norm.float(), loss.new_tensor(stop_event.is_set())])
        loss_sum, norm_sum, stop_count = reduce(local_values, "sum").tolist()
        if not math.isfinite(loss_sum + norm_sum):
            batch_size, saved_step = self.config.batch_size, self.run.step
            first = index * batch_size
            saved = f"the checkpoint at step {saved_step} is intact"
            raise LumifarmError(
                f"the {'gradient' if math.isfinite(loss_sum) else 'loss'} is not finite at step "
                f"{index + 1} (samples {first} to {first + batch_size - 1}); "
                + (saved if saved_step else "nothing was saved")
            )
        self.state.update_weights(index)
        self.metrics_logger.record_metrics({"gradient_norm": norm})
        return bool(stop_count)

    def _run_validation(self, completed_steps: int) -> None:
        self.task.model.eval()
        with self.state.use_ema_weights(), torch.no_grad(), self._get_autocast_context():
            for root in self.sharded_modules[-1:]:
                root.unshard()  # Validation may reach the outer layers without calling `forward`.
            validation = self.task.validate(completed_steps, self.device)
            for module in self.sharded_modules:
                module.reshard()  # Otherwise the next step would use the gathered EMA weights.
        self.task.model.train()
        self.metrics_logger.write_validation(completed_steps, validation)

    def close(self) -> None:
        self.metrics_logger.close()


@contextmanager
def _catch_stop_signals() -> Iterator[threading.Event]:
    """Turn SIGTERM and the first Ctrl-C into a request to stop after the current step."""
    stop_event = threading.Event()

    def handle_signal(signal_number: int, frame: object) -> None:
        stop_event.set()
        if signal_number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    in_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = (signal.SIGTERM, signal.SIGINT) if in_main_thread else ()
    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal)
        for signal_number in signal_numbers
    }
    try:
        yield stop_event
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
