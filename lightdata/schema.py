"""Validated conversion between dataclasses and TOML or JSON."""

import dataclasses
import difflib
import json
import math
import re
import tomllib
import types
import typing
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from .errors import LumifarmError
from .hashing import hash_bytes

T = TypeVar("T")
Converter = Callable[[Any, str], Any]

MAX_TOML_BYTES = 4 << 20
_BACKSLASH_HINT = "write paths with / or in 'single quotes', since \\ starts an escape"
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclasses.dataclass(frozen=True)
class Between:
    """Inclusive bounds for a number, as in `Annotated[int, Between(1, 100)]`."""

    low: float
    high: float = math.inf


def from_plain(cls: type[T], data: Any, source: str) -> T:
    """Build the dataclass `cls` from parsed TOML or JSON; errors name `source` and the key."""
    try:
        return typing.cast(T, _get_converter(typing.cast(Any, cls))(data, ""))
    except LumifarmError as error:
        raise LumifarmError(f"{source}: {error}") from None


def to_plain(value: Any) -> Any:
    """The inverse of `from_plain`."""
    if dataclasses.is_dataclass(value):
        return {f.name: to_plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value


def to_json(value: Any, indent: int | None = None) -> bytes:
    plain = to_plain(value)
    if hasattr(value, "checksum"):
        plain["checksum"] = compute_checksum(plain)
    return json.dumps(plain, indent=indent, allow_nan=False).encode()


def compute_checksum(plain: dict[str, Any]) -> str:
    """Hash every value of a record except its checksum, independent of formatting."""
    canonical = json.dumps(plain | {"checksum": ""}, sort_keys=True)
    return hash_bytes(canonical.encode())


def parse_intact_json(data: bytes) -> dict[str, Any] | None:
    """Return a stored record's values, or None if it is truncated or modified."""
    try:
        plain = json.loads(data)
    except (ValueError, RecursionError):
        return None
    is_valid = isinstance(plain, dict) and plain.get("checksum") == compute_checksum(plain)
    return plain if is_valid else None


def from_json(cls: type[T], data: bytes, source: str) -> T:
    try:
        plain = json.loads(data)
    except ValueError as error:
        raise LumifarmError(f"{source} is not valid JSON: {error}") from None
    return from_versioned_plain(cls, plain, source)


def from_versioned_plain(cls: type[T], plain: Any, source: str) -> T:
    """Like `from_plain`, but reject a record whose `format` is newer than that of `cls`."""
    supported_format = getattr(cls, "format", None)
    stored_format = plain.get("format") if isinstance(plain, dict) else None
    if (
        supported_format is not None
        and isinstance(stored_format, int)
        and stored_format > supported_format
    ):
        raise LumifarmError(f"{source} has format {stored_format}, which needs a newer Lumifarm")
    return from_plain(cls, plain, source)


def read_json(cls: type[T], path: Path) -> T:
    try:
        return from_json(cls, path.read_bytes(), str(path))
    except OSError as error:
        raise LumifarmError(f"cannot read {path}: {error.strerror}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise LumifarmError(f"{path} is over the limit of {MAX_TOML_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise LumifarmError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise LumifarmError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = f" ({_BACKSLASH_HINT})" if "\\" in text else ""
        raise LumifarmError(f"{path} is not valid TOML: {error}{hint}") from None


def to_toml(value: Any) -> str:
    """Format a dataclass or dict as TOML, omitting None. Blender includes no TOML writer."""
    return "".join(f"{line}\n" for line in _format_toml_pairs(to_plain(value)))


def normalize_key(spelling: str) -> str:
    """Return the field name for a key as the user spelled it."""
    return spelling.strip().lower().replace("-", "_")


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return the end of an error message: the closest choice, or else all choices."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"use one of: {', '.join(choices)}"


def _format_toml_pairs(table: dict[str, Any]) -> Iterable[str]:
    for key, item in table.items():
        if item is not None:
            name = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _format_toml_value(key)
            yield f"{name} = {_format_toml_value(item)}"


def _format_toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(_format_toml_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_format_toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _create_mismatch_error(key: str, expected: str, value: Any) -> LumifarmError:
    return LumifarmError(f"{key or 'the content'} must be {expected}, not {value!r:.60}")


@cache
def _get_converter(hint: Any) -> Converter:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return lambda value, key: value
    if dataclasses.is_dataclass(hint):
        return _create_dataclass_converter(hint)
    if origin is Annotated:
        return _create_bounded_converter(_get_converter(args[0]), args[1])
    if origin is Literal:
        return _create_choice_converter(args)
    if origin in (typing.Union, types.UnionType):
        (convert_value,) = (_get_converter(arg) for arg in args if arg is not type(None))
        return lambda value, key: None if value is None else convert_value(value, key)
    if origin in (tuple, list):
        return _create_sequence_converter(origin, args)
    if origin is dict:
        return _create_table_converter(_get_converter(args[0]), _get_converter(args[1]))
    return _create_scalar_converter(hint)


def _create_scalar_converter(scalar_type: type) -> Converter:
    expected = _TYPE_NAMES[scalar_type]

    def convert_value(value: Any, key: str) -> Any:
        if type(value) is float and not math.isfinite(value):
            raise _create_mismatch_error(key, "finite", value)
        if type(value) is scalar_type:
            return value
        if (
            scalar_type in (int, float)
            and type(value) in (int, float)
            and scalar_type(value) == value
        ):
            return scalar_type(value)
        raise _create_mismatch_error(key, expected, value)

    return convert_value


def _create_bounded_converter(convert_number: Converter, bounds: Between) -> Converter:
    upper_bound_text = f" and at most {bounds.high:,.10g}" if math.isfinite(bounds.high) else ""

    def convert_value(value: Any, key: str) -> Any:
        number = convert_number(value, key)
        if not bounds.low <= number <= bounds.high:
            raise _create_mismatch_error(
                key, f"at least {bounds.low:,.10g}{upper_bound_text}", value
            )
        return number

    return convert_value


def _create_choice_converter(options: tuple[Any, ...]) -> Converter:
    by_spelling = {str(option).lower(): option for option in options}

    def convert_value(value: Any, key: str) -> Any:
        spelling = str(value).strip().lower()
        if spelling not in by_spelling:
            raise LumifarmError(
                f"{key} cannot be {value!r}; {format_suggestion(spelling, by_spelling)}"
            )
        return by_spelling[spelling]

    return convert_value


def _create_sequence_converter(container_type: type, args: tuple[Any, ...]) -> Converter:
    is_variadic = container_type is list or args[-1] is Ellipsis
    converters = [_get_converter(arg) for arg in args if arg is not Ellipsis]

    def convert_value(value: Any, key: str) -> Any:
        if is_variadic and isinstance(value, str):
            value = [value]
        if not isinstance(value, list | tuple) or not (
            is_variadic or len(value) == len(converters)
        ):
            raise _create_mismatch_error(
                key, "a list" if is_variadic else f"a list of {len(converters)}", value
            )
        return container_type(
            converters[i % len(converters)](item, f"{key}[{i}]") for i, item in enumerate(value)
        )

    return convert_value


def _create_table_converter(convert_name: Converter, convert_item: Converter) -> Converter:
    def convert_value(value: Any, key: str) -> Any:
        if not isinstance(value, dict):
            raise _create_mismatch_error(key, "a table", value)
        return {
            convert_name(name, key): convert_item(item, f"{key}.{name}")
            for name, item in value.items()
        }

    return convert_value


def _create_dataclass_converter(cls: Any) -> Converter:
    hints = typing.get_type_hints(cls, include_extras=True)
    fields = {field.name: _get_converter(hints[field.name]) for field in dataclasses.fields(cls)}
    required = [
        field.name
        for field in dataclasses.fields(cls)
        if field.default is field.default_factory is dataclasses.MISSING
    ]

    def convert_value(value: Any, key: str) -> Any:
        if not isinstance(value, dict):
            raise _create_mismatch_error(key, "a table", value)
        prefix = f"{key}." if key else ""
        arguments = {}
        for spelling, item in value.items():
            name = spelling if spelling in fields else normalize_key(spelling)
            if name not in fields:
                hint = format_suggestion(name, fields)
                raise LumifarmError(f"unknown key {prefix + spelling!r}; {hint}")
            if name in arguments:
                raise LumifarmError(f"{prefix}{name} is given twice")
            arguments[name] = fields[name](item, prefix + name)
        for name in required:
            if name not in arguments:
                raise LumifarmError(f"{prefix}{name} is missing")
        return cls(**arguments)

    return convert_value
