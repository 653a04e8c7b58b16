"""Capturing Blender's output during a GPU render, to detect device errors."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

from lightdata.errors import format_error_line

from ..gpu.errors import CAPTURE_PREFIX, check_gpu_output
from .redirect_io import suppress_blender_stdout


@contextlib.contextmanager
def detect_gpu_errors() -> Iterator[None]:
    """Raise GpuError if the block logs or raises a device error. Its output is not printed."""
    with tempfile.NamedTemporaryFile(prefix=CAPTURE_PREFIX) as log:
        try:
            with _redirect_output(log):
                yield
        except Exception as error:
            check_gpu_output(f"{format_error_line(error)}\n{_read_log(log)}")
            raise
        check_gpu_output(_read_log(log))


def _read_log(log: IO[bytes]) -> str:
    log.seek(0)
    return log.read().decode(errors="replace")


@contextlib.contextmanager
def _redirect_output(log: IO[bytes]) -> Iterator[None]:
    """Redirect file descriptors 1 and 2. `sys.stderr` keeps its target, for signal handlers."""
    sys.stderr.flush()
    with os.fdopen(os.dup(2), "w", buffering=1, errors="replace") as original:
        stream = original if sys.stderr is sys.__stderr__ else sys.stderr
        try:
            with suppress_blender_stdout(), contextlib.redirect_stderr(stream):
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                yield
        finally:
            os.dup2(original.fileno(), 2)
