"""python -m benchmarks.sampling [--quick] [--json F]

Times shot sampling in the built-in and shared rooms, and validates the shots independently of the
sampler: with exact triangle intersections against the full meshes, and small Cycles renders.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle, pairwise
from pathlib import Path
from typing import get_args

import bpy
import numpy as np
from mathutils import Matrix, Quaternion, Vector
from mathutils.bvhtree import BVHTree

from blender_addon.assets.meshes import read_world_triangles
from blender_addon.assets.room import Room, open_room
from blender_addon.assets.world import set_world
from blender_addon.blender.images import load_pixels
from blender_addon.blender.redirect_io import suppress_blender_stdout
from blender_addon.core.plan import ShotPlan
from blender_addon.core.recipe import Recipe
from blender_addon.fixtures.mover import Mover, load_mover
from blender_addon.library.resolver import PreparedAsset, resolve_assets
from blender_addon.render.frame_validation import MIN_DIRECT_BRIGHTNESS, MIN_MASK_AREA
from blender_addon.sampling.room_analysis import RoomAnalysis
from blender_addon.sampling.sampler import MoverShape, sample_shot
from blender_addon.sampling.scene_reader import read_geometry
from lightdata.filesystem import temporary_directory
from lightdata.photometry import compute_luminance
from lightdata.records import Ambient, Camera, Mount, Pose, Shot
from scenes import catalog

REPO = Path(__file__).resolve().parent.parent
SHARED_ROOMS = ("*.blend", "*/*.gltf")
SHARED_LAMPS = (
    "sf_floor*",
    "sf_classic*",
    "sf_desk*",
    "sf_art*",
    "sf_ceiling*",
    "sf_pendant*/*.gltf",
)
CONTACT_TOLERANCE = 0.002  # the maximum gap or penetration between a mover and its support
RENDERED_CAMERAS = (0, -1)  # the first and the last choice of the ten
RENDERED_FRAMES = (0, 5, 10, 15)
RESOLUTION = 64


@dataclass
class Results:
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)
    first_shot_seconds: dict[str, float] = field(default_factory=dict)  # including room analysis
    later_shot_seconds: list[float] = field(default_factory=list)

    def add_result(self, unit: str, label: str, errors: list[str]) -> None:
        self.counts.update([unit, *errors])
        self.errors += [f"{label}: {error}" for error in errors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="every fifth room")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", type=Path, help="output file for the results")
    options = parser.parse_args()
    library = resolve_assets(_create_recipe(), REPO, lambda line: None).prepared
    rooms = [item for item in library if item.asset.kind == "room"][:: -5 if options.quick else 1]
    rng = np.random.default_rng(options.seed)
    shuffled = [library[index] for index in rng.permutation(len(library))]
    movers = [cycle([p for p in shuffled if p.asset.mount == mount]) for mount in get_args(Mount)]
    results = Results()
    with suppress_blender_stdout():
        for room in rooms:
            room_movers = [next(iterator) for iterator in movers]
            _check_room(room, room_movers, rng, results)
    summary = {
        "rooms": len(rooms),
        **results.counts,
        "cpu_seconds_first_shot": results.first_shot_seconds,
        "cpu_seconds_later_shot_median": round(statistics.median(results.later_shot_seconds), 2),
        "cpu_seconds_later_shot_worst": round(max(results.later_shot_seconds), 2),
        "rejections": results.rejections,
        "faults": results.errors,
    }
    print(json.dumps(summary, indent=1))
    if options.json:
        options.json.write_text(json.dumps(summary, indent=1))


def _create_recipe() -> Recipe:
    """Every room, and the first mover of each built-in family."""
    assets = Path(os.environ.get("LUMIFARM_ASSETS", REPO.parent / "shared" / "assets"))
    if not assets.is_dir():
        print("built-in content only, as LUMIFARM_ASSETS is not set", file=sys.stderr)

    def list_shared_patterns(subdirectory: str, patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(
            str(assets / subdirectory / pattern) for pattern in patterns if assets.is_dir()
        )

    def list_builtin_names(kind: str) -> tuple[str, ...]:
        return tuple(
            f"builtin:{name}" for name in catalog.list_names(kind) if name in catalog.FAMILIES
        )

    return Recipe(
        rooms=("builtin:*", "builtin:test_*", *list_shared_patterns("rooms", SHARED_ROOMS)),
        fixtures=list_builtin_names("fixture") + list_shared_patterns("lamps", SHARED_LAMPS),
        props=list_builtin_names("prop")[::2],
        hdris=(),
    )


def _check_room(
    prepared: PreparedAsset,
    movers: list[PreparedAsset],
    rng: np.random.Generator,
    results: Results,
) -> None:
    room, name = open_room(prepared.directory), prepared.asset.name
    room_tree = _build_tree(read_world_triangles(bpy.context.scene.objects))
    depsgraph = bpy.context.evaluated_depsgraph_get()
    start_time = time.process_time()
    analysis = RoomAnalysis(read_geometry(depsgraph))
    analysis_seconds = time.process_time() - start_time
    shots = []
    for prepared_mover in movers:
        mover = load_mover(prepared_mover.directory, bpy.context.scene.collection)
        record, carried, seed = mover.record, bool(rng.random() < 0.25), int(rng.integers(2**31))
        ambient = Ambient(None, 0, 1)
        plan = ShotPlan(
            name, record.name, record.kind, record.mount, "train", ambient, carried, seed
        )
        start_time = time.process_time()
        shape = MoverShape(mover.get_triangles(), record.mount, record.bulb)
        shot = sample_shot(analysis, shape, plan, Recipe())
        seconds = time.process_time() - start_time
        if name in results.first_shot_seconds:
            results.later_shot_seconds.append(seconds)
        results.first_shot_seconds.setdefault(name, round(analysis_seconds + seconds, 2))
        label = f"{name}, {record.name}, seed {seed}"
        results.counts.update({"shots": 1, "carried shots": shot.carried})
        if shot.rejection:
            results.rejections.append(f"{label}: {shot.rejection}")
        for errors in _check_poses(room_tree, mover.get_triangles(), shot):
            results.add_result("poses", label, errors)
        for camera in shot.cameras:
            results.add_result("cameras", label, _check_camera(room_tree, camera))
        mover.set_hidden(True)
        shots.append((mover, shot, label))
    views = [
        (mover, shot, label, shot.cameras[index])
        for mover, shot, label in shots
        if shot.cameras
        for index in RENDERED_CAMERAS
    ]
    _set_up_renders(room)
    for mover, shot, label, camera in views:
        results.counts["rendered views"] += 1
        for errors in _check_view(mover, shot, camera):
            results.add_result("rendered frames", label, errors)


def _build_tree(triangles: np.ndarray) -> BVHTree:
    faces = np.arange(3 * len(triangles)).reshape(-1, 3).tolist()
    return BVHTree.FromPolygons(triangles.reshape(-1, 3).tolist(), faces, all_triangles=True)


def _create_pose_matrix(pose: Pose) -> Matrix:
    return Matrix.LocRotScale(pose.location, Quaternion(pose.rotation), None)


def _check_poses(room_tree: BVHTree, triangles: np.ndarray, shot: Shot) -> Iterator[list[str]]:
    """Yield the errors at each keyframe and halfway to the next.

    Moved slightly away from its support, the mover must intersect nothing. Moved slightly into the
    support, it must intersect it.
    """
    outward = {"wall": (0, 1, 0), "ceiling": (0, 0, -1)}.get(shot.mount, (0, 0, 1))

    def intersects_room(matrix: Matrix, shift: float) -> bool:
        rows = np.array(matrix)
        moved = (triangles + np.multiply(outward, shift)) @ rows[:3, :3].T + rows[:3, 3]
        return bool(room_tree.overlap(_build_tree(moved)))

    matrices = [_create_pose_matrix(pose) for pose in shot.poses]
    for index, matrix in enumerate(matrices):
        in_flight = shot.carried and 0 < index < len(matrices) - 1
        floats = not in_flight and not intersects_room(matrix, -CONTACT_TOLERANCE)
        yield ["mover cuts the room"] * intersects_room(matrix, CONTACT_TOLERANCE) + [
            "mover floats"
        ] * floats
    for first, second in pairwise(matrices):
        yield ["mover cuts the room between keyframes"] * intersects_room(
            first.lerp(second, 0.5), CONTACT_TOLERANCE
        )


def _check_camera(room_tree: BVHTree, camera: Camera) -> list[str]:
    """Assumes ceilings and mostly correct normals, which the sampler does not assume."""
    eye = Vector(camera.pose.location)
    directions = [Vector(vector) for vector in np.random.default_rng(0).normal(size=(200, 3))]
    hits = [(direction, room_tree.ray_cast(eye, direction)[1]) for direction in directions]
    back_face_hits = [direction.dot(normal) > 0 for direction, normal in hits if normal]
    below, above = (room_tree.ray_cast(eye, (0, 0, z))[3] for z in (-1, 1))
    inside_solid = np.mean(back_face_hits) > 0.6 or room_tree.find_nearest(eye)[3] < 0.15
    outside = len(back_face_hits) < 0.75 * len(hits) or above is None or below is None or below > 2
    return ["camera in geometry"] * bool(inside_solid) + ["camera outside the room"] * outside


def _set_up_renders(room: Room) -> None:
    """Configure small renders in which the fixture is the only light."""
    scene = bpy.context.scene
    room.set_ambient(0)
    set_world(scene, room, None, 0, 0)
    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.collection.objects.link(scene.camera)
    scene.render.engine = "CYCLES"
    scene.render.resolution_x = scene.render.resolution_y = RESOLUTION
    scene.render.use_persistent_data = scene.render.film_transparent = True
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.image_settings.color_mode = "RGBA"
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    scene.cycles.use_light_tree = False
    scene.cycles.samples, scene.cycles.max_bounces = 1, 3


def _render_image() -> np.ndarray:
    bpy.ops.render.render()
    with temporary_directory() as directory:
        path = directory / "frame.exr"
        bpy.data.images["Render Result"].save_render(str(path))
        return load_pixels(path)


def _check_view(mover: Mover, shot: Shot, camera: Camera) -> Iterator[list[str]]:
    """The mover is a holdout, so the hole that it makes in the image is its mask."""
    bpy.context.scene.camera.matrix_world = _create_pose_matrix(camera.pose)
    bpy.context.scene.camera.data.angle = np.radians(camera.fov)
    for mesh in mover.meshes:
        mesh.is_holdout = True
    mover.set_hidden(False)
    mover.set_pose(Pose((0, 0, -1000)))
    plate = _render_image()
    for index in RENDERED_FRAMES:
        mover.set_pose(shot.poses[index])
        image = _render_image()
        mask = plate[..., 3] - image[..., 3] > 0.5
        dark = (
            shot.kind == "fixture"
            and compute_luminance(image[..., :3])[~mask].mean() < MIN_DIRECT_BRIGHTNESS
        )
        yield ["mover not visible"] * bool(mask.mean() < MIN_MASK_AREA) + ["unlit"] * bool(dark)
    mover.set_hidden(True)


if __name__ == "__main__":
    main()
