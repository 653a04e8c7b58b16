"""Collects what preparation changed or left out, as one warning for each kind of change."""

from collections.abc import Iterable

MISSING_TEXTURES = "missing or unreadable textures were left out"
_MAX_LISTED_NAMES = 8


def format_names(names: Iterable[str]) -> str:
    unique = sorted(set(names))
    omitted_count = len(unique) - _MAX_LISTED_NAMES
    return ", ".join(unique[:_MAX_LISTED_NAMES]) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )


class WarningCollector:
    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    def add(self, change: str, name: str) -> None:
        printable = name.encode(errors="replace").decode()
        if printable != name:
            printable += " (its name is not UTF-8; save the file that names it as UTF-8)"
        self._names.setdefault(change, []).append(printable)

    def format_lines(self) -> tuple[str, ...]:
        return tuple(f"{change}: {format_names(names)}" for change, names in self._names.items())
