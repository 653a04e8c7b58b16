# mypy: disable-error-code="valid-type"
"""Operators that mark where fixtures may and may not be placed."""

from typing import Any

import bpy
from bpy.props import EnumProperty

from lightdata.errors import LumifarmError
from lightdata.formatting import format_count

from ...assets.evaluated_scene import MARK_PROPERTY
from .. import rooms
from ..owned_data import ensure_linked_collection, is_owned, remove_objects, tag_new_data
from .base import HIDDEN_OPTIONS, BaseOperator, leave_edit_mode, select_only

_MARK_ITEMS = [
    ("use", "Use", "Fixtures that it can support are placed only here"),
    ("avoid", "Avoid", "Fixtures are not placed here"),
]


class MarkSelected(BaseOperator, bpy.types.Operator):
    """Mark the selected objects"""

    bl_idname, bl_label = "lumifarm.mark_selected", "Mark Selected"
    mark: EnumProperty(items=[*_MARK_ITEMS, ("none", "Clear", "")], options=HIDDEN_OPTIONS)

    @classmethod
    def description(cls, _: Any, properties: Any) -> str:
        descriptions = {key: f"Mark the selected surfaces. {text}" for key, _, text in _MARK_ITEMS}
        return descriptions.get(properties.mark, "Unmark the selected surfaces, and delete volumes")

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        return "" if context.selected_objects else "Select objects of the room first"

    def run_action(self, context: Any, settings: Any) -> None:
        excluded = set(rooms.list_non_room_objects(context.scene))
        objects = [
            obj
            for obj in context.selected_objects
            if obj.type == "MESH" or obj.is_instancer or MARK_PROPERTY in obj
            if obj not in excluded
        ]
        if not objects:
            raise LumifarmError("the selection contains no surface of the room")
        if linked_names := [obj.name for obj in objects if obj.library]:
            raise LumifarmError(
                f"{linked_names[0]} is linked from another file; use a volume instead"
            )
        volumes = context.scene.lumifarm.marks_collection
        for obj in objects:
            if self.mark != "none":
                obj[MARK_PROPERTY] = self.mark
            elif volumes and is_owned(obj) and obj.name in volumes.objects:
                remove_objects([obj], volumes, context.scene)
            else:
                obj.pop(MARK_PROPERTY, None)
        prefix = "Cleared" if self.mark == "none" else f"Marked to {self.mark}:"
        self.report({"INFO"}, f"{prefix} {format_count(len(objects), 'object')}")


class AddVolume(BaseOperator, bpy.types.Operator):
    """Add a box at the 3D cursor"""

    bl_idname, bl_label = "lumifarm.add_volume", "Add Volume"
    mark: EnumProperty(items=_MARK_ITEMS, options=HIDDEN_OPTIONS)

    @classmethod
    def description(cls, _: Any, properties: Any) -> str:
        text = next(text for key, _, text in _MARK_ITEMS if key == properties.mark)
        return f"Add a box at the 3D cursor, to move and scale. {text}"

    def run_action(self, context: Any, settings: Any) -> None:
        leave_edit_mode(context)
        scene = context.scene
        with tag_new_data():
            volume = bpy.data.objects.new(f"Lumifarm {self.mark.title()}", None)
        ensure_linked_collection(scene, "marks_collection", "Lumifarm Marks").objects.link(volume)
        volume[MARK_PROPERTY], volume.empty_display_type, volume.show_name = self.mark, "CUBE", True
        volume.location, volume.empty_display_size = scene.cursor.location, 1
        volume.scale = [0.5 / rooms.get_meters_per_unit(scene)] * 3
        select_only(context, volume)


CLASSES = (MarkSelected, AddVolume)
