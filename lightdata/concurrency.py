"""Threads for image processing, which runs mostly in libraries that release the GIL."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_MAX_THREADS = 8  # each holds a few whole frames


class _FailFastExecutor(ThreadPoolExecutor):
    """Starts no task after one has failed, since each might wait for a store's timeout again."""

    _first_error: Exception | None = None

    def submit(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        def run_task() -> T:
            if self._first_error:
                raise self._first_error
            try:
                return function(*arguments, **options)
            except Exception as error:
                self._first_error = self._first_error or error
                raise

        return super().submit(run_task)


@contextmanager
def open_thread_pool() -> Iterator[ThreadPoolExecutor]:
    """An exception or Ctrl-C cancels the tasks that have not started."""
    pool = _FailFastExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
