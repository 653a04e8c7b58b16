"""Asset names: the built-in prefix, file suffixes, and portable directory names."""

import re
import unicodedata
from collections.abc import Container
from itertools import count

BUILTIN_PREFIX = "builtin:"
USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
MODEL_SUFFIXES = (".blend", ".glb", ".gltf", ".obj", ".fbx", *USD_SUFFIXES)
HDRI_SUFFIXES = (".hdr", ".exr")

_MAX_NAME_BYTES = 200  # leaves space for a numeric suffix within the usual limit of 255
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?= *(\.|$))", re.IGNORECASE)


def fold_name(name: str) -> str:
    """Return a key that ignores letter case and Unicode normalization form."""
    return unicodedata.normalize("NFC", name).casefold()


def sanitize_name(raw_name: str) -> str:
    """Return a directory name that is valid, and stored unchanged, on every platform."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]+', "_", unicodedata.normalize("NFC", raw_name))
    name = name.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore").replace("?", "_")
    return _WINDOWS_DEVICE.sub(r"\1_", name.strip(". ") or "unnamed")


def make_unique_name(name: str, folded_names: Container[str]) -> str:
    """Return the first of NAME, NAME_2, NAME_3, ... whose `fold_name` is unused."""
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if fold_name(candidate) not in folded_names)
