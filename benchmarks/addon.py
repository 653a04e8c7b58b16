"""Measures the CPU time of each operator, child Blenders included: python -m benchmarks.addon"""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import bpy
import numpy as np

import blender_addon
from blender_addon.assets.importing import import_builtin, save_packed
from blender_addon.blender.redirect_io import suppress_blender_stdout
from blender_addon.ui import library, relighting, shot_objects
from lightdata.filesystem import temporary_directory
from scenes import catalog
from scenes.build import build

ROOM, LAMP = "test_bedroom", "test_floor_lamp"
SLIDER_RESOLUTION, SLIDER_MOVE_COUNT = 512, 20


class SceneSize(NamedTuple):
    ornament_count: int  # of 1,280 triangles each, added to the room
    subdivision_level: int  # of the lamp
    lamp_count: int
    camera_count: int
    frame_count: int
    shot_count: int


SIZES = {
    "small": SceneSize(0, 0, 1, 2, 4, 2),
    "usual": SceneSize(300, 1, 4, 10, 16, 2),
    "large": SceneSize(3000, 3, 40, 100, 160, 20),
}


class CpuTimer:
    def __init__(self, output: TextIO) -> None:
        self.print_line = partial(print, file=output, flush=True)

    @contextmanager
    def measure_action(self, action: str, repeat_count: int = 1) -> Iterator[None]:
        start_time = sum(os.times()[:4])
        yield
        self.print_line(f"{(sum(os.times()[:4]) - start_time) / repeat_count:8.3f} s  {action}")


def measure_operators(timer: CpuTimer, size: SceneSize, directory: Path) -> None:
    os.environ["LUMIFARM_CACHE"] = str(directory / "cache")
    lamp_triangles = _save_lamp(size, directory / "lamps" / "lamp.blend")
    room_triangles = _open_room(size)
    timer.print_line(
        f"{size}; triangles: {room_triangles:,} in the room, {lamp_triangles:,} in the lamp"
    )
    settings = bpy.context.scene.lumifarm
    settings.cameras, settings.frames = size.camera_count, size.frame_count
    settings.preview_resolution, settings.device = 64, "cpu"
    _measure_fixture_operators(timer, size, directory)
    _measure_shot_operators(timer, size)
    _measure_output_operators(timer, directory)


def _measure_fixture_operators(timer: CpuTimer, size: SceneSize, directory: Path) -> None:
    operators = bpy.ops.lumifarm
    with timer.measure_action("add built-in lamps"):
        operators.add_builtin(names=",".join(catalog.list_names("fixture")[::2][: size.lamp_count]))
    with _select_new_lamp(), timer.measure_action("add selected objects"):
        operators.add_selected()
    with timer.measure_action("add a lamp from a file"):
        operators.add_files(directory=str(directory / "lamps"))
    with timer.measure_action("correct it"):
        operators.correct_fixture(height=1.5)


def _measure_shot_operators(timer: CpuTimer, size: SceneSize) -> None:
    operators, scene = bpy.ops.lumifarm, bpy.context.scene
    with timer.measure_action("sample the first shot"):
        operators.sample_shot()
    with timer.measure_action("sample a further shot"):
        operators.sample_shot()
    with timer.measure_action("re-roll the path"):
        operators.reroll(part="PATH")
    with timer.measure_action("re-roll the cameras"):
        operators.reroll(part="CAMERAS")
    with timer.measure_action("check"):
        operators.check_shot()
    shot = shot_objects.get_stored_record(shot_objects.get_active_shot(scene))
    mover = library.get_stored_spec(library.get_active_entry(scene.lumifarm, "movers"))
    for _ in range(size.shot_count - 2):
        shot_objects.add_shot(scene, shot, Path(mover.folder))
    with timer.measure_action("re-roll the fixture"):
        operators.reroll(part="FIXTURE")
    with timer.measure_action("draw a path"):
        operators.draw_path(stroke=[{"name": "", "location": pose.location} for pose in shot.poses])


def _measure_output_operators(timer: CpuTimer, directory: Path) -> None:
    operators, settings = bpy.ops.lumifarm, bpy.context.scene.lumifarm
    with timer.measure_action("export"):
        operators.export_folder(filepath=str(directory / "farm"))
    with timer.measure_action("preview"):
        operators.preview()
    # The time does not depend on what the passes show, so noise replaces a render.
    ambient, direct = np.random.default_rng(0).random(
        (2, SLIDER_RESOLUTION, SLIDER_RESOLUTION, 3), "f"
    )
    relighting.show_passes(settings, ambient, direct, "noise")
    operators.open_image()
    with timer.measure_action("move a slider", SLIDER_MOVE_COUNT):
        for step in range(SLIDER_MOVE_COUNT):
            settings.light.stops = (step + 1) / 50
    with timer.measure_action("remove Lumifarm from the file"):
        operators.remove_all()
    with timer.measure_action("load the export"):
        operators.load_recipe(filepath=str(directory / "farm"))


def _save_lamp(size: SceneSize, path: Path) -> int:
    """Save a lamp without lights, so that its bulb is inferred too. Return its triangle count."""
    import_builtin("fixture", LAMP)
    bpy.data.batch_remove(list(bpy.data.lights))
    modifier = bpy.data.objects[LAMP].modifiers.new("Detail", "SUBSURF")
    modifier.subdivision_type = "SIMPLE"
    modifier.levels = modifier.render_levels = size.subdivision_level
    save_packed(path)
    return _count_triangles()


def _open_room(size: SceneSize) -> int:
    """Open the room, add ornament meshes stacked in a corner, and return the triangle count."""
    import_builtin("room", ROOM)
    bpy.ops.mesh.primitive_ico_sphere_add(subdivision_level=4, radius=0.04)
    sphere = bpy.context.object
    for cell in np.argwhere(np.ones((30, 10, 10)))[: size.ornament_count, ::-1]:
        ornament = bpy.data.objects.new("Ornament", sphere.data.copy())
        ornament.location = 0.08 * (cell + 0.5)
        bpy.context.scene.collection.objects.link(ornament)
    bpy.data.objects.remove(sphere)
    return _count_triangles()


@contextmanager
def _select_new_lamp() -> Iterator[None]:
    collection: Any = bpy.data.collections.new("Lamp")
    bpy.context.scene.collection.children.link(collection)
    build("fixture", "test_table_lamp", collection)
    bpy.context.view_layer.update()
    with bpy.context.temp_override(selected_objects=list(collection.objects)):
        yield


def _count_triangles() -> int:
    objects = bpy.context.evaluated_depsgraph_get().objects
    meshes = [obj.data for obj in objects if obj.type == "MESH"]
    return sum(len(mesh.loops) - 2 * len(mesh.polygons) for mesh in meshes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="usual")
    size = SIZES[parser.parse_args().size]
    blender_addon.register()
    try:
        with temporary_directory() as directory, suppress_blender_stdout() as output:
            measure_operators(CpuTimer(output), size, directory)
    finally:
        blender_addon.unregister()


if __name__ == "__main__":
    main()
