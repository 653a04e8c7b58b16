# mypy: disable-error-code="valid-type"
"""The property groups that are saved in the user's .blend file."""

import math
import typing
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from lightdata.photometry import KELVIN_RANGE
from lightdata.records import Ambient

from ..blender import compat
from ..core.recipe import ExtraPass, Recipe
from . import library, relighting, rooms, shot_objects, viewport
from .datasets import DEFAULT_OUTPUT
from .limits import get_field_bounds, get_field_type

_DEFAULTS = Recipe()
_MAX_INT = 2**31 - 1
_NOT_ANIMATABLE: set[str] = set()  # property `options` without ANIMATABLE
_ENUM_LABELS = {"optix": "OptiX", "oneapi": "oneAPI", "hdri": "HDRI", "room": "Room's Own"}


def _create_number_property(key: str, name: str, description: str, **options: Any) -> Any:
    """Return a property with the default and the bounds of the recipe field `key`."""
    default, bounds = getattr(_DEFAULTS, key), get_field_bounds(Recipe, key)
    options = {"default": default, "min": bounds.low, "options": _NOT_ANIMATABLE} | options
    property_type = IntProperty if isinstance(default, int) else FloatProperty
    return property_type(
        name=name, description=description, max=min(bounds.high, _MAX_INT), **options
    )


def _create_range_property(key: str, name: str, description: str, unit: str = "NONE") -> Any:
    bounds = get_field_bounds(Recipe, key)
    values = (*getattr(_DEFAULTS, key), bounds.low, bounds.high)
    *default, low, high = map(math.radians if unit == "ROTATION" else float, values)
    options = {"size": 2, "default": default, "min": low, "max": high, "unit": unit}
    return FloatVectorProperty(
        name=name, description=description, options=_NOT_ANIMATABLE, **options
    )


def _create_enum_items(literal_type: Any) -> list[tuple[str, str, str]]:
    def format_label(identifier: str) -> str:
        is_acronym = identifier in ("cpu", "gpu", "cuda", "hip", "zip", "piz", "dwaa")
        return _ENUM_LABELS.get(
            identifier, identifier.upper() if is_acronym else identifier.title()
        )

    return [
        (identifier, format_label(identifier), "") for identifier in typing.get_args(literal_type)
    ]


def _create_enum_property(key: str, name: str, description: str, default: str = "") -> Any:
    options = {
        "items": _create_enum_items(get_field_type(Recipe, key)),
        "default": default or getattr(_DEFAULTS, key),
    }
    return EnumProperty(name=name, description=description, options=_NOT_ANIMATABLE, **options)


def _create_light_property(property_type: Any, name: str, description: str, **options: Any) -> Any:
    def on_update(self: Any, _: Any) -> None:
        relighting.refresh_display(self.id_data.lumifarm)

    return property_type(
        name=name, description=description, update=on_update, options=_NOT_ANIMATABLE, **options
    )


class LumifarmObject(bpy.types.PropertyGroup):
    object: PointerProperty(type=bpy.types.Object)


class LumifarmEntry(bpy.types.PropertyGroup):
    """A room, fixture, prop or HDRI of the library."""

    item: StringProperty()  # an AssetSpec, as JSON
    held_out: BoolProperty(
        name="Hold Out",
        description="Use this asset in test shots only. By default, some are selected by seed",
        options=_NOT_ANIMATABLE,
    )
    objects: CollectionProperty(type=LumifarmObject)  # a mover's source objects
    scene: PointerProperty(type=bpy.types.Scene)  # the scene that displays a room
    fingerprint: StringProperty()  # of `scene`, before any edits


