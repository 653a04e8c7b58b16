"""Saving a frame as an ordinary Blender file that uses no shortcut."""

from pathlib import Path

import bpy

from lightdata.errors import LumifarmError
from lightdata.records import Shot, ViewRecord

from ..blender.build_info import has_denoiser
from .render_scene import RenderScene

_SAMPLES = 1024


def save_plain_file(
    render_scene: RenderScene, shot: Shot, record: ViewRecord, frame: int | None, path: Path
) -> None:
    """Save the keyframed trajectory, with `frame` current. A `frame` of None saves the plate."""
    assert record.camera is not None
    mover = render_scene.set_mover(shot.kind, shot.mover)
    render_scene.set_camera(record.camera)
    render_scene.set_lighting(shot.ambient, level=record.ambient_scale, gain=1)
    for index, pose in enumerate(shot.poses):
        mover.set_pose(pose)
        for channel in ("location", "rotation_quaternion"):
            mover.root.keyframe_insert(channel, frame=index)
    if frame is None:
        render_scene.clear_mover()
    scene = render_scene.scene
    scene.frame_start, scene.frame_end = 0, len(shot.poses) - 1
    scene.frame_set(frame or 0)
    scene.cycles.samples, scene.cycles.use_denoising = _SAMPLES, has_denoiser()
    bpy.context.preferences.filepaths.save_version = 0  # a backup would replace NAME.blend1
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        bpy.ops.file.pack_all()
        bpy.ops.wm.save_as_mainfile(filepath=str(path.absolute()), copy=True, compress=True)
    except (OSError, RuntimeError) as error:
        raise LumifarmError(f"cannot write {path}: {str(error).strip()}") from None
