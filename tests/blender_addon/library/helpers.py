import bpy

from blender_addon.core.recipe import Recipe
from blender_addon.library.resolver import resolve_assets

from ..assets.builders import reset_file, save_blend
from ..fixtures import lamps


def export_scene(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    exporters = {
        ".blend": lambda filepath: save_blend(path),
        ".glb": bpy.ops.export_scene.gltf,
        ".fbx": bpy.ops.export_scene.fbx,
        ".obj": bpy.ops.wm.obj_export,
    }
    exporters[path.suffix](filepath=str(path))
    return path


def write_lamp(path, build=lamps.build_table_lamp):
    reset_file()
    build()
    return export_scene(path)


def resolve_library(base, **settings):
    recipe = Recipe(**{"rooms": ("builtin:hall",), "hdris": (), **settings})
    return resolve_assets(recipe, base, lambda line: None)


def resolve_fixture(base, entry):
    prepared = resolve_library(base, fixtures=(str(entry),)).prepared
    (fixture,) = (item for item in prepared if item.asset.kind == "fixture")
    return fixture
