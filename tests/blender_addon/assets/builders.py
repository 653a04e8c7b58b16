"""Builds small Blender scenes and renders them at low resolution."""

import bpy
import numpy as np

from blender_addon.assets.shaders import add_node, connect_input
from blender_addon.blender.compat import ensure_node_tree

CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]) / 2
SIDES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def add_object(name, data=None, location=(0, 0, 0), collection=None):
    obj = bpy.data.objects.new(name, data)
    obj.location = location
    (collection or bpy.context.scene.collection).objects.link(obj)
    return obj


def add_box(name, size=(1, 1, 1), location=(0, 0, 0), material=None, collection=None, sides=SIDES):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata((CORNERS * size).tolist(), [], sides)
    if material:
        mesh.materials.append(material)
    return add_object(name, mesh, location, collection)


def add_light(kind, watts, location, **settings):
    data = bpy.data.lights.new(kind, kind)
    for name, value in {"energy": watts, **settings}.items():
        setattr(data, name, value)
    return add_object(kind, data, location)


def set_shader(owner, create_shader, output="Material", socket="Surface"):
    tree = ensure_node_tree(owner)
    tree.nodes.clear()
    connect_input(tree.nodes.new(f"ShaderNodeOutput{output}").inputs[socket], create_shader(tree))
    return owner


def create_material(create_shader, name="Material", socket="Surface"):
    return set_shader(bpy.data.materials.new(name), create_shader, socket=socket)


def create_simple_material(kind, inputs, **options):
    return create_material(lambda tree: add_node(tree, kind, inputs), **options)


def create_textured_material(path):
    def create_shader(tree):
        color = add_node(tree, "TexImage", {}, image=bpy.data.images.load(str(path)))
        return add_node(tree, "BsdfPrincipled", {"Base Color": color})

    return create_material(create_shader)


def create_emission_group():
    """An emission shader in a node group, with its strength as the group's input."""
    group = bpy.data.node_groups.new("Glow", "ShaderNodeTree")
    group.interface.new_socket("Power", in_out="INPUT", socket_type="NodeSocketFloat")
    group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
    power = group.nodes.new("NodeGroupInput").outputs[0]
    emission = add_node(group, "Emission", {"Strength": power})
    connect_input(group.nodes.new("NodeGroupOutput").inputs[0], emission)
    return group


def create_group_factory(group, power):
    return lambda tree: add_node(tree, "Group", {"Power": power}, node_tree=group)


def write_image(path, color=(1, 0, 0, 1)):
    image = bpy.data.images.new("scratch", 4, 4)
    image.pixels = color * 16
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(filepath=str(path))
    bpy.data.images.remove(image)
    return path


def build_furnished_room():
    """5 x 4 x 2.7 m, with a table and a bench."""
    add_box("Shell", (5, 4, 2.7), (0, 0, 1.35))
    add_box("Table", (1.6, 0.9, 0.04), (0, 1, 0.73))
    add_box("Bench", (1.6, 0.4, 0.45), (0, 0, 0.225))


def save_blend(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


def reset_file():
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def get_objects():
    return {obj.name: obj for obj in bpy.context.scene.objects}


def read_pixels(path):
    image = bpy.data.images.load(str(path))
    pixels = np.array(image.pixels).reshape(image.size[1], -1, 4)[..., :3]
    bpy.data.images.remove(image)
    return pixels


def render_image(
    directory, location=(0, -1.9, 1.3), rotation=(np.pi / 2, 0, 0), samples=16, clip_end=100
):
    scene = bpy.context.scene
    if "Eye" not in scene.objects:
        scene.camera = add_object("Eye", bpy.data.cameras.new("Eye"), location)
        scene.camera.rotation_euler = rotation
        scene.camera.data.lens, scene.camera.data.clip_end = 24, clip_end
        scene.render.engine, scene.render.use_persistent_data = "CYCLES", True
        scene.render.resolution_x = scene.render.resolution_y = 24
        scene.render.image_settings.file_format = "OPEN_EXR"
        scene.cycles.samples, scene.cycles.use_denoising = samples, False
        scene.cycles.use_adaptive_sampling, scene.cycles.sample_clamp_indirect = False, 0
    scene.render.filepath = str(directory / "render.exr")
    bpy.ops.render.render(write_still=True)
    return read_pixels(directory / "render.exr")
