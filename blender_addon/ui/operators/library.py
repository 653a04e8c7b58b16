# mypy: disable-error-code="valid-type"
"""Operators that add assets to the library and remove them."""

from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import CollectionProperty, EnumProperty, StringProperty

from lightdata.errors import LumifarmError
from scenes import catalog

from ...core.naming import BUILTIN_PREFIX, HDRI_SUFFIXES, MODEL_SUFFIXES
from ...library.patterns import match_builtins, match_files
from ...tasks.messages import AssetSpec, TaskRequest, TaskResult
from .. import library, library_sync
from ..background_tasks import TaskOutcome, TaskSlot
from ..datasets import resolve_user_path
from ..owned_data import remove_scene
from ..rooms import get_settings
from .base import HIDDEN_OPTIONS, BackgroundOperator, BaseOperator, FileBrowserMixin


def _create_kind_property(*kinds: str) -> Any:
    items = [(kind, kind.title(), "") for kind in kinds]
    return EnumProperty(name="Kind", items=items, options=HIDDEN_OPTIONS)


def _add_entries_and_show_room(
    settings: Any, result: TaskResult, scratch_directory: Path
) -> TaskOutcome:
    outcome = library_sync.add_entries(settings, result, scratch_directory)
    if result.items[0].kind == "room":
        library_sync.show_room(settings, library.get_active_entry(settings, "rooms"))
    return outcome


class _AddOperator(BackgroundOperator):
    task_slot: ClassVar[TaskSlot] = "library"

    def add_assets(self, settings: Any, specs: list[AssetSpec]) -> None:
        new_specs = tuple(spec for spec in specs if not library.has_source(settings, spec))
        if new_specs:
            self.start_task("prepare", TaskRequest(new_specs), settings, _add_entries_and_show_room)
        else:
            self.report({"INFO"}, "Already in the library")


class AddBuiltin(_AddOperator, bpy.types.Operator):
    """Add from the rooms, lamps and props that come with Lumifarm"""

    bl_idname, bl_label = "lumifarm.add_builtin", "Add Built-in"
    kind: _create_kind_property("fixture", "prop", "room")
    names: StringProperty(
        name="Names",
        description="Names or patterns, separated by commas",
        default="floor_lamp, table_lamp, wall_sconce, pendant",
        options=HIDDEN_OPTIONS,
    )

    def run_action(self, context: Any, settings: Any) -> None:
        builtin_names = catalog.list_names(self.kind)
        matches = (
            match_builtins(BUILTIN_PREFIX + pattern, builtin_names, "names")
            for pattern in self.names.split(",")
        )
        specs = [
            AssetSpec(
                self.kind,
                name,
                BUILTIN_PREFIX + name,
                held_out=catalog.find_item(self.kind, name).held_out,
            )
            for name in dict.fromkeys(name for names in matches for name in names or ())
        ]
        self.add_assets(settings, specs)


class AddFiles(FileBrowserMixin, _AddOperator, bpy.types.Operator):
    """Add the selected files, or the whole directory if none is selected"""

    bl_idname, bl_label = "lumifarm.add_files", "Add Files or Folder"
    kind: _create_kind_property("fixture", "prop", "room", "hdri")
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options=HIDDEN_OPTIONS)
    filter_glob: StringProperty(options=HIDDEN_OPTIONS)

    def invoke(self, context: Any, event: Any) -> set[str]:
        suffixes = HDRI_SUFFIXES if self.kind == "hdri" else MODEL_SUFFIXES
        self.filter_glob = ";".join(f"*{suffix}" for suffix in suffixes)
        return super().invoke(context, event)

    def run_action(self, context: Any, settings: Any) -> None:
        directory = resolve_user_path(self.directory)
        selected_names = [file.name for file in self.files if file.name] or [str(directory)]
        paths = [
            path
            for name in selected_names
            for path in match_files(name, directory, f"{self.kind}s")
        ]
        self.add_assets(
            settings, [AssetSpec(self.kind, source=str(path)) for path in dict.fromkeys(paths)]
        )


class RemoveEntry(BaseOperator, bpy.types.Operator):
    """Remove the selected entry from the library, including a room's shots. Its file is kept"""

    bl_idname, bl_label = "lumifarm.remove_entry", "Remove from Library"
    kind: _create_kind_property("fixture", "room", "hdri")

    def run_action(self, context: Any, settings: Any) -> None:
        list_name = library.LIST_NAME_BY_KIND[self.kind]
        entry = library.get_active_entry(settings, list_name)
        if entry is None:
            raise LumifarmError(f"no {self.kind} is selected in the library")
        spec = library.get_stored_spec(entry)
        if dependent_shots := library_sync.find_shots_using(settings, spec):
            _, collection = dependent_shots[0]
            raise LumifarmError(f"{collection.name} uses {entry.name}; change or delete it first")
        if entry.scene:
            remove_scene(entry.scene, settings.id_data)
        index = getattr(settings, f"active_{list_name}")
        getattr(settings, list_name).remove(index)
        setattr(settings, f"active_{list_name}", max(index - 1, 0))


class ShowRoom(BaseOperator, bpy.types.Operator):
    """Open the selected room in a scene of its own, to make shots in it"""

    bl_idname, bl_label = "lumifarm.show_room", "Show Room"

    @classmethod
    def get_disabled_reason(cls, context: Any) -> str:
        has_room = library.get_active_entry(get_settings(context.scene), "rooms")
        return "" if has_room else "Add a room"

    def run_action(self, context: Any, settings: Any) -> None:
        library_sync.show_room(settings, library.get_active_entry(settings, "rooms"))


CLASSES = (AddBuiltin, AddFiles, RemoveEntry, ShowRoom)
