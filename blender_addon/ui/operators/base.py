# mypy: disable-error-code="valid-type"
"""Operator base classes: error reporting, and background tasks in a child Blender."""

from collections.abc import Callable
from typing import Any, ClassVar, get_args

import bpy
from bpy.props import BoolProperty, EnumProperty

from lightdata.errors import LumifarmError

from ...tasks.messages import TaskRequest
from .. import background_tasks
from ..background_tasks import ResultHandler, Task, TaskOutcome, TaskSlot
from ..rooms import get_settings

HIDDEN_OPTIONS = {"HIDDEN", "SKIP_SAVE"}
_SLOT_ITEMS = [(slot, slot.title(), "") for slot in get_args(TaskSlot)]


class BaseOperator:
    """Operator mixin. Subclasses implement `run_action`, which may raise LumifarmError."""

    bl_options: ClassVar[set[str]] = {"UNDO"}
    report: Callable[[set[str], str], None]

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        """Return why the operator is disabled, or an empty string if it is enabled."""
        return ""

    def run_action(self, context: Any, settings: Any) -> None:
        raise NotImplementedError

    @classmethod
    def poll(cls: Any, context: Any) -> bool:
        if reason := cls.get_disabled_reason(context):
            cls.poll_message_set(reason)
        return not reason

    def execute(self, context: Any) -> set[str]:
        try:
            self.run_action(context, get_settings(context.scene))
        except (LumifarmError, OSError) as error:
            self.report({"ERROR"}, capitalize_message(str(error)))
            return {"CANCELLED"}
        return {"FINISHED"}

    def report_result(self, outcome: TaskOutcome) -> None:
        if outcome.failed:
            raise LumifarmError(outcome.message)
        self.report({"INFO"}, outcome.message)
        for warning in outcome.warnings:
            self.report({"WARNING"}, capitalize_message(warning))


class BackgroundOperator(BaseOperator):
    """Mixin for operators whose `run_action` calls `start_task`.

    An invocation from the UI returns while the child runs; a call from a script blocks.
    """

    bl_options: ClassVar[set[str]] = set()  # ApplyTaskResult pushes the undo step
    task_slot: ClassVar[TaskSlot]
    wait: BoolProperty(
        name="Wait", description="Block until done", default=True, options=HIDDEN_OPTIONS
    )

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        return (
            "Wait for the running task, or cancel it"
            if cls.task_slot in background_tasks.running_tasks
            else ""
        )

    def invoke(self, context: Any, _: Any) -> set[str]:
        self.wait = False
        return self.execute(context)

    def start_task(
        self, task_name: str, request: TaskRequest, settings: Any, handle_result: ResultHandler
    ) -> None:
        background_tasks.watch_task(
            self.task_slot, Task(task_name, request, settings, handle_result)
        )
        if self.wait:
            self.report_result(background_tasks.finish_task(self.task_slot))
        background_tasks.redraw_sidebar()


class FileBrowserMixin:
    """Opens the file browser on invoke. Must precede BackgroundOperator in the base classes."""

    def invoke(self: Any, context: Any, _: Any) -> set[str]:
        self.wait = False
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


def capitalize_message(text: str) -> str:
    first_word = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if first_word.isalpha() else text


def leave_edit_mode(context: Any) -> None:
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")


def select_only(context: Any, target: Any) -> None:
    for obj in context.selected_objects:
        obj.select_set(False)
    if target.visible_get():
        target.select_set(True)
        context.view_layer.objects.active = target


class ApplyTaskResult(BaseOperator, bpy.types.Operator):
    """Wait for a background task, and apply its result to the file"""

    bl_idname, bl_label = "lumifarm.conclude", "Lumifarm Result"
    bl_options: ClassVar[set[str]] = {"UNDO", "INTERNAL"}
    slot: EnumProperty(items=_SLOT_ITEMS)

    def invoke(self, context: Any, _: Any) -> set[str]:
        # Blender shows no reports from an operator that a timer calls, unless it is modal.
        self._timer = context.window_manager.event_timer_add(0.01, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        self.cancel(context)
        status = self.execute(context)
        # Renders do not modify the file, and an undo step would clear the user's redo history.
        return {"CANCELLED"} if self.slot in ("preview", "generate") else status

    def cancel(self, context: Any) -> None:
        context.window_manager.event_timer_remove(self._timer)

    def run_action(self, context: Any, settings: Any) -> None:
        if self.slot in background_tasks.running_tasks:
            self.report_result(background_tasks.finish_task(self.slot))


class CancelTask(BaseOperator, bpy.types.Operator):
    """Stop the background Blender. A dataset keeps its finished views, and can be resumed"""

    bl_idname, bl_label = "lumifarm.cancel", "Cancel"
    bl_options: ClassVar[set[str]] = set()
    slot: EnumProperty(items=_SLOT_ITEMS, default="generate", options=HIDDEN_OPTIONS)

    def run_action(self, context: Any, settings: Any) -> None:
        background_tasks.cancel_task(self.slot)
        background_tasks.redraw_sidebar()
        self.report({"INFO"}, "Cancelled")


CLASSES = (ApplyTaskResult, CancelTask)
