"""A renderer that only sleeps, and a dataset for it, to test and measure scheduling."""

import os
import random
import time
from collections.abc import Callable
from pathlib import Path

from blender_addon.core.plan import Plan
from blender_addon.core.recipe import Recipe
from blender_addon.pipeline.views import RenderedView
from lightdata.commit import commit_manifest
from lightdata.hashing import hash_bytes
from lightdata.layout import ViewId
from lightdata.records import Ambient, Asset, Camera, FrameRecord, Manifest, Pose, Shot, ViewRecord
from lightdata.schema import to_plain
from lightdata.shards import pack_shard
from lightdata.storage.base import Store

CAMERA = Camera(Pose((0.0, -3.0, 1.5)), 60.0)
_SOFTWARE = {"lumifarm": "0", "blender": "0.0.0", "denoiser": "none"}


class FakeRenderer:
    """Sleeps about `seconds` for a view, and a tenth of that to load another room."""

    device = "a timer"

    def __init__(self, manifest: Manifest, seconds: float = 0) -> None:
        self._manifest, self._seconds, self._room = manifest, seconds, ""
        self._plan = Plan(manifest)

    def sample_shot(self, index: int) -> Shot:
        plan, frames = self._plan.get_shot_plan(index), self._manifest.recipe["frames"]
        poses = tuple(Pose((0.1 * index, 0.0, 0.0)) for index in range(frames))
        names = plan.room, plan.mover, plan.kind, plan.mount
        cameras = (CAMERA,) * self._manifest.cameras
        return Shot(*names, Ambient(None, 0.0, 1.0), poses, cameras, plan.split)

    def render_view(self, shot: Shot, view: ViewId) -> RenderedView:
        start_time = time.time()
        time.sleep(self._seconds * random.Random(view.key).uniform(0.75, 1.25))
        seconds = time.time() - start_time
        if shot.room != self._room:  # not counted as work, so that poor locality shows
            self._room = shot.room
            time.sleep(self._seconds / 10)
        names = shot.room, shot.mover, shot.kind, shot.mount, shot.split
        record = ViewRecord(
            view.shot,
            view.view,
            *names,
            camera=CAMERA,
            ambient=shot.ambient,
            frames=tuple(FrameRecord(pose, None, None, 0.1, 1.0) for pose in shot.poses),
            seconds=seconds,
            finished=time.time(),
        )
        layers = dict.fromkeys(("ambient.exr", "direct.exr", "mask.png"), view.key.encode())
        return record, pack_shard(record, dict.fromkeys(range(len(shot.poses)), layers), 16)


def open_fake_renderer(
    seconds: float,
    barrier_directory: str,
    worker_count: int,
    manifest: Manifest,
    get_asset_directory: Callable[[Asset], Path],
    device: str,
    threads: int,
    on_status: Callable[[str], None],
) -> tuple[FakeRenderer, dict[str, str]]:
    """Blocks until `worker_count` workers have started, to exclude startup from timings."""
    Path(barrier_directory, str(os.getpid())).touch()
    while len(list(Path(barrier_directory).iterdir())) < worker_count:
        time.sleep(0.25)
    return FakeRenderer(manifest, seconds), manifest.software


def start_dataset(
    store: Store, directory: Path, shots: int, cameras: int, rooms: int
) -> tuple[Manifest, dict[str, Path]]:
    """The manifest, and a placeholder for each asset's prepared directory."""
    assets = [Asset("room", f"room{n}", "", hash_bytes(b"room %d" % n)) for n in range(rooms)]
    assets.append(Asset("fixture", "lamp", "", hash_bytes(b"lamp"), "floor"))
    for asset in assets:
        (directory / asset.name).mkdir(parents=True, exist_ok=True)
        (directory / asset.name / "model.blend").write_text(asset.name)
    recipe = Recipe(shots=shots, cameras=cameras, frames=1, resolution=16, test_share=0.0)
    manifest = commit_manifest(store, Manifest(to_plain(recipe), tuple(assets), _SOFTWARE, "wait"))
    return manifest, {asset.sha256: directory / asset.name for asset in assets}