class LumifarmShot(bpy.types.PropertyGroup):
    """The shot data that its objects do not represent, stored on the shot's collection."""

    record: StringProperty()  # the Shot as it was last sampled or loaded, as JSON
    rank: IntProperty()  # creation order, across all rooms
    hdri: StringProperty(
        name="HDRI",
        description="The panorama outside the room. Leave it empty for the room's own world",
        search=lambda self, context, text: library.list_hdri_names(
            rooms.get_settings(context.scene)
        ),
        search_options={"SUGGESTION"},
    )
    rotation: FloatProperty(
        name="Rotation",
        description="Turn the HDRI about Z",
        subtype="ANGLE",
        options=_NOT_ANIMATABLE,
    )
    ratio: FloatProperty(
        name="Ambient Ratio",
        description="Brightness of the ambient pass over that of the direct pass",
        default=1,
        min=get_field_bounds(Ambient, "ratio").low,
        max=get_field_bounds(Ambient, "ratio").high,
        soft_max=4,
        options=_NOT_ANIMATABLE,
    )
    is_test: BoolProperty(
        name="Test Shot", description="Put the shot in the test split", options=_NOT_ANIMATABLE
    )
    camera: IntProperty(
        name="Camera",
        description="The camera to look through and to preview",
        default=1,
        min=1,
        get=lambda self: min(self.get("chosen", 1), len(shot_objects.list_cameras(self.id_data))),
        set=lambda self, number: self.__setitem__("chosen", number),
        update=lambda self, context: viewport.enter_camera_view(
            shot_objects.get_selected_camera(self.id_data)
        ),
        options=_NOT_ANIMATABLE,
    )
    frame: IntProperty(
        name="Frame",
        description="Scrub along the path. This is the scene's current frame",
        get=lambda self: shot_objects.clamp_frame(self.id_data, bpy.context.scene.frame_current),
        set=lambda self, frame: setattr(
            bpy.context.scene, "frame_current", shot_objects.clamp_frame(self.id_data, frame)
        ),
        options=_NOT_ANIMATABLE,
    )


class LumifarmLight(bpy.types.PropertyGroup):
    ambient: _create_light_property(
        FloatProperty,
        "Ambient",
        "Strength of all light that does not come from the fixture",
        default=1,
        min=0,
        soft_max=2,
    )
    stops: _create_light_property(
        FloatProperty,
        "Stops",
        "Each stop doubles the fixture's light",
        min=-16,
        max=16,
        soft_min=-5,
        soft_max=5,
    )
    tint_mode: _create_light_property(
        EnumProperty,
        "Tint",
        "How the fixture's color is specified",
        items=[("COLOR", "Color", "Pick any color"), ("KELVIN", "Kelvin", "Use a black body")],
    )
    color: _create_light_property(
        FloatVectorProperty,
        "Color",
        "Color of the fixture's light",
        subtype="COLOR",
        default=(1, 1, 1),
        min=0,
        max=1,
    )
    kelvin: _create_light_property(
        FloatProperty,
        "Temperature",
        "Color temperature of the fixture's light, in kelvins",
        default=3000,
        min=KELVIN_RANGE[0],
        max=KELVIN_RANGE[1],
        soft_max=10000,
        precision=0,
        step=5000,
    )


