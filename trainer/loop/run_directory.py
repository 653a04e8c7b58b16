"""A run directory's record and checkpoint paths. Reading them needs no torch."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from lightdata.errors import LumifarmError
from lightdata.filesystem import TEMPORARY_PREFIX
from lightdata.schema import from_plain, read_json, to_plain
from lightdata.version import VERSION
from trainer.loop.config import MUTABLE_ON_RESUME

Config = TypeVar("Config")

RECORD_FILE = "run.json"
CHECKPOINT_DIRECTORY = "checkpoints"
# This input follows from the others, and 0.1.0 did not record it, so resuming does not compare it.
ASSETS_INPUT = "assets"


@dataclass(frozen=True)
class RunRecord:
    kind: str
    config: dict[str, Any]
    inputs: dict[str, Any] = field(default_factory=dict)  # what identifies the training data
    notices: tuple[str, ...] = ()  # warnings to repeat whenever the run is used
    lumifarm: str = VERSION
    format: int = 1


@dataclass(frozen=True)
class RunDirectory:
    path: Path
    record: RunRecord

    @classmethod
    def open(cls, path: str | Path, kind: str) -> Self:
        path = Path(path).expanduser()
        if not (path / RECORD_FILE).is_file():
            cause = f"it has no {RECORD_FILE}" if path.is_dir() else "there is no such directory"
            raise LumifarmError(f"{path} is not a run: {cause}")
        record = read_json(RunRecord, path / RECORD_FILE)
        if record.kind != kind:
            raise LumifarmError(f"{path} is a {record.kind} run, not a {kind} run")
        return cls(path, record)

    @classmethod
    def open_trained(cls, path: str | Path, kind: str) -> Self:
        """Open a run that has a checkpoint."""
        run = cls.open(path, kind)
        run.get_latest_checkpoint()
        return run

    @classmethod
    def open_existing(cls, path: Path, kind: str) -> Self | None:
        """Open the run in `path`, or return None if a new run can be created there."""
        path = Path(path).expanduser()
        if (path / RECORD_FILE).exists():
            return cls.open(path, kind)
        if path.is_file() or any(path.glob("[!.]*")):
            raise LumifarmError(f"{path} is not empty and is not a run; choose another")
        if not next(parent for parent in path.absolute().parents if parent.exists()).is_dir():
            raise LumifarmError(
                f"cannot create the directory {path}, since part of that path is a file"
            )
        return None

    @classmethod
    def validate_resume(
        cls, path: Path, kind: str, config: Any, inputs: dict[str, Any] | None = None
    ) -> bool:
        """Reject a `path` whose run was trained with other settings or inputs.

        Return True if `path` holds a stale run: one that differs but has no checkpoint.
        `config.mutable_on_resume` lists the model's keys and sections that a resumed run may
        change.
        """
        run = cls.open_existing(path, kind)
        if run is None:
            return False
        # Parsing through the class adds the defaults of new keys to an older release's record.
        old = _flatten_table(to_plain(run.parse_config(type(config))))
        new = _flatten_table(to_plain(config))
        mutable_keys = MUTABLE_ON_RESUME.union(getattr(config, "mutable_on_resume", ()))
        changed_settings = [
            key
            for key in _find_changed_keys(old, new)
            if not {key, key.split(".")[0]} & mutable_keys
        ]
        changed_inputs = [] if inputs is None else _find_changed_keys(run.inputs, inputs)
        if run.step and changed_settings:
            key = changed_settings[0]
            raise LumifarmError(
                f"{run.path} was trained with {key} = {old.get(key)!r:.80}, not "
                f"{new.get(key)!r:.80}; repeat its settings to resume, or choose another directory"
            )
        if run.step and changed_inputs:
            raise LumifarmError(
                f"{run.path} was trained on other data (input.{changed_inputs[0]} differs); "
                "give the same data in the same order to resume, or choose another directory"
            )
        return bool(changed_settings or changed_inputs)

    @classmethod
    def read_pinned_views(cls, path: Path, kind: str) -> list[str]:
        """Return, for each dataset, the view keys that the run in `path` was trained on."""
        run = cls.open_existing(path, kind)
        return run.inputs.get("views", []) if run and run.step else []

    @property
    def inputs(self) -> dict[str, Any]:
        return self.record.inputs

    def parse_config(self, cls: type[Config]) -> Config:
        return from_plain(cls, self.record.config, str(self.path / RECORD_FILE))

    def list_checkpoints(self) -> dict[int, Path]:
        """Return the checkpoint directories by step, oldest first."""
        directories = (self.path / CHECKPOINT_DIRECTORY).glob("step-*")
        checkpoints = {
            int(path.name[5:]): path
            for path in directories
            if re.fullmatch(r"step-[0-9]+", path.name)
        }
        return dict(sorted(checkpoints.items()))

    @property
    def step(self) -> int:
        """The step of the latest checkpoint, or 0."""
        return max(self.list_checkpoints(), default=0)

    def get_latest_checkpoint(self) -> Path:
        if not (checkpoints := self.list_checkpoints()):
            raise LumifarmError(f"{self.path} has no checkpoint yet")
        return checkpoints[max(checkpoints)]


def remove_temporary_directories(parent: Path) -> None:
    """Remove what a killed job left in `parent`. The caller must hold the run's lock."""
    # Version 0.1.0 staged checkpoints in ".draft" and base models in ".model".
    for pattern in (f"{TEMPORARY_PREFIX}*", ".draft", ".model"):
        for path in parent.glob(pattern):
            shutil.rmtree(path, ignore_errors=True)


def _find_changed_keys(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in new if key != ASSETS_INPUT and old.get(key) != new.get(key)]


def _flatten_table(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in table.items():
        is_nested = isinstance(value, dict) and value
        values |= _flatten_table(value, f"{prefix}{key}.") if is_nested else {prefix + key: value}
    return values
