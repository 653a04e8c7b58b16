"""Tracks the data-blocks that Lumifarm adds to the user's file, so that all can be removed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ..assets.evaluated_scene import MARK_PROPERTY

OWNED_PROPERTY = "lumifarm_added"  # custom property of each owned data-block
_DATA_TYPES = (
    "meshes",
    "curves",
    "cameras",
    "lights",
    "actions",
    "materials",
    "worlds",
    "node_groups",
)
_BLOCK_TYPES = ("scenes", "collections", "objects", *_DATA_TYPES, "images", "texts")


def is_owned(block: Any) -> bool:
    return OWNED_PROPERTY in block and not block.library


@contextmanager
def tag_new_data() -> Iterator[None]:
    """Tag every data-block that is created in the `with` block as owned."""
    existing_uids = {block.session_uid for block in _list_blocks(_BLOCK_TYPES)}
    try:
        yield
    finally:
        for block in _list_blocks(_BLOCK_TYPES):
            if block.session_uid not in existing_uids:
                block[OWNED_PROPERTY] = True


def get_linked_collection(scene: Any, property_name: str) -> Any:
    """Return the collection that `property_name` points to, or None if it is not in `scene`.

    The user may have unlinked it, and a new scene copies the settings of the previous one.
    """
    collection = getattr(scene.lumifarm, property_name)
    return collection if collection in scene.collection.children_recursive else None


def ensure_linked_collection(scene: Any, property_name: str, name: str) -> Any:
    """Like `get_linked_collection`, but create the collection if there is none."""
    if not get_linked_collection(scene, property_name):
        with tag_new_data():
            setattr(scene.lumifarm, property_name, bpy.data.collections.new(name))
        scene.collection.children.link(getattr(scene.lumifarm, property_name))
    return getattr(scene.lumifarm, property_name)


def remove_objects(objects: Iterable[Any], collection: Any, scene: Any) -> None:
    """Remove `objects` from an owned collection. The user's objects are kept in `scene`."""
    objects = list(objects)
    for obj in objects:
        collection.objects.unlink(obj)
    # `users_collection` would scan the whole file once per object.
    parents = (*bpy.data.collections, *(other.collection for other in bpy.data.scenes))
    linked = {obj for parent in parents for obj in parent.objects}
    unlinked = [obj for obj in objects if obj not in linked]
    for obj in unlinked:
        if not is_owned(obj):
            scene.collection.objects.link(obj)
    bpy.data.batch_remove(list(filter(is_owned, unlinked)))
    _remove_unused_data()


def remove_collection(collection: Any, scene: Any) -> None:
    _clear_collection(collection, scene)
    bpy.data.collections.remove(collection)


def remove_scene(room_scene: Any, home_scene: Any) -> None:
    for window in bpy.context.window_manager.windows:
        if window.scene == room_scene:
            window.scene = home_scene
    _clear_collection(room_scene.collection, home_scene)
    bpy.data.scenes.remove(room_scene)
    _remove_unused_data()


def remove_all_owned_data(home_scene: Any) -> None:
    room_scenes = [scene for scene in bpy.data.scenes if is_owned(scene) and scene != home_scene]
    for room_scene in room_scenes:
        remove_scene(room_scene, room_scene.lumifarm.home or home_scene)
    for scene in bpy.data.scenes:
        for collection in (scene.lumifarm.shots_collection, scene.lumifarm.marks_collection):
            if collection and is_owned(collection):
                remove_collection(collection, scene)
        scene.property_unset("lumifarm")
    while remaining := [collection for collection in bpy.data.collections if is_owned(collection)]:
        remove_collection(remaining[0], home_scene)
    for block in _list_blocks(_BLOCK_TYPES):  # the user's data references the remaining blocks
        for property_name in (OWNED_PROPERTY, MARK_PROPERTY):
            if property_name in block and not block.library:
                del block[property_name]


def _clear_collection(collection: Any, scene: Any) -> None:
    for child in list(collection.children):
        if is_owned(child):
            remove_collection(child, scene)
        elif child.name not in scene.collection.children:
            scene.collection.children.link(child)
    remove_objects(collection.objects, collection, scene)


def _remove_unused_data() -> None:
    block_types = ("objects", *_DATA_TYPES, "images", "texts")
    while unused := [
        block for block in _list_blocks(block_types) if not block.users and is_owned(block)
    ]:
        bpy.data.batch_remove(unused)


def _list_blocks(block_types: Iterable[str]) -> list[Any]:
    return [block for block_type in block_types for block in getattr(bpy.data, block_type)]
