"""Runs a workload in child processes, with any checkout's renderer, and times it."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from blender_addon.blender.redirect_io import suppress_blender_stdout

from .cases import REPOSITORY
from .profiler import Cost
from .workloads import Run

Workload = Callable[[], Iterator[Run | None]]

_MIN_GAIN = 1.05  # more processes are tried while each step multiplies throughput by this
# `benchmarks` and `tests` come from this checkout, and every other package from argv[1].
_BOOTSTRAP = (
    "import sys, tests.support; from benchmarks.rendering.release_layout import use_tree; "
    "use_tree(sys.argv[1]); "
    "from benchmarks.rendering.workers import serve_workload; serve_workload()"
)


@dataclass(frozen=True)
class Timing:
    seconds: float  # per frame: CPU time, or wall time at the best process count
    cost: Cost  # per frame, of one process at the first process count
    seconds_by_worker_count: dict[int, float]  # wall time per frame; empty for CPU time


def time_workload(
    workload: Workload,
    worker_counts: Sequence[int],
    tree: Path = REPOSITORY,
    deadline: float | None = None,
) -> tuple[Timing, dict[str, np.ndarray]]:
    """Return the timing and the images at the best count. See `Settings.worker_counts`."""
    with contextlib.ExitStack() as stack:
        count = max(worker_counts, default=1)
        workers = [stack.enter_context(_start_worker(workload, tree)) for _ in range(count)]
        if deadline is not None:
            for worker in workers:
                timer = threading.Timer(deadline - time.monotonic(), worker.kill)
                stack.callback(timer.cancel)
                timer.start()
        _run_step(workers)  # the set-up
        if not worker_counts:
            (run,) = _run_step(workers)
            return Timing(run.cost.cpu_seconds, run.cost, {}), run.images
        seconds: dict[int, float] = {}
        slowest_runs: dict[int, Run] = {}
        for count in worker_counts:
            previous_best = min(seconds.values(), default=np.inf)
            run = max(_run_step(workers[:count]), key=lambda run: run.cost.wall_seconds)
            slowest_runs[count], seconds[count] = run, run.cost.wall_seconds / count
            if seconds[count] * _MIN_GAIN > previous_best:
                break
    best_count = min(seconds, key=seconds.__getitem__)
    timing = Timing(seconds[best_count], slowest_runs[worker_counts[0]].cost, seconds)
    return timing, slowest_runs[best_count].images


@contextlib.contextmanager
def _start_worker(workload: Workload, tree: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-c", _BOOTSTRAP, str(tree)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=REPOSITORY) as worker:
        assert worker.stdin is not None
        try:
            pickle.dump(workload, worker.stdin)
            yield worker
        except BaseException:
            worker.kill()
            raise


def _run_step(workers: Sequence[Any]) -> list[Run]:
    """Advance the workload of all `workers` at the same time."""
    for worker in workers:
        pickle.dump("step", worker.stdin)
        worker.stdin.flush()
    runs = []
    for worker in workers:
        try:
            runs.append(pickle.load(worker.stdout))
        except EOFError:
            raise RuntimeError(f"a benchmark worker exited with code {worker.wait()}") from None
    return runs


def serve_workload() -> None:
    """The child's main function: one step of the workload per request, until stdin closes."""
    with suppress_blender_stdout() as output:
        steps = pickle.load(sys.stdin.buffer)()
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            pickle.load(sys.stdin.buffer)
            pickle.dump(next(steps), output.buffer)
            output.flush()
        steps.close()
        os._exit(0)  # Blender's own shutdown can hang
