"""Handling Ctrl-C in a process that renders."""

import contextlib
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator

from lightdata.filesystem import temporary_directory


@contextlib.contextmanager
def exit_on_ctrl_c(on_interrupt: Callable[[], None]) -> Iterator[None]:
    """On Ctrl-C, call `on_interrupt`, remove the block's temporary files and exit with 130.

    KeyboardInterrupt does not work here. Blender discards one that is raised in a callback of
    Cycles, and then crashes or continues with an image that was never rendered.
    """
    with temporary_directory() as directory:

        def handle_signal(*_: object) -> None:
            try:
                on_interrupt()
                shutil.rmtree(directory, ignore_errors=True)
            finally:
                os._exit(130)

        previous_directory, tempfile.tempdir = tempfile.tempdir, str(directory)
        previous_handler = signal.signal(signal.SIGINT, handle_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous_handler or signal.default_int_handler)
            tempfile.tempdir = previous_directory
