"""Keeping large meshes out of the BVH that Cycles rebuilds whenever an object moves."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import bpy

# Each instance slows tracing a little, and each other triangle costs about 0.4 us per update.
_MAX_REBUILT_TRIANGLES = 40_000


def instance_large_meshes(scene: Any, objects: Iterable[Any]) -> None:
    """Give the largest meshes of `objects` a second user.

    Cycles builds a separate BVH once for a mesh with several users. The added users have a scale
    of zero, so no ray hits them and they emit no light.
    """
    user_counts = Counter(item.data for item in objects if item.type == "MESH")
    meshes = [mesh for mesh, count in user_counts.items() if count == 1]
    meshes.sort(key=lambda mesh: (_count_triangles(mesh), mesh.name))
    triangle_count = 0
    for mesh in meshes:
        triangle_count += _count_triangles(mesh)
        if triangle_count > _MAX_REBUILT_TRIANGLES:
            user = bpy.data.objects.new("Lumifarm instance", mesh)
            user.scale = (0, 0, 0)
            scene.collection.objects.link(user)


def _count_triangles(mesh: Any) -> int:
    return len(mesh.loops) - 2 * len(mesh.polygons)
