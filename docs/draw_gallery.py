"""Redraws the galleries of built-in content: python docs/draw_gallery.py [SHEET ...]"""

import argparse
from fnmatch import fnmatch
from itertools import product
from math import atan2, ceil, log2, pi
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector
from PIL import Image, ImageDraw

from lightdata.filesystem import temporary_directory
from scenes import catalog
from scenes.build import build
from scenes.design import design_models
from scenes.finishes import create_matte
from scenes.materials import create_material
from scenes.rooms.interiors import BLUEPRINTS

# Sheet: kind, names, columns, tile size.
SHEETS: dict[str, tuple[str, list[str], int, tuple[int, int]]] = {
    "living": ("room", ["living_room*", "office*"], 3, (384, 256)),
    "sleeping": ("room", ["bedroom*", "dining_room*"], 3, (384, 256)),
    "other": ("room", ["kitchen*", "hall*", "test_*"], 3, (384, 256)),
    "floor": ("fixture", ["floor"], 11, (104, 184)),
    "table": ("fixture", ["table"], 10, (116, 128)),
    "hanging": ("fixture", ["wall", "ceiling"], 11, (104, 116)),
    "props": ("prop", ["floor", "table"], 11, (104, 116)),
}
EYE_HEIGHT = 1.4


def create_scene(size: tuple[int, int], samples: int) -> Any:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.resolution_x, scene.render.resolution_y = size
    scene.cycles.samples = samples
    scene.cycles.use_adaptive_sampling = False
    scene.cycles.filter_width = 1.2
    scene.view_settings.look = "AgX - Medium High Contrast"
    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.collection.objects.link(scene.camera)
    scene.world = bpy.data.worlds.new("world")
    if scene.world.node_tree is None:
        scene.world.use_nodes = True
    return scene


def set_hdri(scene: Any, hdri: str, strength: float) -> None:
    """Light the scene with one of the HDRIs that come with Blender."""
    tree = scene.world.node_tree
    sky = tree.nodes.new("ShaderNodeTexEnvironment")
    worlds = Path(bpy.utils.system_resource("DATAFILES", path="studiolights/world"))
    sky.image = bpy.data.images.load(str(worlds / f"{hdri}.exr"))
    tree.links.new(sky.outputs[0], tree.nodes["Background"].inputs[0])
    tree.nodes["Background"].inputs[1].default_value = strength
    scene.world.cycles.sampling_method = "MANUAL"
    scene.world.cycles.sample_map_resolution = 128


def set_up_room(scene: Any, name: str) -> None:
    """Add daylight, and a level camera in free space that faces the back left corner."""
    set_hdri(scene, "city", 2.5)
    item = catalog.find_item("room", name)
    width, depth, _ = BLUEPRINTS[item.family][item.variant].size
    preferred = np.array([0.8 * width, min(depth - 0.5, 4.5)])
    grid = np.mgrid[0.5 : width - 0.5 : 0.1, 0.5 : depth - 0.4 : 0.1].reshape(2, -1).T
    target = Vector((width * 0.38, 0.3, EYE_HEIGHT))
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for x, y in sorted(grid, key=lambda point: np.linalg.norm(point - preferred)):
        eye = Vector((x, y, EYE_HEIGHT))
        yaw = atan2(eye.x - target.x, target.y - eye.y)
        ray_offsets = product(np.linspace(-0.8, 0.8, 17), np.linspace(-0.5, 0.3, 7))
        rays = (Matrix.Rotation(yaw, 3, "Z") @ Vector((side, 1, up)) for side, up in ray_offsets)
        if not any(scene.ray_cast(depsgraph, eye, ray, distance=1.25)[0] for ray in rays):
            break
    scene.camera.location, scene.camera.rotation_euler = eye, (pi / 2, 0, yaw)
    scene.camera.data.lens, scene.camera.data.shift_y = 22, -0.075
    scene.camera.data.clip_start = 0.8  # A leaf can lie between the rays.


