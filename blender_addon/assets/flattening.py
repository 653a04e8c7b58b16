"""Replaces the open file's contents with a new scene of plain, unparented objects."""

from typing import Any

import bpy
import numpy as np

from .evaluated_scene import EvaluatedScene, ObjectSpec
from .external_files import find_dependencies
from .meshes import copy_transformed_mesh, correct_generated_coordinates
from .shaders import list_shader_trees

_PROTECTED_TYPES = ("WINDOWMANAGER", "SCREEN", "WORKSPACE", "LIBRARY", "KEY")


def flatten_scene(evaluated: EvaluatedScene, world: Any) -> None:
    scene = bpy.data.scenes.new("Flat")
    scene.world = world
    for window in bpy.data.window_managers[0].windows:
        window.scene = scene
    old_blocks = {*bpy.data.scenes, *bpy.data.collections, *bpy.data.objects} - {scene}
    _replace_texture_objects(evaluated.world_matrices)
    bpy.data.batch_remove(old_blocks)
    data_blocks = {spec.data for spec in evaluated.objects if spec.data}
    for block in find_dependencies(scene, *data_blocks):
        _remove_animation(block)
    _remove_unused_blocks(scene, *data_blocks)
    scene.name = "Scene"
    counts: dict[str, int] = {}
    for spec in evaluated.objects:
        count = counts[spec.name] = counts.get(spec.name, -1) + 1
        name = f"{spec.name[:50]}.{count:03}" if count else spec.name
        scene.collection.objects.link(_create_object(spec, name))
    _make_local()
    _remove_unused_blocks(scene)
    correct_generated_coordinates()


def _remove_unused_blocks(*roots: Any) -> None:
    unused = set(bpy.data.user_map()) - find_dependencies(*roots)
    bpy.data.batch_remove([block for block in unused if block.id_type not in _PROTECTED_TYPES])


def _remove_animation(block: Any) -> None:
    for holder in (block, getattr(block, "node_tree", None)):
        if holder and getattr(holder, "animation_data", None):
            holder.animation_data_clear()
    if block.id_type == "TEXT":
        block.use_module = False  # otherwise it runs when a user opens a file derived from this one


def _replace_texture_objects(matrices: dict[Any, Any]) -> None:
    """Replace each object that defines texture coordinates with an Empty outside the scene."""
    empties: dict[Any, Any] = {}
    for tree in list_shader_trees():
        for node in tree.nodes:
            if target := getattr(node, "object", None):
                if target not in empties:
                    empties[target] = bpy.data.objects.new(f"{target.name} anchor", None)
                    empties[target].matrix_world = matrices.get(target, target.matrix_world)
                node.object = empties[target]


def _create_object(spec: ObjectSpec, name: str) -> Any:
    obj = bpy.data.objects.new(name, spec.data)
    obj.matrix_world = spec.matrix
    expected, actual = np.array(spec.matrix)[:3, :3], np.array(obj.matrix_basis)[:3, :3]
    if obj.type == "MESH" and not np.allclose(expected, actual, atol=1e-4 * np.abs(expected).max()):
        # Only a parent can shear an object, so the shear is applied to a copy of the mesh.
        obj.scale = [scale or 1.0 for scale in obj.scale]
        obj.data = copy_transformed_mesh(spec.data, obj.matrix_basis.inverted() @ spec.matrix)
    for key, value in spec.settings.items():
        setattr(obj, key, value)
    for key, value in spec.properties.items():
        obj[key] = value
    return obj


def _make_local() -> None:
    # Users first: Blender would copy a block that linked data still uses.
    for _ in range(len(bpy.data.node_groups) + 3):
        linked = [block for block in find_dependencies(bpy.context.scene) if block.library]
        if not linked:
            break
        users = bpy.data.user_map(subset=linked)
        for block in linked:
            if not any(user.library for user in users[block]):
                block.make_local()
    bpy.data.batch_remove(list(bpy.data.libraries))