class LumifarmSettings(bpy.types.PropertyGroup):
    # These five properties are per scene. The others are read from the `home` scene, if it is set.
    home: PointerProperty(type=bpy.types.Scene)
    shots_collection: PointerProperty(type=bpy.types.Collection)
    marks_collection: PointerProperty(type=bpy.types.Collection)
    active_shot: IntProperty(
        name="Shot",
        update=lambda self, _: shot_objects.show_active_shot(self.id_data),
        options=_NOT_ANIMATABLE,
    )
    room_scale: FloatProperty(
        name="Scale",
        description="Multiplies the size of the room. It is inferred unless you set it",
        default=1,
        min=1e-5,
        max=1e5,
        precision=3,
        update=lambda self, _: shot_objects.rescale_movers(
            self.id_data, shot_objects.list_shots(self.id_data)
        ),
        options=_NOT_ANIMATABLE,
    )

    room_source: EnumProperty(
        name="Room",
        items=[
            ("SCENE", "This Scene", "Render this scene as it is now, unsaved changes included"),
            ("LIBRARY", "Library", "Render built-in rooms, or rooms from files"),
            ("BOTH", "Both", "Render this scene and the rooms of the library"),
        ],
        update=lambda self, _: rooms.leave_disabled_room_scene(self),
        options=_NOT_ANIMATABLE,
    )
    rooms: CollectionProperty(type=LumifarmEntry)
    movers: CollectionProperty(type=LumifarmEntry)
    hdris: CollectionProperty(type=LumifarmEntry)
    active_rooms: IntProperty(name="Room", min=0, options=_NOT_ANIMATABLE)
    active_movers: IntProperty(name="Fixture", min=0, options=_NOT_ANIMATABLE)
    active_hdris: IntProperty(name="HDRI", min=0, options=_NOT_ANIMATABLE)
    use_builtin_hdris: BoolProperty(
        name="Blender's HDRIs",
        description="Use the outdoor panoramas that come with Blender, as well as any below",
        default=True,
        options=_NOT_ANIMATABLE,
    )
    rolls: IntProperty()  # number of sampling operations so far; each has its own seed
    loaded_recipe: StringProperty()  # JSON, which is more precise than float properties

    seed: _create_number_property("seed", "Seed", "Seed of all random sampling")
    world: _create_enum_property("world", "World", "Source of the light from outside the room")
    shots: _create_number_property(
        "shots", "Shots", "Shots in the dataset: yours first, then sampled ones"
    )
    cameras: _create_number_property("cameras", "Cameras", "Cameras of each newly sampled shot")
    frames: _create_number_property(
        "frames", "Frames", "Positions along the path of each newly sampled shot"
    )
    fov: _create_range_property(
        "fov", "Field of View", "Range for sampled cameras", unit="ROTATION"
    )
    ambient_ratio: _create_range_property(
        "ambient_ratio", "Ambient Ratio", "Range for the brightness of ambient over direct light"
    )
    prop_share: _create_number_property(
        "prop_share", "Prop Shots", "Fraction of sampled shots that move a prop", subtype="FACTOR"
    )
    carry_share: _create_number_property(
        "carry_share",
        "Carried",
        "Fraction of sampled shots that lift the fixture from one support to another",
        subtype="FACTOR",
    )
    test_share: _create_number_property(
        "test_share", "Test Shots", "Fraction of sampled shots in the test split", subtype="FACTOR"
    )
    resolution: _create_number_property(
        "resolution", "Resolution", "Width and height of images", subtype="PIXEL"
    )
    quality: _create_enum_property(
        "quality", "Quality", "Higher quality has less noise and takes longer"
    )
    denoise: BoolProperty(
        name="Denoise",
        description="Denoise the passes. A Blender with no denoiser renders only without this",
        default=_DEFAULTS.denoise,
        options=_NOT_ANIMATABLE,
    )
    passes: EnumProperty(
        name="Extra Passes",
        description="Stored beside the ambient and direct passes",
        items=_create_enum_items(ExtraPass),
        options={"ENUM_FLAG"},
    )
    bounces: _create_number_property(
        "bounces", "Bounces", "Maximum number of bounces of a light path"
    )
    compression: _create_enum_property("compression", "Codec", "EXR compression. DWAA is lossy")
    device: _create_enum_property(
        "device", "Device", "Render device. Auto uses a GPU if one is available"
    )
    output: StringProperty(
        name="Output",
        description="Each dataset is written to a numbered subdirectory of this directory",
        default=DEFAULT_OUTPUT,
        subtype="DIR_PATH",
        options=compat.RELATIVE_PATH_OPTIONS,
    )

    preview_resolution: _create_number_property(
        "resolution", "Resolution", "Width and height of the preview", subtype="PIXEL", default=256
    )
    preview_quality: _create_enum_property(
        "quality", "Quality", "Quality of the preview", default="draft"
    )
    light: PointerProperty(type=LumifarmLight)


CLASSES = (LumifarmObject, LumifarmEntry, LumifarmShot, LumifarmLight, LumifarmSettings)
