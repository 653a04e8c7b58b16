"""Samples shots, and parts of shots, in the user's open scene."""

import dataclasses
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from lightdata.errors import LumifarmError
from lightdata.records import Asset, Camera, Manifest, Pose, Shot
from lightdata.schema import to_plain

from ..core.plan import Plan, ShotPlan
from ..core.recipe import Recipe
from ..fixtures.mover import load_mover
from ..sampling.room_analysis import RoomAnalysis
from ..sampling.sampler import sample_cameras, sample_shot, sample_trajectory
from ..sampling.shape import MoverShape
from ..sampling.trajectories import Trajectory
from ..tasks.messages import AssetSpec
from . import library, rooms
from .depsgraph import read_room_geometry
from .recipes import create_recipe

_analysis_cache: dict[int, RoomAnalysis] = {}  # the latest analysis, keyed by geometry checksum


def get_room_analysis(context: Any) -> RoomAnalysis:
    geometry = read_room_geometry(context, rooms.get_meters_per_unit(context.scene))
    volumes = [(volume.mark, volume.matrix.tolist()) for volume in geometry.volumes]
    checksum = zlib.crc32(repr(volumes).encode())
    for array in (geometry.triangles, geometry.attributes):
        checksum = zlib.crc32(array.data, checksum)
    if checksum not in _analysis_cache:
        clear_cache()
        _analysis_cache[checksum] = RoomAnalysis(geometry)
    return _analysis_cache[checksum]


def clear_cache() -> None:
    _analysis_cache.clear()


def load_mover_shape(spec: AssetSpec) -> MoverShape:
    collection = bpy.data.collections.new("Lumifarm scratch")
    try:
        mover = load_mover(Path(spec.folder), collection)
        shape = MoverShape(mover.get_triangles(), mover.record.mount, mover.record.bulb)
        mover.remove()
        return shape
    finally:
        bpy.data.collections.remove(collection)


def generate_seed(settings: Any) -> int:
    """Return a new seed on every call, so that a retry after a failure samples differently."""
    settings.rolls += 1
    return int(np.random.default_rng([settings.seed, settings.rolls]).integers(2**31))


class ShotSampler:
    """Samples a shot, or parts of one, for a mover in the open scene, from a single seed."""

    def __init__(self, context: Any, mover: AssetSpec) -> None:
        settings = rooms.get_settings(context.scene)
        self.recipe, self.shape = create_recipe(settings), load_mover_shape(mover)
        self.plan = _create_shot_plan(context.scene, mover, self.shape, self.recipe)
        self._context = context

    @cached_property
    def room_analysis(self) -> RoomAnalysis:
        return get_room_analysis(self._context)

    def sample_shot(self) -> Shot:
        shot = sample_shot(self.room_analysis, self.shape, self.plan, self.recipe)
        if not shot.poses or not shot.cameras:
            raise LumifarmError(f"cannot sample a shot for {self.plan.mover}: {shot.rejection}")
        return dataclasses.replace(shot, rejection="")

    def sample_trajectory(self, cameras: Sequence[Camera]) -> Trajectory:
        plan, frame_count = self.plan, self.recipe.frames
        trajectory = sample_trajectory(
            self.room_analysis, self.shape, frame_count, plan.seed, plan.carried, cameras
        )
        if not trajectory.poses:
            raise LumifarmError(
                f"cannot sample another path in view of these cameras: {trajectory.rejection}"
            )
        return trajectory

    def sample_cameras(self, poses: Sequence[Pose]) -> tuple[Camera, ...]:
        camera_count, fov = self.recipe.cameras, self.recipe.fov
        result = sample_cameras(
            self.room_analysis, self.shape, poses, camera_count, fov, self.plan.seed
        )
        if not result.cameras:
            raise LumifarmError(f"cannot sample cameras for this path: {result.rejection}")
        return result.cameras


def _create_shot_plan(scene: Any, mover: AssetSpec, shape: MoverShape, recipe: Recipe) -> ShotPlan:
    """Return the plan of the first shot of a dataset with only this room and this mover."""
    settings = rooms.get_settings(scene)
    assets = (
        Asset("room", rooms.get_room_name(scene), "", ""),
        Asset(mover.kind, mover.name, "", "", shape.mount),
        *(Asset("hdri", name, "", "") for name in library.list_hdri_names(settings)),
    )
    recipe_values = to_plain(dataclasses.replace(recipe, seed=generate_seed(settings)))
    return Plan(Manifest(recipe_values, assets, {}, "")).get_shot_plan(0)
