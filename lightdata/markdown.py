"""Markdown formatting that escapes user-supplied text."""

import re
from collections.abc import Iterable, Sequence

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|~&$@#{}]|_(?![^\W_])|(?<![^\W_])_|:(?=//)|(?<=www)\.")


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def escape_markdown(text: str) -> str:
    """Escape `text` as one line. Uses entities, since some dialects give \\ a meaning."""
    return _MARKDOWN_SYNTAX.sub(lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
