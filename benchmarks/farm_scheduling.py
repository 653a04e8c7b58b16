"""Scheduling without rendering: real worker processes and commits, with a sleep for Cycles.

python -m benchmarks.farm_scheduling busy     # how busy 64 workers are kept
python -m benchmarks.farm_scheduling scale    # the driver's time and memory, by views
python -m benchmarks.farm_scheduling resume   # `lumifarm render` on a finished dataset
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from lightdata.commit import commit_shot, commit_view, read_intact
from lightdata.layout import ViewId
from lightdata.records import ViewRecord
from lightdata.storage.local import LocalStore
from tests.support.fake_renderer import FakeRenderer, start_dataset

app = typer.Typer(add_completion=False, help=__doc__)
_CAMERAS, _ROOMS = 10, 25
_ROOT = Path(__file__).parent.parent
_PAPER = _ROOT / "scenes" / "paper.toml"


class _NullListener:
    def log_message(self, text: str) -> None:
        pass

    def update(self, done: int, total: int, workers: int, seconds_left: float | None) -> None:
        pass


@dataclass(frozen=True)
class _Measurement:
    cpu_seconds: float  # of the driver
    peak_bytes: int
    busy_seconds: float  # summed over workers
    wall_seconds: float  # from when the last worker was ready to when the last view was committed


def _measure_run(views: int, workers: int, seconds: float) -> _Measurement:
    from blender_addon.pipeline.job import Job
    from blender_addon.pipeline.pool import PoolOptions, render_job

    os.environ["PYTHONPATH"] = str(_ROOT)  # the workers import the fake renderer
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        store, barrier = LocalStore(directory / "dataset"), directory / "barrier"
        barrier.mkdir()
        job = Job(*start_dataset(store, directory / "assets", views // _CAMERAS, _CAMERAS, _ROOMS))
        factory = "tests.support.fake_renderer:open_fake_renderer", seconds, str(barrier), workers
        options = PoolOptions("cpu", workers, renderer_factory=factory)
        before = time.process_time()
        status = render_job(job, store, options, _NullListener())
        cpu_seconds = time.process_time() - before
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        assert len(status.done) == views
        records = (read_intact(store, view.record, ViewRecord) for view in status.done)
        busy_seconds = sum(record.seconds for record in records if record) if seconds else 0.0
        first = max(path.stat().st_mtime for path in barrier.iterdir())
        last = max((store.root / view.record).stat().st_mtime for view in status.done)
        return _Measurement(cpu_seconds, peak, busy_seconds, last - first)


def _measure_in_subprocess(views: int, workers: int, seconds: float) -> _Measurement:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_run, views, workers, seconds).result()


@app.command()
def busy(workers: int = 64, views: int = 2000, seconds: float = 4) -> None:
    """The fraction of the run that workers spend on views, including the time after their last."""
    run = _measure_in_subprocess(views, workers, seconds)
    fraction = run.busy_seconds / (workers * run.wall_seconds)
    print(f"{workers} workers, {views:,} views of {seconds:g} s: {fraction:.1%} busy")


@app.command()
def scale(views: Annotated[list[int] | None, typer.Argument()] = None, workers: int = 2) -> None:
    """The driver's cost for views that take no time: by default 1,000, 10,000 and 100,000."""
    for count in views or (1000, 10_000, 100_000):
        run = _measure_in_subprocess(count, workers, 0)
        print(
            f"{count:>7,} views: driver {run.cpu_seconds:.1f} CPU s "
            f"({run.cpu_seconds / count * 1e3:.2f} ms a view), peak {run.peak_bytes / 1e6:.0f} MB, "
            f"{count / run.wall_seconds:.0f} views/s",
            flush=True,
        )


@app.command()
def resume() -> None:
    """The whole command on a finished `paper.toml`. Shards are small, as it reads only sizes."""
    from blender_addon.core.recipe import read_recipe
    from blender_addon.pipeline.job import open_job

    with tempfile.TemporaryDirectory() as temporary:
        recipe, store = read_recipe(_PAPER), LocalStore(Path(temporary, "dataset"))
        renderer = FakeRenderer(open_job(recipe, _PAPER.parent, store, lambda line: None).manifest)
        for index in range(recipe.shots):
            shot = commit_shot(store, index, renderer.sample_shot(index))
            for view in range(recipe.cameras):
                commit_view(store, *renderer.render_view(shot, ViewId(index, view)))
        before, start_time = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        command = [sys.executable, "-m", "farm", "render", str(_PAPER), "--out", store.location]
        subprocess.run(command, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds = sum(after[:2]) - sum(before[:2])
        print(f"resumed in {time.monotonic() - start_time:.1f} s ({cpu_seconds:.1f} CPU s)")


if __name__ == "__main__":
    app()
