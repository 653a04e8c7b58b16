"""`lumifarm plan`: the size of a recipe's dataset, and its render time on this machine."""

import dataclasses
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lightdata.errors import LumifarmError
from lightdata.formatting import format_count, format_duration
from lightdata.layout import ViewId

from ..blender.devices import find_gpus
from ..blender.redirect_io import suppress_blender_stdout
from ..core.plan import Plan
from ..core.recipe import Recipe
from .job import Job, LogMessage, prepare_job
from .renderer import DatasetRenderer

_MAX_PROBE_SHOTS = 3
_PROBE_SIZES = (32, 96)  # two sizes separate the cost per pixel from the cost per render
_GPU_PROBE_SIZES = (256, 512)  # smaller images leave most of a GPU idle


@dataclass(frozen=True)
class Estimate:
    assets: Counter[str]
    shots: Counter[tuple[str, str]]  # by split and kind of mover
    views: int
    frames: int
    seconds: float
    size: float  # in bytes
    device: str

    def format_lines(self) -> list[str]:
        size = f"{self.size / 1e9:.1f} GB" if self.size >= 1e9 else f"{self.size / 1e6:.1f} MB"
        groups = ", ".join(f"{n:,} {split} {kind}" for (split, kind), n in self.shots.items())
        assets = ", ".join(f"{n:,} {kind}{'s' * (n > 1)}" for kind, n in self.assets.items())
        return [
            f"assets  {assets}",
            f"shots   {self.shots.total():,} ({groups})",
            f"views   {self.views:,}, with {self.frames:,} frames "
            f"and {self.frames - self.views:,} consecutive pairs",
            f"disk    about {size}",
            f"time    about {format_duration(self.seconds)} on this machine's {self.device}",
        ]


def estimate_job(
    recipe: Recipe,
    base: Path,
    log_message: LogMessage,
    count_gpu_workers: Callable[[Job, int], int] = lambda job, view_count: 1,
) -> Estimate:
    """`count_gpu_workers` returns the number of workers on all of this machine's GPUs."""
    job = prepare_job(recipe, base, log_message)
    manifest, plan = job.manifest, Plan(job.manifest)
    supplied_shots, sampled_count = (
        manifest.supplied_shots,
        manifest.shots - len(manifest.supplied_shots),
    )
    plans = map(plan.get_shot_plan, range(manifest.shots))
    views = sum(len(shot.cameras) for shot in supplied_shots) + sampled_count * recipe.cameras
    frames = sum(len(shot.cameras) * len(shot.poses) for shot in supplied_shots)
    frames += sampled_count * recipe.cameras * recipe.frames
    probe_count = min(_MAX_PROBE_SHOTS, manifest.shots)
    log_message(
        f"{views:,} views, {frames:,} frames; rendering {probe_count} small views to time them"
    )
    with suppress_blender_stdout():
        gpu_count = len(find_gpus(recipe.device))
        if gpu_count:
            _compile_kernels(job, recipe, probe_count, log_message)
        device, costs = _measure_costs(
            job, recipe, probe_count, _GPU_PROBE_SIZES if gpu_count else _PROBE_SIZES
        )
    seconds_per_shot, seconds_per_frame, gpu_seconds_per_frame, bytes_per_frame = costs
    seconds = manifest.shots * seconds_per_shot + frames * seconds_per_frame
    if gpu_count:
        # Workers overlap their host time, but a GPU traces for one of them at a time.
        worker_count = count_gpu_workers(job, views)
        gpu_count = min(gpu_count, worker_count)
        seconds = max(seconds / worker_count, frames * gpu_seconds_per_frame / gpu_count)
        device += (
            f", with {format_count(worker_count, 'worker')} on {format_count(gpu_count, 'GPU')}"
        )
    return Estimate(
        Counter(asset.kind for asset in manifest.assets),
        Counter((shot.split, shot.kind) for shot in plans),
        views,
        frames,
        seconds,
        frames * bytes_per_frame,
        device,
    )


def _create_renderer(job: Job, recipe: Recipe, resolution: int) -> DatasetRenderer:
    settings = job.manifest.recipe | {"resolution": resolution}
    manifest = dataclasses.replace(job.manifest, recipe=settings)
    return DatasetRenderer(manifest, job.get_asset_directory, recipe.device, max_gpu_count=1)


def _compile_kernels(job: Job, recipe: Recipe, shot_count: int, log_message: LogMessage) -> None:
    """Render the probed shots untimed, since OptiX compiles more kernels for some scenes."""
    renderer = _create_renderer(job, recipe, min(_PROBE_SIZES[0], recipe.resolution))
    if notice := renderer.get_compile_message():
        log_message(notice)
    for index in range(shot_count):
        renderer.render_view(renderer.sample_shot(index), ViewId(index, 0))


def _measure_costs(
    job: Job, recipe: Recipe, probe_count: int, probe_sizes: tuple[int, int]
) -> tuple[str, np.ndarray]:
    """The device and four mean costs: seconds per shot, and seconds, GPU seconds and bytes per
    frame. GPU seconds are an upper bound: all the time in which this thread was not running.
    """
    sizes = sorted({min(size, recipe.resolution) for size in probe_sizes})
    costs = np.full((len(sizes), probe_count, 4), np.nan)
    for row, size in zip(costs, sizes, strict=True):
        renderer = _create_renderer(job, recipe, size)
        renderer.warm_up()
        for index in range(probe_count):
            start_time = time.monotonic()
            shot = renderer.sample_shot(index)
            renderer.set_up(shot)
            setup_seconds, thread_start_time = time.monotonic() - start_time, time.thread_time()
            record, shard = renderer.render_view(shot, ViewId(index, 0))
            if shard is not None:
                gpu_seconds = max(record.seconds - (time.thread_time() - thread_start_time), 0)
                row[index] = setup_seconds, record.seconds, gpu_seconds, len(shard)
                row[index, 1:] /= len(shot.poses)
    rendered = ~np.isnan(costs).any(axis=(0, 2))
    if not rendered.any():
        raise LumifarmError(f"every probed view was rejected: {record.rejection}")
    smaller, larger = costs[[0, -1]][:, rendered].mean(axis=1)
    if len(sizes) > 1:
        growth = (recipe.resolution**2 - sizes[1] ** 2) / (sizes[1] ** 2 - sizes[0] ** 2)
        larger[1:] += growth * (larger - smaller)[1:].clip(0, None)
    return renderer.device, larger
