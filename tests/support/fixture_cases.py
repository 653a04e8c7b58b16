"""Lamps with known mounts, perturbations of them, and the criteria for a usable result."""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from mathutils import Euler, Matrix, Quaternion, Vector

from blender_addon.assets.importing import save_packed
from blender_addon.fixtures.mesh import join_meshes
from lightdata.photometry import UNIT_WATTS

from .fixture_meter import LightMeter

# Model-labeled from images. Only its height identifies the wide arc lamp as a floor lamp.
SHARED_LAMPS = {
    "derived_art_deco_wall_light.usdz": "wall",
    "kaykit_standing_obj/lamp_standing.obj": "floor",
    "kaykit_table_fbx/lamp_table.fbx": "table",
    "kenney_round_floor.fbx": "floor",
    "khronos_iridescence_lamp/IridescenceLamp.gltf": "table",
    "khronos_punctual_lamp/LightsPunctualLamp.gltf": "floor",
    "quaternius_standing_lamp.blend": "floor",
    "sf_art_deco_wall_light.glb": "wall",
    "sf_ceiling_light.glb": "ceiling",
    "sf_classic_table_lamp.glb": "table",
    "sf_desk_lamp.glb": "table",
    "sf_floor_lamp_chandra.glb": "floor",
    "sf_lamparas_set.glb": "ceiling",
    "sf_pendant_loft/scene.gltf": "ceiling",
}
FORMATS = (".glb", ".obj", ".fbx", ".usdc")
_NOT_INDOOR_LAMPS = "candle|street|park|post|flashlight"
# The longest side, in meters.
PLAUSIBLE_LENGTHS = {
    "floor": (1, 2.3),
    "table": (0.15, 0.9),
    "wall": (0.12, 1.1),
    "ceiling": (0.15, 1.5),
}
MIN_OUTPUT_FRACTION = 0.2  # of UNIT_WATTS
MAX_TINT_RATIO = 1.5  # strongest channel over weakest, after bounces off the lamp's own colors
MIN_PEAK_RADIANCE = 2.0  # a light-colored wall 2 m from a bare bulb has 0.45


@dataclass(frozen=True)
class LampCase:
    group: str
    label: str
    path: Path
    mounts: str
    up_axis: tuple[float, ...] = (0, 0, 1)


def list_defects(case: LampCase, directory: Path) -> list[str]:
    """Return the reasons why the fixture in `directory` is not usable."""
    meter = LightMeter(directory)
    record, defects = meter.mover.record, []
    if record.mount not in case.mounts.split():
        defects.append(f"mount {record.mount}")
    up_axis = Vector(case.up_axis)
    up_axis.rotate(Euler(np.radians(record.values.rotation or (0, 0, 0))))
    if (tilt := math.degrees(up_axis.angle((0, 0, 1)))) > 5:
        defects.append(f"tilted {tilt:.0f} degrees")
    min_length, max_length = PLAUSIBLE_LENGTHS[record.mount]
    if not min_length <= max(record.size) <= max_length:
        defects.append(f"{max(record.size):.2f} m long")
    watts = meter.measure_watts(samples=6, mounted=True)
    if watts.mean() < MIN_OUTPUT_FRACTION * UNIT_WATTS:
        defects.append(f"only {watts.mean():.0f} W escape")
    elif watts.max() > MAX_TINT_RATIO * watts.min():
        defects.append("tinted light")
    if meter.measure_peak_radiance() < MIN_PEAK_RADIANCE:
        defects.append("no glow")
    if any(image.users and not image.packed_file for image in bpy.data.images if image.filepath):
        defects.append("missing texture")
    return defects


def extract_sweet_home_lamps(libraries: Path, output_directory: Path) -> Iterator[tuple[Path, str]]:
    """Extract the lamps of Sweet Home 3D's libraries. Their catalog heights give the mounts."""
    for library in sorted(libraries.glob("*.sh3f")):
        with zipfile.ZipFile(library) as archive:
            text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
            entries: dict[str, dict[str, str]] = defaultdict(dict)
            for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\r?$", text, re.MULTILINE):
                entries[number][key] = value
            for entry in entries.values():
                if entry["category"] != "Lights" or re.search(
                    _NOT_INDOOR_LAMPS, entry["name"], re.I
                ):
                    continue
                model = entry["model"].lstrip("/")
                directory = model.rpartition("/")[0] + "/"
                archive.extractall(
                    output_directory, [n for n in archive.namelist() if n.startswith(directory)]
                )
                bottom, height = float(entry.get("elevation", 0)), float(entry["height"])
                raised = "ceiling" if bottom + height > 245 else "wall"
                yield (
                    output_directory / model,
                    raised if bottom else "floor" if height > 110 else "table",
                )


def perturb_model(variant: str, rng: np.random.Generator) -> Vector:
    """Rename, rescale and move the open model, and apply `variant`. Return its new up axis."""
    for blocks in (bpy.data.objects, bpy.data.meshes, bpy.data.materials):
        for number, block in enumerate(list(blocks)):
            block.name = f"n{number}"
            block.pop("lumifarm_path", None)
    rotation = Quaternion((0, 0, 1), rng.uniform(0, 2 * math.pi) if variant == "merged" else 0)
    if variant == "on its side":
        rotation = Quaternion(np.eye(3)[rng.integers(2)], rng.choice([-1, 1]) * math.pi / 2)
    elif variant == "upside down":
        rotation = Quaternion((1, 0, 0), math.pi)
    elif variant == "at any angle":
        rotation = Quaternion(rng.normal(size=4)).normalized()
    objects = list(bpy.context.scene.objects)
    meshes = [obj for obj in objects if obj.type == "MESH"]
    corners = np.array([obj.matrix_world @ Vector(c) for obj in meshes for c in obj.bound_box])
    low, high = corners.min(axis=0), corners.max(axis=0)
    size = float((high - low).max())
    if variant == "in a studio":
        _add_studio(low, high, size)
    scale = 10 ** rng.uniform(-1.5, 2.5) / size
    matrix = Matrix.LocRotScale(rng.normal(size=3) * 3 * size * scale, rotation, (scale,) * 3)
    bpy.context.view_layer.update()
    for obj in bpy.context.scene.objects:
        obj.matrix_world = matrix @ obj.matrix_world
    if variant == "merged":
        mesh = join_meshes(meshes).data
        mesh.attributes.remove(mesh.attributes["lumifarm_owner"])
    return rotation @ Vector((0, 0, 1))


def export_model(path: Path) -> None:
    if path.suffix == ".blend":
        save_packed(path)
    elif path.suffix == ".glb":
        bpy.ops.export_scene.gltf(filepath=str(path))
    elif path.suffix == ".obj":
        bpy.ops.wm.obj_export(filepath=str(path))
    elif path.suffix == ".fbx":
        bpy.ops.export_scene.fbx(filepath=str(path))
    else:
        bpy.ops.wm.usd_export(filepath=str(path))


def _add_studio(low: np.ndarray, high: np.ndarray, size: float) -> None:
    """Add a ground plane, a cube, a camera and a key light, all unparented."""
    x, y, _ = (low + high) / 2
    bpy.ops.mesh.primitive_plane_add(size=4 * size, location=(x, y, low[2]))
    bpy.ops.mesh.primitive_cube_add(size=0.3 * size, location=(x + 1.5 * size, y, low[2]))
    bpy.ops.object.camera_add(location=(x, y - 3 * size, high[2]))
    bpy.ops.object.light_add(type="AREA", location=(x + size, y - size, high[2] + size))
