"""Extracts rooms and movers from the snapshot of the user's file. Replaces the open file."""

import dataclasses
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..assets.record import read_record, write_record
from ..assets.room import prepare_room
from ..fixtures.prepare import prepare_mover
from .messages import SNAPSHOT_FILE, AssetSpec


def prepare_from_snapshot(
    spec: AssetSpec, scratch_directory: Path, painted_images: dict[str, str], output_directory: Path
) -> list[Path]:
    """Prepare `spec` under `output_directory`, and return the prepared directories."""
    bpy.ops.wm.open_mainfile(filepath=str(scratch_directory / SNAPSHOT_FILE), use_scripts=False)
    _restore_painted_images(scratch_directory, painted_images)
    scene = bpy.data.scenes[spec.scene, None]
    names = set(spec.objects)
    named_objects = [obj for obj in bpy.data.objects if obj.name_full in names]
    if spec.kind == "room":
        _exclude_from_render(named_objects)
    else:
        scene = _create_fixture_scene(named_objects, scene)
    bpy.data.window_managers[0].windows[0].scene = scene
    _remove_other_scenes(scene)
    model_path = scratch_directory / "cut.blend"
    model_path.unlink(missing_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(model_path), copy=True, compress=False)
    if spec.kind in ("fixture", "prop"):
        return prepare_mover(
            str(model_path), spec.kind, output_directory, spec.credit, spec.name
        ).directories
    prepare_room(str(model_path), output_directory, spec.scale)
    record = dataclasses.replace(read_record(output_directory), name=spec.name, credit=spec.credit)
    write_record(output_directory, record)
    return [output_directory]


def _restore_painted_images(scratch_directory: Path, painted_images: dict[str, str]) -> None:
    for image in bpy.data.images:
        if image.name_full in painted_images:
            pixels = np.load(scratch_directory / painted_images[image.name_full])
            image.scale(pixels.shape[1], pixels.shape[0])
            image.pixels.foreach_set(pixels.ravel())
            image.pack()


def _remove_other_scenes(scene: Any) -> None:
    """Other scenes would be saved and reloaded, and would cause a warning."""
    other_scenes = set(bpy.data.scenes)
    while scene:
        other_scenes.remove(scene)
        scene = scene.background_set
    if other_scenes:
        bpy.data.batch_remove(other_scenes)
        bpy.data.orphans_purge(do_recursive=True)


def _exclude_from_render(objects: list[Any]) -> None:
    for obj in objects:
        obj.animation_data_clear()  # a keyframe could override hide_render
        obj.hide_render = True


def _create_fixture_scene(objects: list[Any], source_scene: Any) -> Any:
    scene = bpy.data.scenes.new("Fixture")
    scene.frame_current = source_scene.frame_current
    scene.unit_settings.scale_length = source_scene.unit_settings.scale_length
    for obj in objects:
        scene.collection.objects.link(obj)
    return scene
