"""Matches a recipe's entries to files and built-in names."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.schema import format_suggestion
from scenes.catalog import HELD_OUT_PREFIX

from ..core.naming import BUILTIN_PREFIX, HDRI_SUFFIXES, MODEL_SUFFIXES, fold_name
from .records import has_record

_SUFFIXES = {"hdris": HDRI_SUFFIXES, "shot_files": (".json",)}


def match_builtins(entry: str, names: Sequence[str], key: str) -> list[str] | None:
    """Return the names that "builtin:PATTERN" selects, or None for any other kind of entry.

    Held-out names match only patterns with their prefix, so that "builtin:*" never trains on
    them.
    """
    entry = entry.strip()
    if not fold_name(entry).startswith(BUILTIN_PREFIX):
        return None
    pattern = fold_name(entry[len(BUILTIN_PREFIX) :].strip())
    held_out = pattern.startswith(HELD_OUT_PREFIX)
    candidates = (name for name in names if held_out or not name.startswith(HELD_OUT_PREFIX))
    if matched := [name for name in candidates if fnmatchcase(name, pattern)]:
        return matched
    raise LumifarmError(f"{key}: there is no {entry!r}; {format_suggestion(pattern, names)}")


def match_files(entry: str, base: Path, key: str) -> list[Path]:
    """Return the files and prepared directories that `entry` matches, in a deterministic order.

    Directories and patterns match only the file types that the recipe key `key` accepts.
    """
    suffixes = _SUFFIXES.get(key, MODEL_SUFFIXES)
    pattern_path = Path(os.path.expanduser(entry.strip().replace("\\", "/")))  # noqa: PTH111
    start = Path(pattern_path.anchor) if pattern_path.anchor else base
    try:
        matches = list(_expand_pattern(start, pattern_path.parts[bool(pattern_path.anchor) :]))
        matched = {file for match in matches for file in _iter_usable_paths(match, suffixes)}
    except OSError as error:
        raise LumifarmError(f"{key}: cannot read {error.filename}: {error.strerror}") from None
    if matched:
        return sorted(matched, key=lambda path: (fold_name(path.as_posix()), path))
    suffix_hint = f"; {key} takes {', '.join(suffixes)} files" if matches else ""
    location = "" if pattern_path.anchor else f" in {base.absolute()}"
    raise LumifarmError(f"{key}: {entry.strip()!r} matches nothing{location}{suffix_hint}")


def _expand_pattern(path: Path, parts: Sequence[str]) -> Iterator[Path]:
    if not parts:
        yield path
    elif parts[0] == "**":
        for directory in _walk_directories(path):
            yield from _expand_pattern(directory, parts[1:])
    elif path.is_dir():
        for child in _match_children(path, parts[0]):
            yield from _expand_pattern(child, parts[1:])


def _match_children(directory: Path, pattern: str) -> list[Path]:
    """Match brackets literally if that finds a file, otherwise as a character set."""
    if os.path.lexists(directory / pattern):
        return [directory / pattern]
    visible = [child for child in directory.iterdir() if not child.name.startswith(".")]
    for variant in (fold_name(pattern).replace("[", "[[]"), fold_name(pattern)):
        if matched := [child for child in visible if fnmatchcase(fold_name(child.name), variant)]:
            return matched
    return []


def _walk_directories(root: Path) -> Iterator[Path]:
    visited = set()
    for directory, names, _ in os.walk(root, followlinks=True):
        real_path = os.path.realpath(directory)
        is_new = real_path not in visited  # symbolic links may form a cycle
        visited.add(real_path)
        names[:] = sorted(name for name in names if is_new and not name.startswith("."))
        if is_new:
            yield Path(directory)


def _iter_usable_paths(match: Path, suffixes: Sequence[str]) -> Iterator[Path]:
    """Yield the files at or under `match`. A file in a prepared directory yields that directory."""
    contents = (
        file for directory in _walk_directories(match) for file in sorted(directory.glob("[!.]*"))
    )
    for file in contents if match.is_dir() else [match]:
        if fold_name(file.suffix) in suffixes and not file.is_dir():
            prepared = has_record(file.parent)
            if not (prepared and ".json" in suffixes):
                yield file.parent if prepared else file
