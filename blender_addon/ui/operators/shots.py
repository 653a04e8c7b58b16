# mypy: disable-error-code="valid-type"
"""Operators that sample, resample, validate and delete shots."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty

from lightdata.errors import LumifarmError
from lightdata.formatting import format_count
from lightdata.records import Shot

from ...fixtures.record import read_fixture
from ...tasks.messages import AssetSpec
from .. import library, library_sync, rooms, shot_objects, shot_sampling
from ..owned_data import remove_collection
from ..shot_records import read_cameras, read_poses, read_shot
from ..shot_sampling import ShotSampler
from ..shot_validation import find_colliding_poses, find_occluded_cameras
from .base import HIDDEN_OPTIONS, BaseOperator, leave_edit_mode, select_only
from .room import infer_room_scale

_PART_DESCRIPTIONS = {
    "FIXTURE": "Use another fixture of the library, on the same path if it fits",
    "PATH": "Find another path that stays in view of the cameras",
    "CAMERAS": "Find other cameras for the path as it is now",
    "AMBIENT": "Choose another HDRI, rotation and ambient ratio",
    "SELECTED": "Use the fixture that is selected in the library, on the same path if it fits",
}


def get_disabled_room_reason(context: Any) -> str:
    if context.scene in rooms.list_enabled_scenes(rooms.get_settings(context.scene)):
        return ""
    return "Show a room of the library first, or set the room to This Scene"


class ShotOperator(BaseOperator):
    """Mixin for operators that act on the active shot."""

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        has_shot = shot_objects.get_active_shot(context.scene)
        return get_disabled_room_reason(context) or ("" if has_shot else "Sample a shot first")


def get_prepared_mover(settings: Any, collection: Any) -> AssetSpec:
    shot = shot_objects.get_stored_record(collection)
    entry = library.find_entry(settings, shot.kind, shot.mover)
    if entry is None:
        raise LumifarmError(f"{collection.name} uses {shot.mover}, which is not in the library")
    return library_sync.ensure_prepared(settings, entry)


def _report_missing_cameras(operator: BaseOperator, shot: Shot, settings: Any) -> None:
    if len(shot.cameras) < settings.cameras:
        operator.report(
            {"WARNING"}, f"Could place only {format_count(len(shot.cameras), 'camera')}"
        )


class SampleShot(BaseOperator, bpy.types.Operator):
    """Add a shot: the selected fixture on a random path, and cameras that see it"""

    bl_idname, bl_label = "lumifarm.sample_shot", "Sample Shot"

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        has_mover = library.get_active_entry(rooms.get_settings(context.scene), "movers")
        return get_disabled_room_reason(context) or ("" if has_mover else "Add a fixture first")

    def run_action(self, context: Any, settings: Any) -> None:
        leave_edit_mode(context)
        mover = library_sync.ensure_prepared(settings, library.get_active_entry(settings, "movers"))
        if rooms.can_infer_scale(context.scene):
            self._apply_inferred_scale(context)
        shot = ShotSampler(context, mover).sample_shot()
        collection = shot_objects.add_shot(context.scene, shot, Path(mover.folder))
        # The timeline shows the keyframes of the selected object.
        select_only(context, shot_objects.get_mover(collection))
        _report_missing_cameras(self, shot, settings)

    def _apply_inferred_scale(self, context: Any) -> None:
        with contextlib.suppress(LumifarmError):  # sampling reports an invalid room
            if (scale := infer_room_scale(context)) != 1:
                context.scene.lumifarm.room_scale = scale
                self.report({"WARNING"}, f"The room seems out of scale, so Scale is now {scale:g}")


class ResampleShotPart(ShotOperator, bpy.types.Operator):
    """Sample one part of the shot again"""

    bl_idname, bl_label = "lumifarm.reroll", "Re-roll"
    part: EnumProperty(
        items=[(key, key.title(), text) for key, text in _PART_DESCRIPTIONS.items()],
        options=HIDDEN_OPTIONS,
    )

    @classmethod
    def description(cls, _: Any, properties: Any) -> str:
        return _PART_DESCRIPTIONS[properties.part]

    def run_action(self, context: Any, settings: Any) -> None:
        leave_edit_mode(context)
        scene, collection = context.scene, shot_objects.get_active_shot(context.scene)
        if self.part in ("FIXTURE", "SELECTED"):
            replacement = self._choose_replacement_mover(settings, collection)
            self._replace_mover(context, collection, replacement)
            return
        mover = get_prepared_mover(settings, collection)
        sampler, shot = ShotSampler(context, mover), shot_objects.get_stored_record(collection)
        if self.part == "AMBIENT":
            shot_objects.set_ambient(collection, sampler.plan.ambient)
        elif self.part == "PATH":
            trajectory = sampler.sample_trajectory(read_cameras(scene, collection))
            shot_objects.set_poses(scene, collection, trajectory.poses, trajectory.carried)
            shot_objects.set_model(scene, collection, mover.name, Path(mover.folder))
        else:
            cameras = sampler.sample_cameras(read_poses(scene, collection))
            shot = dataclasses.replace(shot, cameras=cameras)
            shot_objects.set_cameras(scene, collection, shot.cameras)
            shot_objects.show_active_shot(scene)
            _report_missing_cameras(self, shot, settings)

    def _choose_replacement_mover(self, settings: Any, collection: Any) -> AssetSpec:
        if self.part == "SELECTED" and settings.movers:
            return library_sync.ensure_prepared(
                settings, library.get_active_entry(settings, "movers")
            )
        shot = shot_objects.get_stored_record(collection)
        current_entry = library.find_entry(settings, shot.kind, shot.mover)
        other_entries = [entry for entry in settings.movers if entry != current_entry]
        if not other_entries:
            raise LumifarmError("the library has no other fixture; add one first")
        same_mount_entries = [entry for entry in other_entries if _read_mount(entry) == shot.mount]
        candidates = same_mount_entries or other_entries
        rng = np.random.default_rng(shot_sampling.generate_seed(settings))
        return library_sync.ensure_prepared(settings, candidates[rng.integers(len(candidates))])

    def _replace_mover(self, context: Any, collection: Any, mover: AssetSpec) -> None:
        """Replace the mover, keeping the path and the cameras if they are valid for it."""
        scene, sampler = context.scene, ShotSampler(context, mover)
        shot = read_shot(scene, collection)
        if shot.mount != sampler.shape.mount or find_colliding_poses(
            sampler.room_analysis, sampler.shape, shot.poses
        ):
            try:
                trajectory, resampled_parts = sampler.sample_trajectory(shot.cameras), "path"
                shot_objects.set_poses(scene, collection, trajectory.poses, trajectory.carried)
            except LumifarmError:
                shot, resampled_parts = sampler.sample_shot(), "path and new cameras"
                shot_objects.set_poses(scene, collection, shot.poses, shot.carried)
                shot_objects.set_cameras(scene, collection, shot.cameras)
                shot_objects.show_active_shot(scene)
            self.report(
                {"INFO"}, f"{mover.name} did not fit the path, so it has a new {resampled_parts}"
            )
        shot_objects.set_model(scene, collection, mover.name, Path(mover.folder))


def _read_mount(entry: Any) -> str | None:
    with contextlib.suppress(LumifarmError):  # the prepared fixture is no longer cached
        return read_fixture(Path(library.get_stored_spec(entry).folder)).mount
    return None


class CheckShot(ShotOperator, bpy.types.Operator):
    """Find frames in which the fixture intersects the room or is hidden from a camera"""

    bl_idname, bl_label = "lumifarm.check_shot", "Check Shot"

    def run_action(self, context: Any, settings: Any) -> None:
        leave_edit_mode(context)
        collection = shot_objects.get_active_shot(context.scene)
        shot = read_shot(context.scene, collection)
        room_analysis = shot_sampling.get_room_analysis(context)
        shape = shot_sampling.load_mover_shape(get_prepared_mover(settings, collection))
        frames = shot_objects.get_frame_range(collection)
        problems = []
        if colliding_frames := [
            str(frames[index]) for index in find_colliding_poses(room_analysis, shape, shot.poses)
        ]:
            problems.append(f"intersects the room in frame {', '.join(colliding_frames)}")
        if occluded_cameras := [
            str(index + 1) for index in find_occluded_cameras(room_analysis, shape, shot)
        ]:
            problems.append(f"is hidden in some frames from camera {', '.join(occluded_cameras)}")
        if problems:
            self.report({"WARNING"}, f"{shot.mover} {' and '.join(problems)}")
        else:
            self.report({"INFO"}, f"{shot.mover} is clear of the room and in view of every camera")


class EnterCameraView(ShotOperator, bpy.types.Operator):
    """Look through the shot's camera. The scene's own camera stays as it is"""

    bl_idname, bl_label = "lumifarm.look_through", "Look Through Camera"

    def run_action(self, context: Any, settings: Any) -> None:
        shot_objects.show_active_shot(context.scene)


class DeleteShot(ShotOperator, bpy.types.Operator):
    """Delete the selected shot and its objects"""

    bl_idname, bl_label = "lumifarm.delete_shot", "Delete Shot"

    def run_action(self, context: Any, settings: Any) -> None:
        leave_edit_mode(context)
        scene = context.scene
        remove_collection(shot_objects.get_active_shot(scene), scene)
        scene.lumifarm.active_shot = max(scene.lumifarm.active_shot - 1, 0)


CLASSES = (SampleShot, ResampleShotPart, CheckShot, EnterCameraView, DeleteShot)
