"""The panels of steps 1 to 3: room, fixtures and shot."""

from pathlib import Path
from typing import Any

import bpy

from lightdata.errors import LumifarmError
from lightdata.formatting import format_count

from ...assets.evaluated_scene import MARK_PROPERTY
from ...fixtures.record import read_fixture
from .. import icons, library, shot_objects
from ..operators.shots import SampleShot
from .base import BasePanel, CollapsedPanel, add_tall_row, draw_paragraph, draw_task_status
from .menus import draw_library_list


class LUMIFARM_PT_room(BasePanel, bpy.types.Panel):
    bl_label = "1. Room"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        row = layout.row()
        row.use_property_split = False
        row.prop(settings, "room_source", expand=True)
        if settings.room_source != "SCENE":
            draw_library_list(layout, settings, "room")
            entry = library.get_active_entry(settings, "rooms")
            if entry is None:
                layout.menu("LUMIFARM_MT_add_room", icon="ADD")
            elif entry.scene != context.scene:
                layout.operator("lumifarm.show_room", icon="HIDE_OFF")
        row = layout.row(align=True)
        row.prop(context.scene.lumifarm, "room_scale")
        row.operator("lumifarm.guess_scale", text="", icon="DRIVER_DISTANCE")


class LUMIFARM_PT_world(CollapsedPanel, bpy.types.Panel):
    bl_label, bl_parent_id = "World", "LUMIFARM_PT_room"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        layout.prop(settings, "world")
        layout.prop(settings, "use_builtin_hdris")
        draw_library_list(layout, settings, "hdri")


class LUMIFARM_PT_fixtures(BasePanel, bpy.types.Panel):
    bl_label = "2. Fixtures"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        if settings.movers:
            buttons = draw_library_list(layout, settings, "fixture")
            buttons.separator()
            buttons.menu("LUMIFARM_MT_fixture_tools", text="", icon="DOWNARROW_HLT")
        else:
            add_tall_row(layout).operator("lumifarm.add_builtin", text="Add Four Built-in Lamps")
            layout.menu("LUMIFARM_MT_add_fixture", icon="ADD")
        if entry := library.get_active_entry(settings, "movers"):
            self._draw_fixture_details(layout, entry)
        draw_task_status(layout, context, "library")

    def _draw_fixture_details(self, layout: Any, entry: Any) -> None:
        spec = library.get_stored_spec(entry)
        try:
            record = read_fixture(Path(spec.folder))
        except LumifarmError:  # the cache was cleared, or the file is from another machine
            layout.operator("lumifarm.refresh_fixtures", icon="FILE_REFRESH")
            return
        row = layout.row()
        row.template_icon(icon_value=icons.get_thumbnail_icon(spec.thumbnail), scale=4)
        column = row.column(align=True)
        column.label(text=f"{record.mount.title()} {record.kind}, {record.size[2]:.2f} m")
        license_name = record.credit.licence.partition(" (")[0]  # strip the URL
        column.label(
            text="Left out of the room" if entry.objects else license_name, translate=False
        )
        column.operator("lumifarm.correct_fixture", text="Correct...")


class LUMIFARM_PT_shot(BasePanel, bpy.types.Panel):
    bl_label = "3. Shot"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        scene_settings = context.scene.lumifarm
        collection = shot_objects.get_active_shot(context.scene)
        add_tall_row(layout).operator("lumifarm.sample_shot", icon="ADD")
        if reason := SampleShot.get_disabled_reason(context):
            draw_paragraph(layout, context, reason, "INFO")
        if shot_objects.list_shots(context.scene):
            row = layout.row()
            shots = scene_settings.shots_collection
            row.template_list(
                "LUMIFARM_UL_shots", "", shots, "children", scene_settings, "active_shot", rows=2
            )
            buttons = row.column(align=True)
            buttons.operator("lumifarm.delete_shot", text="", icon="REMOVE")
            buttons.operator("lumifarm.reroll", text="", icon="LIGHT").part = "SELECTED"
        if collection:
            self._draw_shot_controls(layout, context, collection)

    def _draw_shot_controls(self, layout: Any, context: Any, collection: Any) -> None:
        column = layout.column(align=True)
        column.use_property_split = False
        row = column.row(align=True)
        cameras = shot_objects.list_cameras(collection)
        frames = shot_objects.get_frame_range(collection)
        row.prop(collection.lumifarm, "camera", text=f"Camera (of {len(cameras)})")
        row.operator("lumifarm.look_through", text="", icon="VIEW_CAMERA")
        lock_icon = "LOCKED" if context.space_data.lock_camera else "UNLOCKED"
        row.prop(context.space_data, "lock_camera", text="", icon=lock_icon)
        column.prop(collection.lumifarm, "frame", text=f"Frame (of {len(frames)})")
        column = layout.column(align=True)
        column.label(text="Re-roll")
        row = column.row(align=True)
        for part in ("FIXTURE", "PATH", "CAMERAS"):
            row.operator("lumifarm.reroll", text=part.title()).part = part
        row = layout.row(align=True)
        row.operator("lumifarm.draw_path")
        row.operator("lumifarm.edit_path", depress=context.mode == "EDIT_CURVE")
        row.operator("lumifarm.check_shot", text="Check")


class LUMIFARM_PT_shot_details(CollapsedPanel, bpy.types.Panel):
    bl_label, bl_parent_id = "This Shot", "LUMIFARM_PT_shot"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return shot_objects.get_active_shot(context.scene) is not None

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        collection = shot_objects.get_active_shot(context.scene)
        if constraint := shot_objects.get_path_constraint(collection):
            layout.prop(constraint, "target", text="Path")
        row = layout.row(align=True)
        row.prop(collection.lumifarm, "hdri")
        row.operator("lumifarm.reroll", text="", icon="FILE_REFRESH").part = "AMBIENT"
        for name in ("rotation", "ratio", "is_test"):
            layout.prop(collection.lumifarm, name)


class LUMIFARM_PT_marks(CollapsedPanel, bpy.types.Panel):
    bl_label, bl_parent_id = "Use and Avoid", "LUMIFARM_PT_shot"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        column = layout.column(align=True)
        column.label(text="Mark Selected Objects")
        row = column.row(align=True)
        for mark, text in (("use", "Use"), ("avoid", "Avoid"), ("none", "Clear")):
            row.operator("lumifarm.mark_selected", text=text).mark = mark
        column.label(text="Add Volume")
        row = column.row(align=True)
        for mark in ("use", "avoid"):
            row.operator("lumifarm.add_volume", text=mark.title(), icon="CUBE").mark = mark
        for mark in ("use", "avoid"):
            names = [obj.name for obj in context.scene.objects if obj.get(MARK_PROPERTY) == mark]
            if names:
                text = ", ".join(names) if len(names) < 6 else format_count(len(names), "object")
                draw_paragraph(layout, context, f"{mark.title()}: {text}")


class LUMIFARM_PT_sampling(CollapsedPanel, bpy.types.Panel):
    bl_label, bl_parent_id = "Sampling", "LUMIFARM_PT_shot"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        for name in ("seed", "cameras", "frames", "fov", "ambient_ratio", "carry_share"):
            layout.prop(settings, name)


CLASSES = (
    LUMIFARM_PT_room,
    LUMIFARM_PT_world,
    LUMIFARM_PT_fixtures,
    LUMIFARM_PT_shot,
    LUMIFARM_PT_shot_details,
    LUMIFARM_PT_marks,
    LUMIFARM_PT_sampling,
)
