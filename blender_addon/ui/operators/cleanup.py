"""The operator that removes all Lumifarm data from the file."""

from typing import Any

import bpy

from .. import background_tasks, relighting, shot_sampling, viewport
from ..owned_data import is_owned, remove_all_owned_data
from .base import BaseOperator, leave_edit_mode


class RemoveAll(BaseOperator, bpy.types.Operator):
    """Remove all that Lumifarm added to this file: shots, marks, library rooms and settings. \
Datasets on disk stay"""

    bl_idname, bl_label = "lumifarm.remove_all", "Remove Lumifarm from File"

    def invoke(self, context: Any, event: Any) -> set[str]:
        message = "Shots, marks, library rooms and settings will be removed"
        confirm = context.window_manager.invoke_confirm
        return set(confirm(self, event, message=message, confirm_text="Remove", icon="WARNING"))

    def run_action(self, context: Any, settings: Any) -> None:
        if context.object and is_owned(context.object):
            leave_edit_mode(context)
        background_tasks.cancel_task("library")
        background_tasks.cancel_task("preview")
        background_tasks.last_outcomes.clear()
        viewport.exit_camera_view()
        relighting.clear_displayed_frame()
        relighting.remove_image()
        shot_sampling.clear_cache()
        remove_all_owned_data(settings.id_data)


CLASSES = (RemoveAll,)
