"""Typed settings from a preset, a TOML file and the command line."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, TypeVar

from lightdata.errors import LumifarmError
from lightdata.schema import (
    Between,
    format_suggestion,
    from_plain,
    normalize_key,
    read_toml,
    to_plain,
)

Config = TypeVar("Config")

NonNegativeInt = Annotated[int, Between(0, 10**9)]
PositiveInt = Annotated[int, Between(1, 10**9)]
NonNegativeFloat = Annotated[float, Between(0)]
Fraction = Annotated[float, Between(0, 1)]
Decay = Annotated[float, Between(0, 0.9999999)]


@dataclass(frozen=True)
class LoopConfig:
    """The `train` section of every model's settings."""

    steps: PositiveInt = 1000
    seed: Annotated[int, Between(0, 2**63 - 1)] = 0
    batch_size: Annotated[int, Between(1, 65536)] = 8  # over all devices
    # the maximum samples per forward pass; 0 is all of a rank's samples
    micro_batch: NonNegativeInt = 0
    learning_rate: NonNegativeFloat = 1e-4
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    weight_decay: NonNegativeFloat = 0.01
    max_grad_norm: NonNegativeFloat = 1.0  # 0 does not clip
    warmup_steps: NonNegativeInt = 0
    # independent of `steps`, so that a shorter run is a prefix of a longer one
    decay_steps: NonNegativeInt = 0
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    strategy: Literal["ddp", "fsdp"] = "ddp"
    ema_decay: Decay = 0.0  # 0 disables the moving average
    ema_start: NonNegativeInt = 0
    workers: Annotated[int, Between(0, 256)] = 0
    log_every: PositiveInt = 10
    validate_every: NonNegativeInt = 500  # 0 never validates
    checkpoint_every: PositiveInt = 500
    keep_checkpoints: PositiveInt = 3


# These affect only distribution, duration and monitoring, so a resumed run may change them.
MUTABLE_ON_RESUME = frozenset(
    f"train.{key}"
    for key in (
        *("steps", "micro_batch", "strategy", "workers"),
        *("log_every", "validate_every", "checkpoint_every", "keep_checkpoints"),
    )
)


def load_config(
    presets: Mapping[str, Config],
    preset: str,
    file: Path | None = None,
    overrides: Sequence[str] | None = None,
    steps: int | None = None,
) -> Config:
    """Load a preset, then apply `file`, the `KEY=VALUE` overrides and `steps`, in that order."""
    name = preset.strip().lower()
    if name not in presets:
        raise LumifarmError(f"unknown preset {preset!r}; {format_suggestion(name, presets)}")
    config = presets[name]
    plain = to_plain(config)
    sources = []
    if file is not None:
        _merge_settings(plain, read_toml(file), str(file))
        sources.append(str(file))
    for override in overrides or ():
        _merge_settings(plain, _parse_override(override, plain), "--set")
    if overrides:
        sources.append("--set")
    if steps is not None:
        _merge_settings(plain, {"train": {"steps": steps}}, "--steps")
        sources.append("--steps")
    return from_plain(type(config), plain, " or ".join(sources))


def _merge_settings(settings: dict[str, Any], changes: dict[str, Any], source: str) -> None:
    assigned_keys = set()

    def merge_table(table: dict[str, Any], changes: dict[str, Any], section: str) -> None:
        for raw_key, value in changes.items():
            key = normalize_key(raw_key)
            if key not in table:
                _reject_unknown_key(key, table, source, section)
            if isinstance(value, dict) and isinstance(table[key], dict):
                merge_table(table[key], value, f"{section}{key}.")
            elif section + key in assigned_keys:
                raise LumifarmError(f"{source}: {section}{key} is given twice")
            else:
                assigned_keys.add(section + key)
                table[key] = value

    merge_table(settings, changes, "")


def _reject_unknown_key(key: str, table: dict[str, Any], source: str, section: str) -> NoReturn:
    for name, subtable in table.items():
        if isinstance(subtable, dict) and key in subtable:
            section_name = section + name
            raise LumifarmError(
                f"{source}: {key!r} belongs under [{section_name}], as {section_name}.{key}"
            )
    raise LumifarmError(f"{source}: unknown key {section + key!r}; {format_suggestion(key, table)}")


def _parse_override(override: str, plain: dict[str, Any]) -> dict[str, Any]:
    path, separator, text = override.partition("=")
    if not separator or not path.strip():
        raise LumifarmError(f"--set takes KEY=VALUE, such as train.batch_size=4, not {override!r}")
    keys = path.split(".")
    current: Any = plain
    for key in keys:
        current = current.get(normalize_key(key)) if isinstance(current, dict) else None
    text = text.strip()
    if isinstance(current, list) and not text.startswith("["):
        text = f"[{text.strip('()')}]"
    change: Any = _parse_value(text, is_text=isinstance(current, str))
    for key in reversed(keys):
        change = {key: change}
    return dict(change)


def _parse_value(text: str, is_text: bool) -> Any:
    """Parse a TOML value. Strings need no quotes."""
    if is_text and not text.startswith(("'", '"')):
        return text
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(text) if "." in text else int(text)  # TOML rejects .5 and 007.
    except ValueError:
        pass
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
