"""Normalizes untrusted text for display and for search."""

import re
import unicodedata


def sanitize_text(text: str, max_length: int = 300) -> str:
    """Return one line, without control characters that a terminal would interpret."""
    line = "".join(character if character.isprintable() else " " for character in text[:max_length])
    return " ".join(line.split())


def split_words(text: str) -> list[str]:
    """Return lowercase words without accents or a plural s: "DeskLámps_02" gives desk and lamp."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unaccented).casefold()
    return [re.sub(r"(?<=\w\w[^s])s$", "", word) for word in re.findall(r"[^\W\d_]+", spaced)]
