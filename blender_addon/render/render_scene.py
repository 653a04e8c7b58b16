"""The Blender scene of a view: a room, its world, the mover and a camera."""

import math
from collections.abc import Callable
from pathlib import Path

import bpy

from lightdata.records import Ambient, Asset, Camera, Manifest, MoverKind

from ..assets.room import open_room
from ..assets.world import set_world
from ..core.recipe import Recipe
from ..fixtures.mover import Mover, load_mover
from .settings import apply_transport

MOVER_INDEX = 32_749  # in the object index pass; a room's materials may read its own indices


class RenderScene:
    """The constructor replaces the open Blender file."""

    def __init__(
        self,
        manifest: Manifest,
        recipe: Recipe,
        get_asset_directory: Callable[[Asset], Path],
        room: str,
    ) -> None:
        self.room_name = room
        self._manifest, self._recipe, self._get_asset_directory = (
            manifest,
            recipe,
            get_asset_directory,
        )
        self._room = open_room(get_asset_directory(manifest.get_asset("room", room)))
        self._mover: tuple[Asset, Mover] | None = None
        self.scene = bpy.context.scene
        self.room_objects = list(self.scene.objects)
        self.has_room_lights = self._room.has_lights
        apply_transport(self.scene, recipe)
        self.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
        self.camera.rotation_mode = "QUATERNION"
        self.camera.data.clip_start, self.camera.data.clip_end = 0.01, 10_000
        self.scene.collection.objects.link(self.camera)
        self.scene.camera = self.camera

    @property
    def mover(self) -> Mover:
        assert self._mover is not None
        return self._mover[1]

    def clear_mover(self) -> None:
        if self._mover is not None:
            self.mover.remove()
            self._mover = None

    def set_mover(self, kind: MoverKind, name: str) -> Mover:
        asset = self._manifest.get_asset(kind, name)
        if self._mover is None or self._mover[0] != asset:
            self.clear_mover()
            self._mover = asset, load_mover(self._get_asset_directory(asset), self.scene.collection)
            for mesh in self.mover.meshes:
                mesh.pass_index = MOVER_INDEX
        return self.mover

    def set_camera(self, camera: Camera) -> None:
        self.camera.location = camera.pose.location
        self.camera.rotation_quaternion = camera.pose.rotation
        self.camera.data.angle = math.radians(camera.fov)

    def resolve_ambient(self, ambient: Ambient) -> Ambient:
        """Return `ambient`, without its HDRI if the recipe keeps the room's own world."""
        if self._recipe.world == "room" and self._room.original_world is not None:
            return Ambient(None, 0.0, ambient.ratio)
        return ambient

    def set_lighting(self, ambient: Ambient, level: float, gain: float) -> None:
        """Scale the world and the room's own lights by `level`, and the fixture by `gain`."""
        ambient = self.resolve_ambient(ambient)
        hdri = ambient.hdri
        directory = (
            None
            if hdri is None
            else self._get_asset_directory(self._manifest.get_asset("hdri", hdri))
        )
        set_world(self.scene, self._room, directory, ambient.rotation, level)
        self._room.set_ambient(level)
        self.mover.set_light(gain)