def set_up_mover(scene: Any, kind: str, name: str) -> None:
    """Add a wall and a floor (or ceiling), and a camera in front and to one side."""
    low, high = design_models(kind, name)[0].compute_bounds()
    high[2] = max([high[2], *(item.location.z + 0.04 for item in scene.objects)])
    mount = catalog.get_mount(name)
    wall_y = 0 if mount == "wall" else low[1] - 0.3
    floor_z = -3 if mount == "wall" else 0
    wall_end_z = -9 if mount == "ceiling" else 9
    mesh = bpy.data.meshes.new("backdrop")
    edge = [(9, floor_z), (wall_y, floor_z), (wall_y, wall_end_z)]
    mesh.from_pydata(
        [(x, y, z) for y, z in edge for x in (-9, 9)], [], [(0, 1, 3, 2), (2, 3, 5, 4)]
    )
    mesh.materials.append(create_material(create_matte("a9bcdc")))
    backdrop = bpy.data.objects.new("backdrop", mesh)
    backdrop.visible_shadow = backdrop.visible_diffuse = backdrop.visible_glossy = False
    scene.collection.objects.link(backdrop)
    set_hdri(scene, "interior", 0.55)
    size = max(high[2] - low[2], 0.95 * np.hypot(*(high - low)[:2]))
    for light in bpy.data.lights:
        light.color = (1, 0.72, 0.45)
        light.energy = 7 * max(size, 0.45) / len(bpy.data.lights)
        light.use_soft_falloff = False
    for item in scene.objects:
        item.visible_camera = True
    view_direction = Vector(
        (0.62, 0.78, -0.35 if mount in ("wall", "ceiling") else 0.14)
    ).normalized()
    scene.camera.location = Vector((low + high) / 2) + view_direction * size * 3.1
    scene.camera.rotation_euler = view_direction.to_track_quat("Z", "Y").to_euler()
    scene.camera.data.lens, scene.camera.data.shift_y = 76, -0.055


def draw_tile(kind: str, name: str, size: tuple[int, int], samples: int) -> Image.Image:
    scene = create_scene(size, samples)
    build(kind, name, scene.collection)
    if kind == "room":
        set_up_room(scene, name)
    else:
        set_up_mover(scene, kind, name)
    bpy.ops.render.render()
    result = bpy.data.images["Render Result"]
    with temporary_directory() as directory:
        if kind == "room":
            scene.render.image_settings.file_format = "OPEN_EXR"
            result.save_render(f"{directory}/linear.exr")
            pixels = np.array(bpy.data.images.load(f"{directory}/linear.exr").pixels).reshape(-1, 4)
            scene.view_settings.exposure = log2(0.3 / np.percentile(pixels[:, :3], 62))
        scene.render.image_settings.file_format = "PNG"
        result.save_render(f"{directory}/tile.png")
        tile = Image.open(f"{directory}/tile.png").convert("RGB")
    label = ImageDraw.Draw(tile, "RGBA")
    label.rectangle((0, size[1] - 15, *size), fill=(0, 0, 0, 130))
    label.text((3, size[1] - 14), name, fill="white", font_size=10)
    return tile


def draw_sheet(sheet: str, scale: float, samples: int) -> Image.Image:
    kind, groups, columns, size = SHEETS[sheet]
    width, height = (round(side * scale) for side in size)
    names = [
        name
        for group in groups
        for name in catalog.list_names(kind)
        if fnmatch(name if kind == "room" else catalog.get_mount(name), group)
    ]
    rows = ceil(len(names) / columns)
    page = Image.new("RGB", (columns * (width + 2) - 2, rows * (height + 2) - 2), "white")
    for index, name in enumerate(names):
        row, column = divmod(index, columns)
        tile = draw_tile(kind, name, (width, height), samples)
        page.paste(tile, (column * (width + 2), row * (height + 2)))
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheets", nargs="*", default=list(SHEETS), help=", ".join(SHEETS))
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "images")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--samples", type=int, default=16)
    options = parser.parse_args()
    for sheet in options.sheets:
        page = draw_sheet(sheet, options.scale, options.samples)
        page.save(options.out / f"gallery-{sheet}.jpg", quality=82, optimize=True)


if __name__ == "__main__":
    main()
