# mypy: disable-error-code="valid-type"
"""The operator that creates a fixture or a prop from the selected objects."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import bpy
import numpy as np
from bpy.props import EnumProperty

from lightdata.errors import LumifarmError

from ...core.naming import sanitize_name
from ...tasks.messages import AssetSpec, TaskRequest, TaskResult
from .. import library, rooms
from ..background_tasks import TaskOutcome, TaskSlot
from .base import HIDDEN_OPTIONS, BackgroundOperator

_GEOMETRY_TYPES = ("MESH", "CURVE", "SURFACE", "FONT", "META")


class AddSelected(BackgroundOperator, bpy.types.Operator):
    """Make a fixture of the selected objects, their children and the lights inside them. \
The room is then rendered without them"""

    bl_idname, bl_label = "lumifarm.add_selected", "From Selected Objects"
    task_slot: ClassVar[TaskSlot] = "library"
    kind: EnumProperty(
        items=[("fixture", "Fixture", ""), ("prop", "Prop", "")], options=HIDDEN_OPTIONS
    )

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        if context.scene.lumifarm.home:
            return "Only objects of your own scene can become fixtures"
        return (
            super().get_disabled_reason(context)
            if context.selected_objects
            else "Select its objects first"
        )

    def run_action(self, context: Any, settings: Any) -> None:
        objects = _collect_selection_with_lights(context)
        if linked_names := [obj.name for obj in objects if obj.library]:
            raise LumifarmError(
                f"{linked_names[0]} is linked from another file; make it local first"
            )
        active = context.active_object
        name = sanitize_name((active if active in objects else objects[0]).name)
        names = tuple(obj.name_full for obj in objects)
        session_uids = {obj.session_uid for obj in objects}  # undo invalidates object references

        def handle_result(settings: Any, result: TaskResult, _: Path) -> TaskOutcome:
            for spec in result.items:
                entry = library.add_entry(settings, dataclasses.replace(spec, name=""))
                for obj in bpy.data.objects:
                    if obj.session_uid in session_uids:
                        entry.objects.add().object = obj
            return TaskOutcome(f"Added {name}; the room is rendered without it", result.warnings)

        spec = AssetSpec(self.kind, name, scene=context.scene.name, objects=names)
        self.start_task("prepare", TaskRequest((spec,)), settings, handle_result)


def _collect_selection_with_lights(context: Any) -> list[Any]:
    excluded = set(rooms.list_non_room_objects(context.scene))
    hierarchy = library.include_descendants(context.selected_objects)
    objects = dict.fromkeys(obj for obj in hierarchy if obj not in excluded)
    corners = [
        np.array(instance.matrix_world) @ (*corner, 1)
        for instance in context.evaluated_depsgraph_get().object_instances
        if (instance.parent or instance.object).original in objects
        if instance.object.type in _GEOMETRY_TYPES
        for corner in instance.object.bound_box
    ]
    if not corners:
        raise LumifarmError("the selection has no surfaces that are not in a fixture or a shot yet")
    low, high = np.min(corners, axis=0)[:3], np.max(corners, axis=0)[:3]
    return [*objects] + [
        obj
        for obj in context.scene.objects
        if obj.type == "LIGHT" and obj.data.type != "SUN"
        if obj not in excluded and obj not in objects
        if np.all((low <= obj.matrix_world.translation) & (high >= obj.matrix_world.translation))
    ]


CLASSES = (AddSelected,)
