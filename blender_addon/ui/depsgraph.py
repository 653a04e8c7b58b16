"""Evaluates objects regardless of viewport visibility, without modifying the user's scene."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ..core.geometry import Array
from ..sampling.mesh import Geometry
from ..sampling.scene_reader import read_geometry
from . import rooms


@contextmanager
def temporary_scene(objects: Iterable[Any]) -> Iterator[Any]:
    """Yield a scene with only `objects`. Setting its frame does not affect the user's scene."""
    scene, hidden_objects = bpy.data.scenes.new("Lumifarm scratch"), []
    try:
        for obj in objects:
            scene.collection.objects.link(obj)
            if obj.hide_viewport:  # the depsgraph skips hidden objects
                hidden_objects.append(obj)
                obj.hide_viewport = False
        yield scene
    finally:
        for obj in hidden_objects:
            obj.hide_viewport = True
        bpy.data.scenes.remove(scene)


def read_room_geometry(context: Any, scale: float) -> Geometry:
    """Return the room's rendered geometry, including objects hidden only in the viewport."""
    excluded = set(rooms.list_non_room_objects(context.scene))
    objects = dict.fromkeys(_iter_rendered_objects(context.view_layer.layer_collection))
    included = [obj for obj in objects if obj not in excluded]
    mismatched = dict.fromkeys(filter(_has_different_render_modifiers, included))
    if not mismatched and all(obj.visible_get() or obj.hide_render for obj in included):
        return read_geometry(context.evaluated_depsgraph_get(), excluded, scale)
    matching = [obj for obj in included if obj not in mismatched]
    with (
        _copy_with_render_modifiers(mismatched) as copies,
        temporary_scene(matching + copies) as scene,
    ):
        scene.frame_set(context.scene.frame_current)
        return read_geometry(scene.view_layers[0].depsgraph, excluded, scale)


def raycast_visible_room(
    context: Any, origin: Array, direction: Array
) -> tuple[Array, Array] | None:
    """Return the hit point, in scene units, and the normal that faces the ray; None on a miss.

    Objects that are hidden in the viewport, such as a ceiling, do not block the ray.
    """
    scene, excluded = context.scene, set(rooms.list_non_room_objects(context.scene))

    def is_room_object(obj: Any) -> bool:
        return obj not in excluded and not obj.hide_render

    depsgraph = context.evaluated_depsgraph_get()
    has_hit, point, normal, _, hit_object, _ = scene.ray_cast(depsgraph, origin, direction)
    if has_hit and not is_room_object(hit_object.original):
        # Continuing the ray past this hit would also skip the floor under a lamp's base.
        with temporary_scene(filter(is_room_object, context.visible_objects)) as room_scene:
            room_scene.frame_set(scene.frame_current)
            has_hit, point, normal, *_ = room_scene.ray_cast(
                room_scene.view_layers[0].depsgraph, origin, direction
            )
    if not has_hit:
        return None
    hit_normal = np.array(normal)
    return np.array(point), -hit_normal if direction @ hit_normal > 0 else hit_normal


def _has_different_render_modifiers(obj: Any) -> bool:
    return not obj.hide_render and any(m.show_viewport != m.show_render for m in obj.modifiers)


@contextmanager
def _copy_with_render_modifiers(objects: Iterable[Any]) -> Iterator[list[Any]]:
    """Yield copies with the render modifiers enabled, so that the originals keep their caches."""
    copies = [obj.copy() for obj in objects]
    try:
        for modifier in (modifier for obj in copies for modifier in obj.modifiers):
            modifier.show_viewport = modifier.show_render
        yield copies
    finally:
        bpy.data.batch_remove(copies)


def _iter_rendered_objects(layer_collection: Any) -> Iterator[Any]:
    if not layer_collection.collection.hide_render:
        yield from () if layer_collection.exclude else layer_collection.collection.objects
        for child in layer_collection.children:
            yield from _iter_rendered_objects(child)
