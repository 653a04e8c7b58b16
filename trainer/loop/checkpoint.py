"""Starting a run, and saving and loading its checkpoints and constants. Nothing is pickled."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import filelock
import torch
from torch import Tensor, nn

from lightdata.errors import LumifarmError
from lightdata.filesystem import atomic_directory, remove_directory
from lightdata.schema import to_json, to_plain
from lightdata.storage.local import LocalStore
from trainer.loop.distributed import distribute_like, gather_tensor, init_distributed
from trainer.loop.run_directory import (
    CHECKPOINT_DIRECTORY,
    RECORD_FILE,
    RunDirectory,
    RunRecord,
    remove_temporary_directories,
)
from trainer.loop.task import get_trainable_parameters
from trainer.loop.tensor_files import read_tensors, serialize_tensors, write_tensors

log = logging.getLogger(__name__)


class Run(RunDirectory):
    @classmethod
    def start(
        cls,
        path: Path,
        kind: str,
        config: Any,
        inputs: Mapping[str, Any] | None = None,
        warnings: Sequence[str] = (),
    ) -> "Run":
        """Create a run, or reopen it to resume. Every rank calls this."""
        record = RunRecord(kind, to_plain(config), to_plain(dict(inputs or {})), tuple(warnings))
        run = cls(Path(path).expanduser(), record)
        distributed = init_distributed()
        is_stale = cls.validate_resume(run.path, kind, config, record.inputs)
        distributed.wait_for_everyone()
        with run.acquire_lock():
            if distributed.is_main_process:
                for constants_path in run.path.glob("*.safetensors") if is_stale else ():
                    constants_path.unlink()
                LocalStore(run.path).write(RECORD_FILE, to_json(record, indent=2))
        distributed.wait_for_everyone()
        if not any(run.path.glob("*.json")):  # Listing bypasses NFS's negative lookup cache.
            raise LumifarmError(f"{run.path} must be on storage that every node shares")
        for warning in warnings:
            log.warning(warning)
        return run

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Hold the run's file lock, so that a second job fails."""
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        if init_distributed().is_main_process:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise LumifarmError(f"another job is training {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def has_record_changed(self) -> bool:
        """Return whether another job has overwritten the record's settings or inputs."""
        stored = self.open(self.path, self.record.kind).record
        return (stored.config, stored.inputs) != (self.record.config, self.record.inputs)

    def save_checkpoint(
        self, step: int, files: dict[str, dict[str, Tensor]], keep_count: int
    ) -> None:
        """Publish a checkpoint atomically, then remove the oldest. Every rank calls this."""
        distributed = init_distributed()
        is_main = distributed.is_main_process
        target = self.path / CHECKPOINT_DIRECTORY / f"step-{step:08d}"
        if is_main:
            remove_temporary_directories(target.parent)
        with atomic_directory(target) if is_main else nullcontext() as staged:
            for name, tensors in files.items():
                # Gathering is collective, so every rank consumes this generator.
                unsharded = (
                    (key, gather_tensor(tensor.detach())) for key, tensor in tensors.items()
                )
                on_cpu = {key: tensor.cpu().contiguous() for key, tensor in unsharded if is_main}
                if staged:
                    write_tensors(staged / f"{name}.safetensors", on_cpu)
        if is_main:
            for checkpoint in list(self.list_checkpoints().values())[:-keep_count]:
                remove_directory(checkpoint)
        distributed.wait_for_everyone()

    def discard_checkpoints(self) -> None:
        """Reset the run to step 0. Only rank 0 calls this."""
        remove_temporary_directories(self.path / CHECKPOINT_DIRECTORY)
        for checkpoint in self.list_checkpoints().values():
            remove_directory(checkpoint)

    def iter_checkpoint_tensors(self, name: str) -> Iterator[tuple[str, Tensor]]:
        return read_tensors(self.get_latest_checkpoint() / f"{name}.safetensors")

    def _get_weights_name(self, ema: bool) -> str:
        """The settings decide, so that a deleted EMA file is an error."""
        is_configured = self.record.config.get("train", {}).get("ema_decay")
        has_ema = is_configured or (self.get_latest_checkpoint() / "ema.safetensors").exists()
        return "ema" if ema and has_ema else "weights"

    def read_weights(self, ema: bool = True) -> dict[str, Tensor]:
        """Return the latest trained parameters; with `ema`, their average if the run has one."""
        return dict(self.iter_checkpoint_tensors(self._get_weights_name(ema)))

    def load_weights(self, model: nn.Module) -> None:
        """Load `read_weights()` into a model that was built as it was for training."""
        self.load_into(get_trainable_parameters(model), self._get_weights_name(ema=True))

    @torch.no_grad()
    def load_into(self, targets: Mapping[str, Tensor], name: str) -> None:
        """Copy one file of the latest checkpoint into `targets`. Names and shapes must match."""
        mismatched_keys = set(targets)
        for key, value in self.iter_checkpoint_tensors(name):
            if key in targets and targets[key].shape == value.shape:
                targets[key].copy_(distribute_like(value, targets[key]))
                mismatched_keys.remove(key)
            else:
                mismatched_keys.add(key)
        if mismatched_keys:
            raise LumifarmError(
                f"the checkpoint in {self.path} does not match the model at {min(mismatched_keys)}"
            )

    def has_tensors(self, name: str) -> bool:
        return (self.path / f"{name}.safetensors").exists()

    def save_tensors(self, name: str, tensors: Mapping[str, Tensor]) -> None:
        """Store small constants beside the checkpoints, atomically."""
        LocalStore(self.path).write(f"{name}.safetensors", serialize_tensors(tensors))

    def load_tensors(self, name: str) -> dict[str, Tensor]:
        return dict(read_tensors(self.path / f"{name}.safetensors"))
