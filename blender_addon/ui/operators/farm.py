# mypy: disable-error-code="valid-type"
"""Operators that export a recipe bundle for the farm and load a recipe into the panel."""

import dataclasses
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import StringProperty

from lightdata.errors import LumifarmError
from lightdata.formatting import format_count

from ...core.recipe import Device, read_recipe
from ...tasks.messages import RECIPE_FILE, TaskRequest, TaskResult
from .. import recipes
from ..background_tasks import TaskOutcome, TaskSlot
from ..datasets import resolve_user_path
from .base import HIDDEN_OPTIONS, BackgroundOperator, FileBrowserMixin
from .rendering import get_missing_asset_reason


def _get_blend_path() -> Path:
    return Path(bpy.data.filepath or Path.home() / "untitled.blend")


class ExportRecipeBundle(FileBrowserMixin, BackgroundOperator, bpy.types.Operator):
    """Write a new directory with the recipe and all its assets, to render on other machines"""

    bl_idname, bl_label = "lumifarm.export_folder", "Export Farm Folder"
    task_slot: ClassVar[TaskSlot] = "farm"
    filepath: StringProperty(name="Folder", subtype="FILE_PATH", options=HIDDEN_OPTIONS)

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        return get_missing_asset_reason(context) or super().get_disabled_reason(context)

    def invoke(self, context: Any, event: Any) -> set[str]:
        blend_path = _get_blend_path()
        candidates = (
            blend_path.with_name(f"{blend_path.stem}_farm_{number:03d}") for number in count(1)
        )
        self.filepath = str(next(directory for directory in candidates if not directory.exists()))
        return super().invoke(context, event)

    def run_action(self, context: Any, settings: Any) -> None:
        directory = resolve_user_path(self.filepath)
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise LumifarmError(f"{directory} already exists and is not empty; choose a new name")

        def handle_result(settings: Any, result: TaskResult, _: Path) -> TaskOutcome:
            return TaskOutcome(f"Exported {directory / RECIPE_FILE}", result.warnings)

        request = recipes.create_dataset_request(settings)
        # The farm's GPUs may differ from this machine's.
        device: Device = "cpu" if request.recipe.device == "cpu" else "auto"
        recipe = dataclasses.replace(request.recipe, device=device)
        request = dataclasses.replace(request, recipe=recipe, recipe_directory=str(directory))
        self.start_task("package", request, settings, handle_result)


class LoadRecipe(FileBrowserMixin, BackgroundOperator, bpy.types.Operator):
    """Replace the settings and the library with those of a recipe, and show its edited shots"""

    bl_idname, bl_label = "lumifarm.load_recipe", "Load Recipe"
    task_slot: ClassVar[TaskSlot] = "farm"
    filepath: StringProperty(name="Recipe", subtype="FILE_PATH", options=HIDDEN_OPTIONS)
    filter_glob: StringProperty(default="*.toml", options=HIDDEN_OPTIONS)

    def invoke(self, context: Any, event: Any) -> set[str]:
        self.filepath = str(_get_blend_path().with_name(RECIPE_FILE))
        return super().invoke(context, event)

    def run_action(self, context: Any, settings: Any) -> None:
        path = resolve_user_path(self.filepath)
        path = path / RECIPE_FILE if path.is_dir() else path
        recipe = read_recipe(path)

        def handle_result(settings: Any, result: TaskResult, _: Path) -> TaskOutcome:
            recipes.apply_recipe(settings, recipe, result)
            shot_summary = format_count(len(result.shots), "edited shot")
            return TaskOutcome(f"Loaded {path.name} with {shot_summary}", result.warnings)

        self.start_task(
            "load",
            TaskRequest(recipe=recipe, recipe_directory=str(path.parent)),
            settings,
            handle_result,
        )


CLASSES = (ExportRecipeBundle, LoadRecipe)
