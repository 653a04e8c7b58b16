"""Sampling shots and rendering views: the only entry point for rendering."""

import contextlib
import dataclasses
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import bpy

from lightdata.layout import ViewId
from lightdata.records import Asset, Camera, FrameRecord, Manifest, Shot, ViewRecord
from lightdata.shards import pack_shard

from ..blender.build_info import get_software_versions
from ..blender.devices import enable_gpu
from ..core.morphology import get_bounding_box
from ..core.plan import Plan, ShotPlan, compute_view_seed
from ..core.recipe import Device
from ..fixtures.mover import Mover
from ..gpu.errors import GpuError
from ..library import AssetCacheError
from ..render.blend_writer import save_plain_file
from ..render.frame_validation import find_frame_problem
from ..render.render_scene import RenderScene
from ..render.view import ViewPasses, ViewRejectedError, ViewRenderer
from ..sampling.room_analysis import RoomAnalysis
from ..sampling.sampler import MoverShape, sample_shot
from ..sampling.scene_reader import read_geometry
from ..sampling.visibility import compute_visible_fraction, project_box
from .asset_cache import check_asset_files, list_shot_assets


@dataclasses.dataclass(frozen=True)
class _LoadedRoom:
    render_scene: RenderScene
    analysis: RoomAnalysis
    view_renderer: ViewRenderer


