"""The panels of steps 4 to 6: preview, generate and farm."""

from typing import Any

import bpy

from lightdata.formatting import format_count

from .. import background_tasks, datasets, icons, recipes, relighting, shot_objects
from .base import (
    BasePanel,
    CollapsedPanel,
    add_tall_row,
    draw_paragraph,
    draw_task_status,
    get_content_width,
)

_PIXELS_PER_ICON = 20


def _draw_relit_image(layout: Any, context: Any, settings: Any, caption: str) -> None:
    relighting.update_icon(settings)
    layout.template_icon(
        icon_value=icons.get_relit_icon(), scale=get_content_width(context) / _PIXELS_PER_ICON
    )
    row = layout.row()
    row.label(text=caption, translate=False)
    row.operator("lumifarm.open_image", text="", icon="WINDOW")
    light, column = settings.light, layout.column(align=True)
    column.use_property_split = False
    column.prop(light, "ambient", slider=True)
    column.prop(light, "stops", slider=True)
    row = column.row(align=True)
    row.prop(light, "tint_mode", text="")
    row.prop(light, light.tint_mode.lower(), text="", slider=True)


class LUMIFARM_PT_preview(BasePanel, bpy.types.Panel):
    bl_label = "4. Preview"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        add_tall_row(layout).operator("lumifarm.preview", icon="RENDER_STILL")
        row = layout.row(align=True)
        row.use_property_split = False
        row.prop(settings, "preview_resolution", text="")
        row.prop(settings, "preview_quality", text="")
        row.prop(settings, "denoise")
        draw_task_status(layout, context, "preview")
        displayed = relighting.get_displayed_frame(settings)
        if displayed and displayed.dataset_position is None:
            _draw_relit_image(layout, context, settings, displayed.caption)


class LUMIFARM_PT_generate(CollapsedPanel, bpy.types.Panel):
    bl_label = "5. Generate"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        for name in ("output", "shots", "resolution", "quality", "denoise", "device"):
            layout.prop(settings, name)
        for line in _format_dataset_summary(settings):
            draw_paragraph(layout, context, line)
        row, paths = add_tall_row(layout), datasets.find_latest_dataset(settings)
        row.operator("lumifarm.generate", icon="RENDER_ANIMATION")
        if paths and "generate" not in background_tasks.running_tasks:
            row.operator("lumifarm.resume", icon="PLAY")
        draw_task_status(layout, context, "generate")
        if paths:
            row = layout.row(align=True)
            row.operator(
                "lumifarm.view_result",
                text=f"View {paths.dataset_directory.name}",
                icon="IMAGE_DATA",
            )
            row.operator("lumifarm.open_result", text="", icon="FILE_FOLDER")
        if (displayed := relighting.get_displayed_frame(settings)) and displayed.dataset_position:
            _draw_relit_image(layout, context, settings, displayed.caption)
            row = layout.row()
            for property_name, text in (("views", "View"), ("frames", "Frame")):
                buttons = row.row(align=True)
                previous_button = buttons.operator(
                    "lumifarm.view_result", text="", icon="TRIA_LEFT"
                )
                setattr(previous_button, property_name, -1)
                next_button = buttons.operator("lumifarm.view_result", text=text, icon="TRIA_RIGHT")
                setattr(next_button, property_name, 1)


def _format_dataset_summary(settings: Any) -> tuple[str, str]:
    edited_shots = [collection for _, collection in recipes.list_enabled_shots(settings)]
    sampled_count = max(settings.shots - len(edited_shots), 0)
    sizes = [
        (len(shot_objects.list_cameras(shot)), len(shot_objects.get_frame_range(shot)))
        for shot in edited_shots
    ]
    view_count = sampled_count * settings.cameras + sum(cameras for cameras, _ in sizes)
    frame_count = sampled_count * settings.cameras * settings.frames
    frame_count += sum(cameras * frames for cameras, frames in sizes)
    shot_summary = f"Shots: {len(edited_shots):,} of yours, {sampled_count:,} sampled"
    return shot_summary, f"{format_count(view_count, 'view')}, {format_count(frame_count, 'frame')}"


class LUMIFARM_PT_dataset(CollapsedPanel, bpy.types.Panel):
    bl_label, bl_parent_id = "More Settings", "LUMIFARM_PT_generate"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        for name in ("test_share", "prop_share", "bounces", "compression", "passes"):
            layout.column().prop(settings, name)


class LUMIFARM_PT_farm(CollapsedPanel, bpy.types.Panel):
    bl_label = "6. Farm"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        column = layout.column(align=True)
        column.operator("lumifarm.export_folder", text="Export Farm Folder...", icon="EXPORT")
        column.operator("lumifarm.load_recipe", text="Load Recipe...", icon="IMPORT")
        draw_task_status(layout, context, "farm")


class LUMIFARM_PT_cleanup(CollapsedPanel, bpy.types.Panel):
    bl_label = "Clean Up"

    def draw_content(self, layout: Any, context: Any, settings: Any) -> None:
        layout.operator("lumifarm.remove_all", icon="TRASH")


CLASSES = (
    LUMIFARM_PT_preview,
    LUMIFARM_PT_generate,
    LUMIFARM_PT_dataset,
    LUMIFARM_PT_farm,
    LUMIFARM_PT_cleanup,
)
