"""SHA-256 digests, as hexadecimal strings."""

import hashlib
import json
from pathlib import Path
from typing import Any

from .errors import LumifarmError


def hash_bytes(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_json(*parts: Any) -> str:
    return hash_bytes(json.dumps(parts, sort_keys=True).encode())


def hash_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise LumifarmError(f"cannot read {path}: {error.strerror}") from None
