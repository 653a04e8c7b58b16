"""A bare room that renders fast, and shots placed in it by coordinates."""

import bpy
from mathutils import Vector

from blender_addon.blender import compat
from blender_addon.core.recipe import Recipe
from blender_addon.pipeline.job import open_job
from blender_addon.pipeline.renderer import DatasetRenderer
from lightdata.commit import commit_shot, commit_view
from lightdata.layout import ViewId
from lightdata.reader import Dataset
from lightdata.records import Ambient, Camera, Pose, Shot
from lightdata.storage.local import LocalStore

GLASS = {"Roughness": 0, "Transmission Weight": 1}


def save_room(path, lit=True, height=2.7, mirror=False, pane=False, sun=False, window=False):
    """4 x 5 m with a red block; `lit` adds a skylight, a glowing panel and a point light."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    _add_box((0, 0, -0.05), (4, 5, 0.1), (0.5, 0.4, 0.3))
    _add_box((0, 0.5 * lit, height + 0.05), (4.2, 5.2 - lit, 0.1))
    for side in (-1, 1):
        _add_box((2.05 * side, 0, height / 2), (0.1, 5.2, height + 0.2))
        glass = GLASS if window and side == 1 else {}
        _add_box((0, 2.55 * side, height / 2), (4.2, 0.1, height + 0.2), **glass)
    _add_box((1.5, 1.9, 0.35), (0.9, 0.9, 0.7), (0.6, 0.1, 0.1))
    if mirror:
        _add_box((-0.5, 2.48, 1.2), (2.4, 0.02, 2), (0.9, 0.9, 0.9), Metallic=1, Roughness=0)
    if pane:
        _add_box((0, 0, 1.2), (3.9, 0.01, 2.4), (1, 1, 1), **GLASS)
    if lit:
        glow = {"Emission Color": (1, 0.8, 0.6, 1), "Emission Strength": 4}
        _add_box((-1.98, 0, 1.8), (0.02, 1, 0.5), **glow)
        bpy.ops.object.light_add(type="POINT", location=(1, -1, 2.2), radius=0.1)
    if sun:  # low, from behind the camera, through the skylight
        bpy.ops.object.light_add(type="SUN", rotation=(0.86, 0, 0))
        bpy.context.object.data.energy = 60
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


def _add_box(center, size, color=(0.7, 0.7, 0.7), **inputs):
    bpy.ops.mesh.primitive_cube_add(size=1, location=center, scale=size)
    material = bpy.data.materials.new("paint")
    shader = compat.ensure_node_tree(material).nodes["Principled BSDF"]
    for name, value in {"Base Color": (*color, 1), **inputs}.items():
        shader.inputs[name].default_value = value
    bpy.context.object.data.materials.append(material)


class RenderSession:
    """A dataset in `directory`, rendered in this process."""

    def __init__(self, directory, room, **settings):
        defaults = {"rooms": (str(room),), "resolution": 48, "cameras": 1, "device": "cpu"}
        self.store = LocalStore(directory)
        recipe = Recipe(**defaults | settings)
        self.job = open_job(recipe, room.parent, self.store, lambda message: None)
        self.renderer = DatasetRenderer(
            self.job.manifest, self.job.get_asset_directory, recipe.device
        )

    def shot(self, kind="fixture", frames=6, step=0.1):
        first = {asset.kind: asset for asset in reversed(self.job.manifest.assets)}
        eye = Vector((-0.2, -2.0, 1.4))
        rotation = (Vector((0, 1, 1.0)) - eye).to_track_quat("-Z", "Y")
        poses = tuple(Pose((-0.5 + step * index, 1.0, 0.0)) for index in range(frames))
        camera = Camera(Pose(tuple(eye), tuple(rotation)), 60.0)
        ambient = Ambient(first["hdri"].name, 40.0, 0.7)
        return Shot(first["room"].name, first[kind].name, kind, "floor", ambient, poses, (camera,))

    def render(self, shot, index=0):
        commit_shot(self.store, index, shot)
        commit_view(self.store, *self.renderer.render_view(shot, ViewId(index, 0)))
        return Dataset(self.store.root).read_view(ViewId(index, 0))
