"""What a worker process times: a view by Lumifarm, or one pass of the baseline."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blender_addon.blender.devices import enable_device
from blender_addon.pipeline.job import open_job
from blender_addon.pipeline.renderer import DatasetRenderer
from lightdata.commit import commit_manifest, commit_shot, commit_view
from lightdata.layout import ViewId
from lightdata.reader import Dataset, decode_exr
from lightdata.storage.local import LocalStore
from tests.support.plain_render import Light, PlainScene, open_tuned_scene

from .cases import Case, select_scored_frames
from .profiler import Cost, profile_renders
from .settings import Settings


@dataclass(frozen=True)
class Run:
    cost: Cost  # per frame
    images: dict[str, np.ndarray]  # the scored frames by pass, with the ambient scale divided out


def render_views(case: Case, settings: Settings, warm_up_path: Path | None) -> Iterator[Run | None]:
    """Yield None when set up, then a `Run` of the case's view for each further step."""
    if warm_up_path:  # the driver and the GPU denoiser initialize once per process
        PlainScene(warm_up_path, "both", enable_device(settings.device) != "CPU").render(0, 1)
    recipe = case.build_recipe(settings.resolution, settings.quality)
    shot = case.load_shot(settings.frame_count)
    with tempfile.TemporaryDirectory() as directory:
        job = open_job(recipe, case.base_directory, LocalStore(Path(directory)), lambda _: None)
    renderer = DatasetRenderer(job.manifest, job.get_asset_directory, settings.device)
    with profile_renders() as profiler:
        renderer.set_up(shot)
        setup_cost = profiler.get_cost() / recipe.cameras  # the views of a shot share it
    yield None
    while True:
        with tempfile.TemporaryDirectory() as directory:
            store = LocalStore(Path(directory))
            commit_manifest(store, job.manifest)
            commit_shot(store, 0, shot)
            with profile_renders() as profiler:
                record = commit_view(store, *renderer.render_view(shot, ViewId(0, 0)))
                cost = profiler.get_cost()
            if record.rejection:
                raise RuntimeError(f"the view of {case.name} was rejected: {record.rejection}")
            frames = [
                Dataset(directory)[0].frames[i] for i in select_scored_frames(len(shot.poses))
            ]
            images = {
                "mask": np.stack([frame.mask() for frame in frames]),
                "ambient": np.stack([frame.ambient() for frame in frames]) / record.ambient_scale,
            }
            if shot.kind == "fixture":
                images["direct"] = np.stack([frame.direct() for frame in frames])
        yield Run((_check_traced(cost) + setup_cost) / len(shot.poses), images)


def render_baseline_pass(
    blend_path: Path, light: Light, settings: Settings
) -> Iterator[Run | None]:
    """Yield None when loaded, which is not timed, then a `Run` for each further step."""
    os.environ["CYCLES_CONCURRENT_STATES_FACTOR"] = "1"  # Cycles' default; Lumifarm lowers it
    plain = open_tuned_scene(blend_path, light, enable_device(settings.device) != "CPU")
    last_frame = plain.scene.frame_end
    plain.render(last_frame, 1)
    yield None
    while True:
        with tempfile.TemporaryDirectory() as directory:
            paths = {i: Path(directory, f"{i}.exr") for i in select_scored_frames(last_frame + 1)}
            with profile_renders() as profiler:
                for frame, path in paths.items():
                    plain.write_frame(path, frame, settings.baseline_samples)
                cost = profiler.get_cost()
            images = np.stack([decode_exr(path.read_bytes()) for path in paths.values()])
        yield Run(_check_traced(cost) / len(paths), {light: images.astype(np.float32)})


def _check_traced(cost: Cost) -> Cost:
    if not cost.render_calls:
        raise RuntimeError("Cycles reported no `Sample N/M` status, so host time is unknown")
    return cost
