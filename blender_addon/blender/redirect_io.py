"""Suppressing Blender's own standard output."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO


@contextlib.contextmanager
def suppress_blender_stdout() -> Iterator[TextIO]:
    """Cycles prints hundreds of lines per render. Yields a stream to the real standard output."""
    _flush_stdout()
    with (
        os.fdopen(os.dup(1), "w", errors="replace") as output,
        Path(os.devnull).open("w", errors="replace") as null,
    ):
        os.dup2(null.fileno(), 1)
        try:
            # In a Windows console, writing to `sys.stdout` fails while descriptor 1 is a file.
            with contextlib.redirect_stdout(null):
                yield output
        finally:
            _flush_stdout()
            os.dup2(output.fileno(), 1)


def _flush_stdout() -> None:
    """Blender prints through the C library, which has a buffer of its own."""
    sys.stdout.flush()
    ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)
