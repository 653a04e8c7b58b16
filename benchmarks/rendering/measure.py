"""Measures one case: the baseline, and the renderer of each checkout."""

import dataclasses
import pickle
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from blender_addon.blender.devices import enable_device
from blender_addon.pipeline.job import prepare_job
from blender_addon.pipeline.renderer import DatasetRenderer
from lightdata.photometry import exposure, to_bytes, tone_map
from lightdata.records import ViewRecord
from tests.support.plain_render import Light

from .cases import HEAVY_ROOM, Case, select_scored_frames
from .heavy_room import generate_heavy_room
from .references import PlainRenderCache
from .scoring import Comparison, compare_images, find_changed_region
from .settings import DEFAULT_RESOLUTION, Settings
from .workers import Timing, time_workload
from .workloads import render_baseline_pass, render_views

Images = dict[str, np.ndarray]  # stacked frames by pass

_MIN_PREVIEW_SIZE = 512


@dataclass(frozen=True)
class Result:
    timing: Timing
    baseline_timings: dict[Light, Timing]  # by pass; empty if the baseline is skipped
    comparisons: dict[Light, Comparison]  # by pass; empty if the case is only timed

    @property
    def baseline_seconds(self) -> float:
        return sum(timing.seconds for timing in self.baseline_timings.values())

    @property
    def speedup(self) -> float | None:
        return self.baseline_seconds / self.timing.seconds if self.baseline_timings else None

    @property
    def quality_met(self) -> bool | None:
        failures = [comparison.list_failures() for comparison in self.comparisons.values()]
        return not any(failures) if failures else None


def measure_case(
    case: Case,
    settings: Settings,
    trees: dict[str, Path],
    our_worker_counts: tuple[int, ...] | None = None,
) -> dict[str, Result]:
    """Return a result for each of `trees`. `our_worker_counts` does not apply to the baseline."""
    use_gpu = enable_device(settings.device) != "CPU"
    is_small = settings.resolution <= DEFAULT_RESOLUTION
    # A large frame has enough pixels on its own, and its reference is expensive.
    scored_count = None if is_small else 1
    baseline_timings: dict[Light, Timing] = {}
    baselines: Images = {}
    references: Images = {}
    results = {}
    with tempfile.TemporaryDirectory() as directory:
        blend_path = Path(directory, "plain.blend")
        save_plain_blend(case, settings, blend_path)
        if settings.baseline_mode != "skip":
            shot = case.load_shot(settings.frame_count)
            frames = select_scored_frames(len(shot.poses))[:scored_count]
            cache = PlainRenderCache(
                settings.cache_directory, case.name, blend_path, frames, use_gpu
            )
            lights: list[Light] = ["ambient", "direct"] if shot.kind == "fixture" else ["ambient"]
            if is_small or use_gpu:
                references = {light: cache.get_references(light) for light in lights}
                references["plate"] = cache.get_references("plate")
            for light in lights:
                baseline_timings[light], images = _run_baseline(blend_path, light, settings, cache)
                baselines[light] = images[light][:scored_count]
        workload = partial(render_views, case, settings, blend_path if use_gpu else None)
        for label, tree in trees.items():
            timing, images = time_workload(
                workload, our_worker_counts or settings.worker_counts, tree, settings.deadline
            )
            ours = {name: frames[:scored_count] for name, frames in images.items()}
            comparisons = {}
            for light in baseline_timings if references else ():
                changed = find_changed_region(
                    references["ambient"], references["plate"], ours["mask"]
                )
                columns = ours[light], baselines[light], references[light]
                comparisons[light] = compare_images(*columns, changed)
                if settings.image_directory:
                    name = f"{case.name}-{light}-{label}.png"
                    _write_preview(settings.image_directory / name, columns)
            results[label] = Result(timing, baseline_timings, comparisons)
    return results


def save_plain_blend(case: Case, settings: Settings, path: Path) -> None:
    """Write the case's `lumifarm blend` file, with an ambient scale of 1."""
    if case.room == HEAVY_ROOM and not (case.base_directory / HEAVY_ROOM).is_file():
        generate_heavy_room(case.base_directory / HEAVY_ROOM)
    job = prepare_job(case.build_recipe(settings.resolution), case.base_directory, lambda _: None)
    shot = case.load_shot(settings.frame_count)
    record = ViewRecord(0, 0, shot.room, shot.mover, shot.kind, shot.mount, shot.split)
    record = dataclasses.replace(record, camera=shot.cameras[0])
    DatasetRenderer(job.manifest, job.get_asset_directory, "cpu").save_blend(shot, record, 0, path)


def _run_baseline(
    blend_path: Path, light: Light, settings: Settings, cache: PlainRenderCache
) -> tuple[Timing, Images]:
    counts = "".join(f"-{count}" for count in settings.worker_counts)
    name = f"baseline-{light}-{settings.baseline_samples}-{settings.device}{counts}.pickle"
    path = cache.directory / name
    if settings.baseline_mode == "cached" and path.is_file():
        return pickle.loads(path.read_bytes())
    workload = partial(render_baseline_pass, blend_path, light, settings)
    measurement = time_workload(workload, settings.worker_counts, deadline=settings.deadline)
    path.write_bytes(pickle.dumps(measurement))
    return measurement


def _write_preview(path: Path, columns: tuple[np.ndarray, ...]) -> None:
    """Write one row per frame, at the exposure of the last of `columns`."""
    white = exposure(columns[-1])
    pixels = np.hstack([np.vstack([*tone_map(frames, white)]) for frames in columns])
    zoom = max(_MIN_PREVIEW_SIZE // columns[0].shape[1], 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(to_bytes(pixels).repeat(zoom, 0).repeat(zoom, 1)).save(path)
