# mypy: disable-error-code="valid-type"
"""Operators that preview a frame, generate a dataset and display the result."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import IntProperty

from lightdata.commit import read_manifest
from lightdata.errors import LumifarmError
from lightdata.formatting import format_status
from lightdata.layout import MANIFEST, ViewId
from lightdata.schema import to_toml
from lightdata.storage.local import LocalStore

from ...blender.build_info import require_denoiser
from ...core.identity import is_denoised
from ...core.recipe import read_recipe
from ...tasks.messages import RECIPE_FILE, TaskRequest, TaskResult
from .. import datasets, recipes, relighting, rooms, shot_objects
from ..background_tasks import ResultHandler, TaskOutcome, TaskSlot
from .base import HIDDEN_OPTIONS, BackgroundOperator, BaseOperator
from .shots import ShotOperator


def get_missing_asset_reason(context: Any) -> str:
    settings = rooms.get_settings(context.scene)
    if settings.room_source == "LIBRARY" and not settings.rooms:
        return "Add a room first"
    return "" if settings.movers else "Add a fixture first"


class RenderPreview(BackgroundOperator, bpy.types.Operator):
    """Render the ambient and direct passes of the shot's camera at the current frame"""

    bl_idname, bl_label = "lumifarm.preview", "Render Preview"
    task_slot: ClassVar[TaskSlot] = "preview"

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        return ShotOperator.get_disabled_reason(context) or super().get_disabled_reason(context)

    def run_action(self, context: Any, settings: Any) -> None:
        require_denoiser(settings.denoise)
        collection = shot_objects.get_active_shot(context.scene)
        request = recipes.create_preview_request(context.scene, collection)
        shot_settings = collection.lumifarm
        caption = f"{collection.name}, camera {shot_settings.camera}, frame {shot_settings.frame}"

        def handle_result(
            settings: Any, result: TaskResult, scratch_directory: Path
        ) -> TaskOutcome:
            dataset_directory, view = scratch_directory / request.dataset_directory, ViewId(0, 0)
            relighting.show_frame(settings, dataset_directory, view, 0, caption)
            record = relighting.read_view_record(dataset_directory, view)
            warnings = filter(None, (*result.warnings, record.frames[0].problem))
            return TaskOutcome(f"Previewed {caption}", tuple(warnings))

        self.start_task("package", request, settings, handle_result)


class OpenImage(BaseOperator, bpy.types.Operator):
    """Show the relit image beside the viewport, to zoom or save it. It follows the sliders"""

    bl_idname, bl_label = "lumifarm.open_image", "Open in Image Editor"

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        has_frame = relighting.get_displayed_frame(rooms.get_settings(context.scene))
        return "" if has_frame else "Render a preview first"

    def run_action(self, context: Any, settings: Any) -> None:
        image, windows = relighting.ensure_image(settings), context.window_manager.windows
        areas = [area for window in windows for area in window.screen.areas]
        area = next((area for area in areas if area.ui_type == "IMAGE_EDITOR"), None)
        if area is None and context.area:
            bpy.ops.screen.area_split(direction="VERTICAL", factor=0.4)  # the sliders stay in view
            area = context.screen.areas[-1]
            area.ui_type = "IMAGE_EDITOR"
        if area:
            area.spaces.active.image = image


def _create_summary_handler(paths: datasets.DatasetPaths) -> ResultHandler:
    def handle_result(settings: Any, result: TaskResult, _: Path) -> TaskOutcome:
        summary, *details = format_status(paths.read_status())
        warnings = read_manifest(LocalStore(paths.dataset_directory)).notices
        return TaskOutcome(f"{paths.dataset_directory.name}: {summary}", (*warnings, *details))

    return handle_result


