"""Progress as a live bar in a terminal, and as plain lines in a log."""

import sys
import threading
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

from lightdata.formatting import format_count, format_duration

_SECONDS_TO_FIRST_LINE, _SECONDS_BETWEEN_LINES = 2, 10


class ProgressDisplay:
    """Writes to standard error, and may be called from any thread."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        columns = BarColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
        self._task = self._bar.add_task("", visible=False)
        self._lock = threading.Lock()
        self._last_done: int | None = None
        self._next_line_time = time.monotonic() + _SECONDS_TO_FIRST_LINE

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal:
            self._bar.stop()

    def log_message(self, text: str) -> None:
        with self._lock:
            if self._is_terminal:
                self._bar.console.print(Text(text), soft_wrap=True)
            else:
                print(text, file=sys.stderr, flush=True)

    def update(
        self, done: int, total: int, workers: int = 0, seconds_left: float | None = None
    ) -> None:
        text = f"{done:,}/{total:,} views"
        text += f", {format_count(workers, 'worker')}" if workers else ""
        text += f", {format_duration(max(seconds_left, 1))} left" if seconds_left else ""
        if self._is_terminal:
            self._bar.start()
            self._bar.update(
                self._task, completed=done, total=total, description=text, visible=True
            )
        elif self._last_done is None:
            self._last_done = done
        elif done != self._last_done and time.monotonic() >= self._next_line_time:
            self._last_done, self._next_line_time = done, time.monotonic() + _SECONDS_BETWEEN_LINES
            self.log_message(text)
