"""Opens a user's .blend file at one scene, view layer and frame, without running its scripts."""

import re
from pathlib import Path
from typing import Any

import bpy

from lightdata.errors import LumifarmError

from ..blender.compat import BLENDER_5, get_working_space
from .external_files import ExternalFiles, find_dependencies, get_file_name
from .formats import start_empty_file
from .warnings import WarningCollector, format_names

_REC_709 = "Linear Rec.709"
_HEADER_BYTES = 1 << 20  # includes the thumbnail and the global settings that follow it
_VISIBLE_TYPES = ("OBJECT", "COLLECTION", "MESH", "CURVE", "MATERIAL", "NODETREE", "LIGHT", "IMAGE")


def open_blend(
    path: Path, external_files: ExternalFiles, warnings: WarningCollector
) -> tuple[Any, Any]:
    """Open `path`, and return the scene and view layer that were active when it was saved."""
    bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
    _validate_color_space(path)
    if bpy.context.mode != "OBJECT":  # a mesh in Edit Mode has no faces to copy
        bpy.ops.object.mode_set(mode="OBJECT")
    scene = _select_scene()
    layer_name = _select_view_layer(scene).name
    if len(bpy.data.scenes) > 1 or len(scene.view_layers) > 1:
        warnings.add("used one scene and view layer", f"{scene.name} / {layer_name}")
    if _find_scripted_drivers(scene):
        scene = _reload_with_drivers_muted(path, scene.name, warnings)
    _relink_libraries(scene, external_files)
    _convert_to_rec_709(warnings)
    if not _count_geometry_objects(scene):
        _link_loose_objects(scene)
    return scene, scene.view_layers[layer_name]


def _count_geometry_objects(scene: Any) -> int:
    count = sum(obj.type == "MESH" or obj.is_instancer for obj in scene.objects)
    return count + (_count_geometry_objects(scene.background_set) if scene.background_set else 0)


def _select_scene() -> Any:
    active = bpy.context.scene
    return (
        active
        if _count_geometry_objects(active)
        else max([active, *bpy.data.scenes], key=_count_geometry_objects)
    )


def _select_view_layer(scene: Any) -> Any:
    active = [bpy.context.view_layer] if scene == bpy.context.scene else []
    layers = [*active, *scene.view_layers]
    return next((layer for layer in layers if layer.use), layers[0])


def _link_loose_objects(scene: Any) -> None:
    """Link unlinked collections and objects to `scene`: a library file has no scene for them."""
    users = bpy.data.user_map(subset=[*bpy.data.collections, *bpy.data.objects])
    for collection in bpy.data.collections:
        if not users[collection]:
            scene.collection.children.link(collection)
    for obj in bpy.data.objects:
        if not obj.users_collection:
            scene.collection.objects.link(obj)


def _find_scripted_drivers(scene: Any) -> list[tuple[Any, Any]]:
    """Return (data-block, F-curve) for each driver that needs Python.

    Blender evaluates simple expressions without Python.
    """
    return [
        (block, curve)
        for block in find_dependencies(scene)
        for holder in (block, getattr(block, "node_tree", None))
        for curve in getattr(getattr(holder, "animation_data", None), "drivers", ())
        if curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression
    ]


def _reload_with_drivers_muted(path: Path, scene_name: str, warnings: WarningCollector) -> Any:
    """Append the scene to an empty file, and mute its Python drivers.

    Opening a file sets the properties with blocked drivers to 0. Appending keeps their saved
    values.
    """
    start_empty_file()
    with bpy.data.libraries.load(str(path)) as (_, requested):
        requested.scenes = [scene_name]
    (scene,) = requested.scenes
    for block, curve in _find_scripted_drivers(scene):
        curve.mute = True
        warnings.add("Python drivers are not run, and keep their saved values on", block.name)
    return scene


def _relink_libraries(scene: Any, external_files: ExternalFiles) -> None:
    visited: set[Any] = set()
    while libraries := {block.library for block in _list_linked_blocks(scene)} - visited:
        # Reloading one library may add others.
        library = min(libraries, key=lambda candidate: candidate.name)
        visited.add(library)
        path = None if library.packed_file else external_files.find(library.filepath)
        if path and library.is_missing:
            library.filepath = str(path)
            library.reload()
    if missing := [block for block in _list_linked_blocks(scene) if block.is_missing]:
        libraries = {get_file_name(block.library.filepath) for block in missing}
        names = format_names(block.name for block in missing)
        raise LumifarmError(
            f"the file links {names} from {format_names(libraries)}, which cannot be found"
        )


def _list_linked_blocks(scene: Any) -> list[Any]:
    return [
        block
        for block in find_dependencies(scene)
        if block.library and block.id_type in _VISIBLE_TYPES
    ]


def _convert_to_rec_709(warnings: WarningCollector) -> None:
    if get_working_space() != _REC_709:
        warnings.add(f"converted colors to {_REC_709} from", get_working_space())
        bpy.ops.wm.set_working_color_space(working_space=_REC_709, convert_colors=True)


def _validate_color_space(path: Path) -> None:
    """Reject a Blender 5 file whose colors Blender 4.5 would misread as Rec.709."""
    if BLENDER_5 or bpy.data.version[0] < 5:
        return
    from blend_render_info import RawBlendFileReader

    with RawBlendFileReader(str(path)) as file:
        settings = file.read(_HEADER_BYTES).partition(b"GLOB")[2][:2048]
    if space := re.search(rb"\0(ACES[\w -]+|Linear Rec\.2020)\0", settings):
        raise LumifarmError(
            f"the file's working color space is {space[1].decode()}; only Blender 5 can convert it"
        )
