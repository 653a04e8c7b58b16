"""Names for files that are still being written. Store listings omit them."""

import re
import uuid

_TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}\.tmp")


def create_temporary_name() -> str:
    return f".{uuid.uuid4().hex}.tmp"


def is_temporary_name(name: str) -> bool:
    return bool(_TEMPORARY_NAME.fullmatch(name))