class DatasetRenderer:
    """Replaces the contents of the open Blender file, and keeps the last room loaded.

    A method that takes a shot raises AssetCacheError if its assets are damaged at any time.
    """

    def __init__(
        self,
        manifest: Manifest,
        get_asset_directory: Callable[[Asset], Path],
        device: Device = "auto",
        threads: int = 0,
        max_gpu_count: int | None = None,
    ) -> None:
        self._gpu = enable_gpu(device, max_gpu_count)
        self.device = self._gpu.name if self._gpu else "CPU"
        self._manifest, self._get_asset_directory, self._threads = (
            manifest,
            get_asset_directory,
            threads,
        )
        self._plan = Plan(manifest)
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="lumifarm-")
        self._room: _LoadedRoom | None = None
        self._cached_shape: tuple[Mover, MoverShape] | None = None

    def get_compile_message(self) -> str | None:
        """A message to show before `warm_up`, if that has to compile GPU kernels."""
        return self._gpu.kernel_cache.get_compile_message() if self._gpu else None

    def warm_up(self) -> None:
        """Compile or load the GPU kernels now, rather than before the first view."""
        if self._gpu:
            self._gpu.warm_up()

    def sample_shot(self, index: int) -> Shot:
        if index < len(self._manifest.supplied_shots):
            return self._manifest.supplied_shots[index]
        plan = self._plan.get_shot_plan(index)
        with self._check_assets(plan):
            room = self._load_room(plan.room)
            room.render_scene.set_mover(plan.kind, plan.mover)
            shape = self._get_mover_shape(room.render_scene)
        return sample_shot(room.analysis, shape, plan, self._plan.recipe)

    def set_up(self, shot: Shot) -> None:
        """Load and bake now, rather than in the shot's first view."""
        with self._check_assets(shot), self._check_gpu():
            self._load_room(shot.room).view_renderer.set_up(shot)

    def render_view(self, shot: Shot, view: ViewId) -> tuple[ViewRecord, bytes | None]:
        """The view's record and shard, for `commit_view`. A rejected view has no shard.

        Raises GpuError after any GPU failure, which can also be the cause of a rejection.
        """
        with self._check_assets(shot), self._check_gpu():
            return self._render_view(shot, view)

    @contextlib.contextmanager
    def _check_assets(self, shot: Shot | ShotPlan) -> Iterator[None]:
        assets = list_shot_assets(self._manifest, shot)
        try:
            with check_asset_files(list(map(self._get_asset_directory, assets))):
                yield
        except AssetCacheError:
            self._room = None  # Blender may hold data from a damaged file
            raise

    @contextlib.contextmanager
    def _check_gpu(self) -> Iterator[None]:
        self.warm_up()
        with self._gpu.check_renders() if self._gpu else contextlib.nullcontext():
            yield

    def _render_view(self, shot: Shot, view: ViewId) -> tuple[ViewRecord, bytes | None]:
        start_time = time.monotonic()
        versions = get_software_versions()
        software = {name: versions[name] for name in ("lumifarm", "blender")}
        record = ViewRecord(
            *view, shot.room, shot.mover, shot.kind, shot.mount, shot.split, software=software
        )
        try:
            if not shot.poses or view.view >= len(shot.cameras):
                raise ViewRejectedError(shot.rejection or "the shot has no such camera")
            camera, seed = shot.cameras[view.view], compute_view_seed(shot.seed, view.view)
            room = self._load_room(shot.room)
            passes = room.view_renderer.render(shot, camera, seed)
        except ViewRejectedError as error:
            return dataclasses.replace(record, rejection=str(error), finished=time.time()), None
        if self._gpu and room.render_scene.scene.cycles.device != "GPU":
            raise GpuError(f"scene.cycles.device is 'CPU', but the worker has {self.device}")
        images = room.view_renderer.encode(passes)
        record = dataclasses.replace(
            record,
            camera=camera,
            ambient=room.render_scene.resolve_ambient(shot.ambient),
            ambient_scale=passes.ambient_scale,
            seed=seed,
            frames=self._create_frame_records(room, shot, camera, passes),
            denoised=self._plan.recipe.denoise,
            device=self.device,
            seconds=round(time.monotonic() - start_time, 3),
            finished=time.time(),
        )
        return record, pack_shard(record, images, self._manifest.resolution)

    def save_blend(self, shot: Shot, record: ViewRecord, frame: int | None, path: Path) -> None:
        """A frame, or the plate for None, as a file whose plain render is ambient + direct."""
        with self._check_assets(shot):
            save_plain_file(self._create_render_scene(shot.room), shot, record, frame, path)

    def _create_render_scene(self, room: str) -> RenderScene:
        self._room = None
        return RenderScene(self._manifest, self._plan.recipe, self._get_asset_directory, room)

    def _load_room(self, name: str) -> _LoadedRoom:
        if self._room is None or self._room.render_scene.room_name != name:
            render_scene = self._create_render_scene(name)
            analysis = RoomAnalysis(read_geometry(bpy.context.evaluated_depsgraph_get()))
            directory, on_gpu = Path(self._temporary_directory.name), self.device != "CPU"
            renderer = ViewRenderer(
                render_scene, self._plan.recipe, directory, self._threads, on_gpu
            )
            self._room = _LoadedRoom(render_scene, analysis, renderer)
        return self._room

    def _create_frame_records(
        self, room: _LoadedRoom, shot: Shot, camera: Camera, passes: ViewPasses
    ) -> tuple[FrameRecord, ...]:
        shape = self._get_mover_shape(room.render_scene)
        records = []
        for index, (pose, frame) in enumerate(zip(shot.poses, passes.frames, strict=True)):
            area = float(frame.mask.mean())
            visible_fraction = float(compute_visible_fraction(room.analysis, shape, pose, camera))
            brightness = passes.direct_brightness[index] if passes.directs else None
            boxes = get_bounding_box(frame.mask), project_box(shape, pose, camera, len(frame.mask))
            records.append(
                FrameRecord(
                    pose,
                    *boxes,
                    area,
                    visible_fraction,
                    find_frame_problem(area, visible_fraction, brightness),
                )
            )
        return tuple(records)

    def _get_mover_shape(self, render_scene: RenderScene) -> MoverShape:
        mover = render_scene.mover
        if self._cached_shape is None or self._cached_shape[0] is not mover:
            shape = MoverShape(mover.get_triangles(), mover.record.mount, mover.record.bulb)
            self._cached_shape = mover, shape
        return self._cached_shape[1]


def open_renderer(
    manifest: Manifest,
    get_asset_directory: Callable[[Asset], Path],
    device: Device,
    threads: int,
    on_status: Callable[[str], None],
) -> tuple[DatasetRenderer, dict[str, str]]:
    """A worker's renderer and its software versions. `on_status` receives Cycles' status text."""
    handlers = bpy.app.handlers
    handlers.render_stats.append(handlers.persistent(lambda status, *_: on_status(str(status))))
    return DatasetRenderer(manifest, get_asset_directory, device, threads), get_software_versions()
