# mypy: disable-error-code="valid-type"
"""Operators that override a fixture's inferred mount, rotation, size and bulb."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar, get_args

import bpy
import numpy as np
from bpy.props import EnumProperty, FloatProperty, FloatVectorProperty
from mathutils import Euler

from lightdata.errors import LumifarmError
from lightdata.records import Mount

from ...fixtures.overrides import Overrides
from ...fixtures.record import read_fixture
from ...tasks.messages import AssetSpec, TaskRequest
from .. import library, library_sync, rooms, shot_objects
from ..background_tasks import TaskSlot
from .base import BackgroundOperator

_EDIT_TOLERANCE = 1e-4  # meters
_MAX_CURSOR_DISTANCE = 0.25  # meters outside the fixture's bounds


class _CorrectionOperator(BackgroundOperator):
    task_slot: ClassVar[TaskSlot] = "library"

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        has_entry = library.get_active_entry(rooms.get_settings(context.scene), "movers")
        return super().get_disabled_reason(context) if has_entry else "Add a fixture first"

    def get_selected_spec(self, settings: Any) -> AssetSpec:
        return library_sync.ensure_prepared(settings, library.get_active_entry(settings, "movers"))

    def apply_corrections(self, settings: Any, spec: AssetSpec, **changes: Any) -> None:
        corrections = dataclasses.replace(spec.corrections, **changes)
        request = TaskRequest((dataclasses.replace(spec, corrections=corrections),))
        self.start_task("prepare", request, settings, library_sync.update_entries)


class CorrectFixture(_CorrectionOperator, bpy.types.Operator):
    """Turn the selected fixture, or set its mount, size or bulb. Other values are inferred"""

    bl_idname, bl_label = "lumifarm.correct_fixture", "Correct Fixture"
    mount: EnumProperty(
        name="Mount",
        description="What it stands on or hangs from",
        items=[(mount, mount.title(), "") for mount in get_args(Mount)],
        options={"SKIP_SAVE"},
    )
    turn: FloatVectorProperty(
        name="Turn",
        description="Rotation from its current pose. X 180° sets an upside-down lamp upright",
        subtype="EULER",
        step=9000,
        options={"SKIP_SAVE"},
    )
    height: FloatProperty(
        name="Height (m)",
        description="From its bottom to its top, in meters",
        min=0.005,
        max=10,
        precision=3,
        options={"SKIP_SAVE"},
    )
    bulb: FloatVectorProperty(
        name="Bulb (m)",
        description="Where its light comes from, in meters from its contact with the support",
        subtype="XYZ",
        min=-10,
        max=10,
        precision=3,
        step=1,
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: Any, _: Any) -> set[str]:
        try:
            spec = self.get_selected_spec(rooms.get_settings(context.scene))
            record = read_fixture(Path(spec.folder))
        except LumifarmError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.mount, self.height, self.bulb = record.mount, record.size[2], record.bulb or (0, 0, 0)
        self.wait, self._has_bulb = False, record.bulb is not None
        return set(context.window_manager.invoke_props_dialog(self, title=f"Correct {record.name}"))

    def draw(self, _: Any) -> None:
        self.layout.use_property_split = True
        for name in ("mount", "turn", "height", "bulb")[: 3 + self._has_bulb]:
            self.layout.prop(self, name)

    def run_action(self, context: Any, settings: Any) -> None:
        spec = self.get_selected_spec(settings)
        record, is_set = read_fixture(Path(spec.folder)), self.properties.is_property_set
        changes: dict[str, Any] = {}
        if is_set("height") and abs(self.height - record.size[2]) > _EDIT_TOLERANCE:
            changes["height"], bulbs = round(self.height, 4), spec.corrections.bulbs
            changes["bulbs"] = bulbs and _round_points(
                np.array(bulbs) * self.height / record.size[2]
            )
        if is_set("mount") and self.mount != record.mount:
            changes |= {"mount": self.mount, "bulbs": None}  # the anchor moves
        if any(self.turn):
            rotation = Euler(np.radians(record.values.rotation or (0, 0, 0)))
            rotation.rotate(self.turn)
            changes |= {"rotation": _round_points([np.degrees(rotation)])[0], "bulbs": None}
        if (
            is_set("bulb")
            and record.bulb
            and not np.allclose(self.bulb, record.bulb, 0, _EDIT_TOLERANCE)
        ):
            changes["bulbs"] = _round_points([self.bulb])
        self.apply_corrections(settings, spec, **changes)


class BulbToCursor(_CorrectionOperator, bpy.types.Operator):
    """Put the bulb of the shot's fixture where the 3D cursor is"""

    bl_idname, bl_label = "lumifarm.bulb_to_cursor", "Bulb to 3D Cursor"

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        entry = library.get_active_entry(rooms.get_settings(context.scene), "movers")
        collection = shot_objects.get_active_shot(context.scene)
        shot = collection and shot_objects.get_mover(collection)
        shot = shot and shot_objects.get_stored_record(collection)
        if not (entry and shot and (shot.kind, shot.mover) == ("fixture", entry.name)):
            return "Make a shot with this fixture first, and put the 3D cursor inside it"
        return super().get_disabled_reason(context)

    def run_action(self, context: Any, settings: Any) -> None:
        spec = self.get_selected_spec(settings)
        mover = shot_objects.get_mover(shot_objects.get_active_shot(context.scene))
        matrix = mover.evaluated_get(context.evaluated_depsgraph_get()).matrix_world
        bulb = np.array(matrix.inverted() @ context.scene.cursor.location)
        low, high = read_fixture(Path(spec.folder)).bounds
        if np.abs(bulb - bulb.clip(low, high)).max() > _MAX_CURSOR_DISTANCE:
            raise LumifarmError(
                f"the 3D cursor is over {_MAX_CURSOR_DISTANCE} m from {spec.name}; "
                "Shift+right-click on the fixture"
            )
        self.apply_corrections(settings, spec, bulbs=_round_points([bulb]))


class ResetFixture(_CorrectionOperator, bpy.types.Operator):
    """Remove your corrections of the selected fixture"""

    bl_idname, bl_label = "lumifarm.reset_fixture", "Reset Corrections"

    def run_action(self, context: Any, settings: Any) -> None:
        spec = library.create_entry_spec(library.get_active_entry(settings, "movers"))
        self.apply_corrections(settings, dataclasses.replace(spec, corrections=Overrides()))


class RefreshFixtures(_CorrectionOperator, bpy.types.Operator):
    """Reload all fixtures from their files or objects, to show changes to them"""

    bl_idname, bl_label = "lumifarm.refresh_fixtures", "Refresh All"

    def run_action(self, context: Any, settings: Any) -> None:
        request = TaskRequest(tuple(map(library.create_entry_spec, settings.movers)))
        self.start_task("prepare", request, settings, library_sync.update_entries)


def _round_points(points: Any) -> tuple[Any, ...]:
    return tuple(map(tuple, np.round(np.array(points, float), 4).tolist()))


CLASSES = (CorrectFixture, BulbToCursor, ResetFixture, RefreshFixtures)
