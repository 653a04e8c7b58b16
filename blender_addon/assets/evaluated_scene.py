"""Copies one view layer as it renders: with render visibility, modifiers and instances."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from lightdata.errors import LumifarmError

from .materials import is_emissive
from .meshes import freeze_mesh
from .shader_fixes import is_volume_only
from .warnings import WarningCollector

MARK_PROPERTY = "lumifarm_mark"
PATH_PROPERTY = "lumifarm_path"
MAX_OBJECTS = 250_000
_COPIED_SETTINGS = (
    "color",
    "pass_index",
    "empty_display_type",
    "visible_camera",
    "visible_diffuse",
    "visible_glossy",
    "visible_transmission",
    "visible_volume_scatter",
    "visible_shadow",
)
_UNSUPPORTED_TYPES = {"CURVES": "hair", "POINTCLOUD": "point clouds", "VOLUME": "volumes"}


@dataclass(frozen=True)
class ObjectSpec:
    """The data from which one object of the flattened scene is created."""

    name: str
    data: Any  # a mesh or light, shared between instances; None for a marked volume
    matrix: Any
    settings: dict[str, Any]
    properties: dict[str, Any]


@dataclass
class EvaluatedScene:
    warnings: WarningCollector
    max_triangles: int
    objects: list[ObjectSpec] = field(default_factory=list)
    # Of every object, at the current frame.
    world_matrices: dict[Any, Any] = field(default_factory=dict)
    triangle_count: int = 0
    _meshes: dict[Any, Any] = field(default_factory=dict)
    # (is volume only, is emissive) for each tuple of materials.
    _material_flags: dict[Any, tuple[bool, bool]] = field(default_factory=dict)

    def read_depsgraph(self, depsgraph: Any) -> None:
        for block in depsgraph.ids:
            if isinstance(block, bpy.types.Object):
                self.world_matrices[block.original] = block.matrix_world.copy()
        for instance in depsgraph.object_instances:
            if np.isfinite(instance.matrix_world).all():
                self._read_instance(instance)
            if len(self.objects) > MAX_OBJECTS:
                raise LumifarmError(
                    f"the model exceeds the limit of {MAX_OBJECTS:,} objects and instances"
                )

    def _read_instance(self, instance: Any) -> None:
        evaluated = instance.object
        source = evaluated.original
        owners = [instance.parent.original, source] if instance.is_instance else [source]
        settings = {name: getattr(source, name) for name in _COPIED_SETTINGS}
        for name in _COPIED_SETTINGS:
            if name.startswith("visible_"):  # as in Cycles, an instancer hides its instances
                settings[name] = all(getattr(owner, name) for owner in owners)
        if evaluated.type == "MESH" and instance.show_self:
            data = self._copy_mesh(evaluated, settings)
        elif evaluated.type == "LIGHT":
            data = evaluated.data.original
        else:
            data = None
            if evaluated.type in _UNSUPPORTED_TYPES:
                self.warnings.add(f"left out {_UNSUPPORTED_TYPES[evaluated.type]}", source.name)
        if not instance.is_instance:
            self._add_warnings(source)
        if data or is_marked_volume(source):
            properties = {
                PATH_PROPERTY: "/".join(_list_ancestor_names(owners))
            } | _get_custom_properties(owners)
            matrix = instance.matrix_world.copy()
            self.objects.append(ObjectSpec(source.name, data, matrix, settings, properties))

    def _copy_mesh(self, evaluated: Any, settings: dict[str, Any]) -> Any:
        materials = tuple(
            slot.material and slot.material.original for slot in evaluated.material_slots
        )
        if materials not in self._material_flags:
            is_volume = bool(materials) and all(map(is_volume_only, materials))
            self._material_flags[materials] = is_volume, any(map(is_emissive, materials))
        is_volume, has_emission = self._material_flags[materials]
        if is_volume:
            self.warnings.add("left out volumes", evaluated.name)
        if is_volume or not evaluated.data.polygons:
            return None
        if not settings["visible_camera"] and not has_emission:
            if not settings["visible_shadow"] or evaluated.original.display_type in (
                "WIRE",
                "BOUNDS",
            ):
                return None  # a Boolean cutter or another helper object
            self.warnings.add("made visible, though hidden from camera rays only", evaluated.name)
            settings["visible_camera"] = True
        self.triangle_count += len(evaluated.data.loops) - 2 * len(evaluated.data.polygons)
        if self.triangle_count > self.max_triangles:
            raise LumifarmError(f"the model exceeds the limit of {self.max_triangles:,} triangles")
        key = evaluated.data.as_pointer(), materials
        if key not in self._meshes:
            self._meshes[key] = freeze_mesh(evaluated, materials)
        return self._meshes[key]

    def _add_warnings(self, source: Any) -> None:
        # Lights are shadow catchers by default, which has no effect.
        if source.type != "LIGHT" and (source.is_holdout or source.is_shadow_catcher):
            self.warnings.add("holdouts and shadow catchers became ordinary", source.name)
        linking = source.light_linking
        if linking.receiver_collection or linking.blocker_collection:
            self.warnings.add("light linking was removed from", source.name)
        for system in source.particle_systems:
            if (system.settings.type, system.settings.render_type) == ("HAIR", "PATH"):
                self.warnings.add("left out hair", source.name)


def is_marked_volume(source: Any) -> bool:
    return MARK_PROPERTY in source and source.type == "EMPTY" and not source.is_instancer


def _list_ancestor_names(owners: list[Any]) -> list[str]:
    names: list[str] = []
    for obj in reversed(dict.fromkeys(owners)):
        while obj:
            names.insert(0, obj.name)
            obj = obj.parent
    return names


def _get_custom_properties(owners: list[Any]) -> dict[str, Any]:
    """Return the custom properties of `owners`. They store marks, and shaders can read them."""
    properties = {
        key: value for owner in owners for key, value in owner.items() if key != PATH_PROPERTY
    }
    lists = {key: value.to_list() for key, value in properties.items() if hasattr(value, "to_list")}
    return lists | {key: v for key, v in properties.items() if isinstance(v, int | float | str)}


def evaluate_scene(
    scene: Any, layer: Any, warnings: WarningCollector, max_triangles: int
) -> EvaluatedScene:
    """Evaluate `layer` in a temporary render engine: only engines get the render depsgraph."""
    result = EvaluatedScene(warnings, max_triangles)
    errors = []

    class CaptureEngine(bpy.types.RenderEngine):
        bl_idname = bl_label = "LUMIFARM_CAPTURE"

        def render(self, depsgraph: Any) -> None:
            try:
                result.read_depsgraph(depsgraph)
            except Exception as error:  # Blender would print it and continue
                errors.append(error)

    bpy.utils.register_class(CaptureEngine)
    try:
        _remove_grease_pencil(scene, warnings)
        _configure_minimal_render(scene, layer)
        scene.render.engine = CaptureEngine.bl_idname
        bpy.ops.render.render(scene=scene.name, layer=layer.name)
    finally:
        scene.render.engine = "CYCLES"
        bpy.utils.unregister_class(CaptureEngine)
    if errors:
        raise errors[0]
    return result


def _remove_grease_pencil(scene: Any, warnings: WarningCollector) -> None:
    """Remove Grease Pencil objects, which need a GPU to render."""
    grease_pencils = [obj for obj in bpy.data.objects if obj.type in ("GPENCIL", "GREASEPENCIL")]
    for obj in grease_pencils:
        if scene in obj.users_scene and not obj.hide_render:
            warnings.add("left out Grease Pencil", obj.name)
    bpy.data.batch_remove(grease_pencils)


def _configure_minimal_render(scene: Any, layer: Any) -> None:
    """Disable all other render stages: the compositor can write files, Freestyle runs scripts."""
    render = scene.render
    render.use_compositing = render.use_sequencer = render.use_freestyle = False
    render.use_multiview = render.use_border = render.use_stamp = False
    render.use_persistent_data = False
    render.resolution_x = render.resolution_y = 16  # the minimum that video output allows
    render.resolution_percentage = 100
    for view_layer in scene.view_layers:
        view_layer.use = view_layer == layer
    for obj in bpy.data.objects:
        if is_marked_volume(obj):
            obj.hide_render = False
    scene.timeline_markers.clear()
    if scene.camera is None or scene.camera.type != "CAMERA":
        scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
        scene.collection.objects.link(scene.camera)
