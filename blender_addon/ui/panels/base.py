"""Base classes and layout helpers of the panels."""

import textwrap
from collections.abc import Callable
from typing import Any, ClassVar

from lightdata.formatting import format_duration

from .. import background_tasks
from ..operators.base import capitalize_message
from ..rooms import get_settings

_PIXELS_PER_CHARACTER = 6.4
_MAX_WARNING_COUNT = 3


class BasePanel:
    """Mixin for the panels of the tab. Subclasses implement `draw_content`."""

    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Lumifarm"
    layout: Any
    draw_content: Callable[[Any, Any, Any], None]

    def draw(self, context: Any) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        self.draw_content(self.layout, context, get_settings(context.scene))


class CollapsedPanel(BasePanel):
    bl_options: ClassVar[set[str]] = {"DEFAULT_CLOSED"}


def get_content_width(context: Any) -> float:
    """Return the usable width of a panel, in pixels at a UI scale of 1."""
    return float(context.region.width / (context.preferences.system.ui_scale or 1) - 56)


def draw_paragraph(layout: Any, context: Any, text: str, icon: str = "NONE") -> None:
    column = layout.column(align=True)
    column.scale_y = 0.8
    line_length = int((get_content_width(context) - 20 * (icon != "NONE")) / _PIXELS_PER_CHARACTER)
    for index, line in enumerate(textwrap.wrap(text, max(line_length, 10))):
        column.label(text=line, icon="BLANK1" if index and icon != "NONE" else icon)


def add_tall_row(layout: Any) -> Any:
    row = layout.row(align=True)
    row.scale_y = 1.4
    return row


def draw_task_status(layout: Any, context: Any, slot: background_tasks.TaskSlot) -> None:
    """Draw the running task's progress and Cancel button, or else the last task's outcome."""
    if task := background_tasks.running_tasks.get(slot):
        time_left = f", {format_duration(task.seconds_left)} left" if task.seconds_left else ""
        text = (
            f"{task.done} of {task.total} views{time_left}"
            if task.total > 1
            else capitalize_message(task.text)
        )
        row = layout.row(align=True)
        row.progress(factor=task.done / max(task.total, 1), text=text)
        row.operator("lumifarm.cancel", text="", icon="X").slot = slot
        return
    scene_uid, outcome = background_tasks.last_outcomes.get(slot, (None, None))
    if outcome is None or scene_uid != get_settings(context.scene).id_data.session_uid:
        return
    if outcome.failed or slot in ("generate", "farm"):
        icon = "CANCEL" if outcome.failed else "CHECKMARK"
        draw_paragraph(layout, context, capitalize_message(outcome.message), icon)
    for warning in outcome.warnings[:_MAX_WARNING_COUNT]:
        draw_paragraph(layout, context, capitalize_message(warning), "ERROR")
    if (hidden_count := len(outcome.warnings) - _MAX_WARNING_COUNT) > 0:
        draw_paragraph(layout, context, f"And {hidden_count} more in the Info editor", "ERROR")
