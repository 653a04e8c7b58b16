"""The panel's background tasks, at most one in each slot, and the timer that polls them."""

import contextlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import bpy

from lightdata.errors import LumifarmError
from lightdata.filesystem import temporary_directory
from lightdata.schema import from_plain, to_plain

from ..process.client import BlenderError, BlenderProcess
from ..tasks.messages import TaskRequest, TaskResult
from ..tasks.recipe_bundle import get_staging_path
from . import snapshot

TaskSlot = Literal["library", "preview", "generate", "farm"]
_POLL_SECONDS = 0.25
# Results wait for these to end, since they would not survive a change of data or an undo step.
_BLOCKING_OPERATORS = ("TRANSFORM_OT", "SCULPT_OT", "PAINT_OT", "LUMIFARM_OT")


@dataclass(frozen=True)
class TaskOutcome:
    message: str
    warnings: tuple[str, ...] = ()
    failed: bool = False


# Takes the settings that started the task, the task's result and its temporary directory.
ResultHandler = Callable[[Any, TaskResult, Path], TaskOutcome]


class Task:
    """Relative paths in the request are relative to `temporary_directory`."""

    def __init__(
        self, task_name: str, request: TaskRequest, settings: Any, on_result: ResultHandler
    ) -> None:
        self.text = "starting Blender"
        self.done, self.total = 0, 0
        self.seconds_left: float | None = None
        self.scene_uid, self._on_result = settings.id_data.session_uid, on_result
        self.process = BlenderProcess(new_process_group=True)
        self._result: TaskResult | LumifarmError | None = None
        with contextlib.ExitStack() as cleanup:
            # The snapshot's relative paths start here, and on macOS /var is a symbolic link.
            directory = cleanup.enter_context(temporary_directory()).resolve()
            if task_name == "package":
                staging_directory = get_staging_path(directory / request.recipe_directory)
                cleanup.callback(shutil.rmtree, staging_directory, ignore_errors=True)
            cleanup.enter_context(self.process)
            plain_request = to_plain(snapshot.save_snapshot(request, directory))
            self.process.send_request(
                "tasks.handlers:run_task", task_name, plain_request, directory
            )
            self.temporary_directory, self._cleanup = directory, cleanup.pop_all()

    def has_ended(self) -> bool:
        """Also updates the progress from the child's messages."""
        self._receive_messages(timeout=0)
        return self._result is not None

    def finish(self) -> TaskOutcome:
        """Wait for the child, and apply its result to the scene."""
        try:
            self._receive_messages(timeout=None)
            if not isinstance(self._result, TaskResult):
                return TaskOutcome(str(self._result), failed=True)
            scene = next((s for s in bpy.data.scenes if s.session_uid == self.scene_uid), None)
            if scene is None:
                return TaskOutcome("Finished for a scene that is no longer open")
            return self._on_result(scene.lumifarm, self._result, self.temporary_directory)
        except (LumifarmError, OSError) as error:
            return TaskOutcome(str(error), failed=True)
        finally:
            self.close()

    def close(self) -> None:
        """Kill the child and its workers, and remove the task's temporary files."""
        self._cleanup.close()

    def _receive_messages(self, timeout: float | None) -> None:
        try:
            while self._result is None and (message := self.process.receive_message(timeout)):
                if message["type"] == "result":
                    self._result = from_plain(TaskResult, message["value"], "the task's result")
                elif message["type"] == "log":
                    self.text = message["text"]
                else:
                    self.done, self.total = message["done"], message["total"]
                    self.seconds_left = message["seconds_left"]
        except BlenderError as error:
            last_line = error.log.strip().rpartition("\n")[2]
            has_crashed = not error.exception_types
            self._result = LumifarmError(f"{error}: {last_line}") if has_crashed else error


running_tasks: dict[TaskSlot, Task] = {}
last_outcomes: dict[
    TaskSlot, tuple[int, TaskOutcome]
] = {}  # the last of each slot, with its scene's UID


def watch_task(slot: TaskSlot, task: Task) -> None:
    # A modal operator could do this, but Blender does not auto-save while one runs.
    running_tasks[slot] = task
    last_outcomes.pop(slot, None)
    if not bpy.app.timers.is_registered(_poll_tasks):
        bpy.app.timers.register(_poll_tasks, first_interval=_POLL_SECONDS, persistent=True)


def finish_task(slot: TaskSlot) -> TaskOutcome:
    task = running_tasks.pop(slot)
    outcome = task.finish()
    last_outcomes[slot] = task.scene_uid, outcome
    redraw_sidebar()
    return outcome


def cancel_task(slot: TaskSlot) -> None:
    if slot in running_tasks:
        running_tasks.pop(slot).close()
    last_outcomes.pop(slot, None)


def cancel_all_tasks() -> None:
    for slot in {*running_tasks, *last_outcomes}:
        cancel_task(slot)
    if bpy.app.timers.is_registered(_poll_tasks):
        bpy.app.timers.unregister(_poll_tasks)


def redraw_sidebar() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if area.type == "VIEW_3D" and region.type == "UI":
                    region.tag_redraw()


def _poll_tasks() -> float | None:
    windows = bpy.context.window_manager.windows
    active = [operator.bl_idname for window in windows for operator in window.modal_operators]
    before = [(task.text, task.done, task.total) for task in running_tasks.values()]
    ended = [slot for slot, task in running_tasks.items() if task.has_ended()]
    if before != [(task.text, task.done, task.total) for task in running_tasks.values()]:
        redraw_sidebar()
    if ended and not any(name.startswith(_BLOCKING_OPERATORS) for name in active):
        with bpy.context.temp_override(window=windows[0]):
            bpy.ops.lumifarm.conclude("INVOKE_DEFAULT", slot=ended[0])
    return _POLL_SECONDS if running_tasks else None
