"""Registers and unregisters the add-on's classes, properties, icons and draw handlers."""

import bpy

from . import background_tasks, icons, properties, relighting, shot_sampling, viewport
from .operators import (
    base,
    cleanup,
    corrections,
    drawing,
    farm,
    library,
    marks,
    rendering,
    room,
    selection,
    shots,
)
from .panels import menus, output, setup

_SETUP_OPERATOR_MODULES = (base, room, library, selection, corrections, marks, shots, drawing)
_MODULES = (properties, *_SETUP_OPERATOR_MODULES, rendering, farm, cleanup, menus, setup, output)
CLASSES = [cls for module in _MODULES for cls in module.CLASSES]


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.lumifarm = bpy.props.PointerProperty(type=properties.LumifarmSettings)
    bpy.types.Collection.lumifarm = bpy.props.PointerProperty(type=properties.LumifarmShot)
    icons.register()
    viewport.register()


def unregister() -> None:
    background_tasks.cancel_all_tasks()
    relighting.clear_displayed_frame()
    shot_sampling.clear_cache()
    viewport.unregister()
    icons.unregister()
    del bpy.types.Collection.lumifarm, bpy.types.Scene.lumifarm
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
