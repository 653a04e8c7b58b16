"""The library and shot lists, and the menus that add to the library."""

from typing import Any, ClassVar

import bpy

from scenes import catalog

from ...core.naming import BUILTIN_PREFIX
from .. import icons, library, recipes, shot_objects, splits
from ..rooms import get_settings

_ICONS = {"room": "HOME", "fixture": "LIGHT", "prop": "MESH_CUBE", "hdri": "WORLD"}


class LUMIFARM_UL_library(bpy.types.UIList):
    def draw_item(
        self,
        context: Any,
        layout: Any,
        data: Any,
        entry: Any,
        icon: int,
        owner: Any,
        index_name: str,
    ) -> None:
        spec = library.get_stored_spec(entry)
        thumbnail = icons.get_thumbnail_icon(spec.thumbnail) if spec.thumbnail else 0
        icon_options = {"icon_value": thumbnail} if thumbnail else {"icon": _ICONS[spec.kind]}
        layout.label(text=entry.name, translate=False, **icon_options)
        if spec.kind != "hdri":
            row = layout.row()
            row.alignment, row.active = "RIGHT", entry.held_out
            recipe = recipes.create_split_recipe(data)
            split = splits.get_split_label(data, recipe, spec.kind, entry.name)
            row.prop(entry, "held_out", text=split, toggle=True, emboss=False)


class LUMIFARM_UL_shots(bpy.types.UIList):
    def draw_item(
        self,
        context: Any,
        layout: Any,
        data: Any,
        collection: Any,
        icon: int,
        owner: Any,
        index_name: str,
    ) -> None:
        layout.prop(collection, "name", text="", emboss=False, icon="OUTLINER_COLLECTION")
        if collection.lumifarm.record:
            layout.label(text=shot_objects.get_stored_record(collection).mover, translate=False)


def draw_library_list(layout: Any, settings: Any, kind: str) -> Any:
    """Draw the list of `kind`, and return the button column beside it."""
    list_name, row = library.LIST_NAME_BY_KIND[kind], layout.row()
    row.template_list(
        "LUMIFARM_UL_library",
        list_name,
        settings,
        list_name,
        settings,
        f"active_{list_name}",
        rows=3,
    )
    buttons = row.column(align=True)
    if kind == "hdri":
        buttons.operator("lumifarm.add_files", text="", icon="ADD").kind = kind
    else:
        buttons.menu(f"LUMIFARM_MT_add_{kind}", text="", icon="ADD")
    buttons.operator("lumifarm.remove_entry", text="", icon="REMOVE").kind = kind
    return buttons


class _AddMenu:
    kind: ClassVar[str]
    layout: Any

    def draw(self, context: Any) -> None:
        layout, kind = self.layout, self.kind
        layout.operator_context = "INVOKE_DEFAULT"
        button = layout.operator(
            "lumifarm.add_files", text="Files or Folder...", icon="FILE_FOLDER"
        )
        button.kind = kind
        if kind != "room":
            layout.operator("lumifarm.add_selected", icon="RESTRICT_SELECT_OFF").kind = kind
        if kind == "fixture":
            layout.menu("LUMIFARM_MT_add_prop", text="Prop", icon=_ICONS["prop"])
        layout.separator()
        layout.label(text="Built-in")
        entries = getattr(get_settings(context.scene), library.LIST_NAME_BY_KIND[kind])
        for family, name in _find_next_designs(kind, entries).items():
            self._draw_builtin_button(family.replace("_", " ").title(), name)
        if kind != "room":
            layout.separator()
            self._draw_builtin_button(f"All {len(catalog.list_names(kind))} Designs", "*,test_*")

    def _draw_builtin_button(self, text: str, names: str) -> None:
        button = self.layout.operator("lumifarm.add_builtin", text=text, icon=_ICONS[self.kind])
        button.kind, button.names = self.kind, names


def _find_next_designs(kind: str, entries: Any) -> dict[str, str]:
    """Return the first design of each family that is not in the library yet."""
    used_sources = {library.get_stored_spec(entry).source for entry in entries}
    designs: dict[str, str] = {}
    for name in catalog.list_names(kind):
        if BUILTIN_PREFIX + name not in used_sources:
            designs.setdefault(catalog.find_item(kind, name).family, name)
    return designs


class LUMIFARM_MT_add_room(_AddMenu, bpy.types.Menu):
    """Add a built-in room, or rooms from files"""

    bl_label, kind = "Add Room", "room"


class LUMIFARM_MT_add_fixture(_AddMenu, bpy.types.Menu):
    """Add built-in lamps, lamps from files, or the selected objects"""

    bl_label, kind = "Add Fixture", "fixture"


class LUMIFARM_MT_add_prop(_AddMenu, bpy.types.Menu):
    """Add objects that move but give no light"""

    bl_label, kind = "Add Prop", "prop"


class LUMIFARM_MT_fixture_tools(bpy.types.Menu):
    """More operations on the fixtures of the library"""

    bl_label = "Fixture Tools"

    def draw(self, _: Any) -> None:
        self.layout.operator_context = "INVOKE_DEFAULT"
        self.layout.operator("lumifarm.bulb_to_cursor", icon="CURSOR")
        self.layout.operator("lumifarm.reset_fixture", icon="LOOP_BACK")
        self.layout.operator("lumifarm.refresh_fixtures", icon="FILE_REFRESH")


CLASSES = (
    LUMIFARM_UL_library,
    LUMIFARM_UL_shots,
    LUMIFARM_MT_add_room,
    LUMIFARM_MT_add_fixture,
    LUMIFARM_MT_add_prop,
    LUMIFARM_MT_fixture_tools,
)