class GenerateDataset(BackgroundOperator, bpy.types.Operator):
    """Render a new dataset in the background, from the scene as it is now"""

    bl_idname, bl_label = "lumifarm.generate", "Generate"
    task_slot: ClassVar[TaskSlot] = "generate"

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        return get_missing_asset_reason(context) or super().get_disabled_reason(context)

    def run_action(self, context: Any, settings: Any) -> None:
        paths = datasets.get_next_dataset(settings)
        require_denoiser(settings.denoise)
        request = recipes.create_dataset_request(settings)
        paths.dataset_directory.parent.mkdir(parents=True, exist_ok=True)
        request = dataclasses.replace(
            request,
            recipe_directory=str(paths.recipe_directory),
            dataset_directory=str(paths.dataset_directory),
        )
        self.start_task("package", request, settings, _create_summary_handler(paths))


class ResumeDataset(BackgroundOperator, bpy.types.Operator):
    """Continue the last dataset, with the scene and the settings that it was started from. \
Only Device and a higher Shots count apply"""

    bl_idname, bl_label = "lumifarm.resume", "Resume"
    task_slot: ClassVar[TaskSlot] = "generate"

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        has_dataset = datasets.find_latest_dataset(rooms.get_settings(context.scene))
        return (
            super().get_disabled_reason(context)
            if has_dataset
            else "The output directory has no dataset yet"
        )

    def run_action(self, context: Any, settings: Any) -> None:
        paths = datasets.find_latest_dataset(settings)
        assert paths is not None
        recipe = read_recipe(paths.recipe_directory / RECIPE_FILE)
        shot_count = max(recipe.shots, settings.shots)
        updated_recipe = dataclasses.replace(recipe, shots=shot_count, device=settings.device)
        with contextlib.suppress(LumifarmError):  # the run reports a damaged manifest
            manifest = read_manifest(LocalStore(paths.dataset_directory))
            # The recipe of an older release has no `denoise` key.
            updated_recipe = dataclasses.replace(updated_recipe, denoise=is_denoised(manifest))
        if updated_recipe != recipe:
            LocalStore(paths.recipe_directory).write(RECIPE_FILE, to_toml(updated_recipe).encode())
        request = TaskRequest(
            recipe_directory=str(paths.recipe_directory),
            dataset_directory=str(paths.dataset_directory),
        )
        self.start_task("resume", request, settings, _create_summary_handler(paths))


class _ResultOperator(BaseOperator):
    bl_options: ClassVar[set[str]] = set()

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        paths = datasets.find_latest_dataset(rooms.get_settings(context.scene))
        return (
            ""
            if paths and (paths.dataset_directory / MANIFEST).is_file()
            else "Generate a dataset first"
        )


class ViewResult(_ResultOperator, bpy.types.Operator):
    """Display the finished frames of the last dataset, and relight them"""

    bl_idname, bl_label = "lumifarm.view_result", "View Result"
    views: IntProperty(
        name="Views", description="Number of views to advance", options=HIDDEN_OPTIONS
    )
    frames: IntProperty(
        name="Frames", description="Number of frames to advance", options=HIDDEN_OPTIONS
    )

    def run_action(self, context: Any, settings: Any) -> None:
        paths = datasets.find_latest_dataset(settings)
        displayed = relighting.get_displayed_frame(settings)
        assert paths is not None
        finished_views = paths.read_status().done
        if not finished_views:
            raise LumifarmError(f"{paths.dataset_directory.name} has no finished view yet")
        view, frame_index = (displayed and displayed.dataset_position) or (finished_views[0], 0)
        view_index = finished_views.index(view) if view in finished_views else 0
        view = finished_views[(view_index + self.views) % len(finished_views)]
        frame_count = len(relighting.read_view_record(paths.dataset_directory, view).frames)
        frame_index = (frame_index + self.frames) % frame_count
        relighting.show_frame(settings, paths.dataset_directory, view, frame_index)


class OpenResult(_ResultOperator, bpy.types.Operator):
    """Open the directory of the last dataset"""

    bl_idname, bl_label = "lumifarm.open_result", "Open Folder"

    def run_action(self, context: Any, settings: Any) -> None:
        paths = datasets.find_latest_dataset(settings)
        assert paths is not None
        bpy.ops.wm.path_open(filepath=str(paths.dataset_directory))


CLASSES = (RenderPreview, OpenImage, GenerateDataset, ResumeDataset, ViewResult, OpenResult)
