"""Builds a user's file with everything that an export must include, and captures its state."""

import bpy
import numpy as np

TABLE_HEIGHT = 0.75
_CORNERS = [(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)]
_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def add_box(name, low, high, material=None):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata((low + np.array(_CORNERS) * np.subtract(high, low)).tolist(), [], _FACES)
    mesh.materials.append(material)
    return add_object(name, mesh)


def add_object(name, data, location=(0, 0, 0)):
    obj = bpy.data.objects.new(name, data)
    obj.location = location
    bpy.context.scene.collection.objects.link(obj)
    return obj


def build_room(unit=1.0):
    """Build a closed, lit 5 x 4 x 2.7 m room in a new file with `unit` meters per unit."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.unit_settings.scale_length = unit
    slabs = {
        "Floor": ((0, 0, -0.1), (5, 4, 0)),
        "Ceiling": ((0, 0, 2.7), (5, 4, 2.8)),
        "West": ((-0.1, 0, 0), (0, 4, 2.7)),
        "East": ((5, 0, 0), (5.1, 4, 2.7)),
        "South": ((0, -0.1, 0), (5, 0, 2.7)),
        "North": ((0, 4, 0), (5, 4.1, 2.7)),
    }
    for name, corners in slabs.items():
        add_box(name, *np.array(corners) / unit)
    light = add_object("Downlight", bpy.data.lights.new("Downlight", "AREA"))
    light.location, light.data.energy = np.array((2.5, 2, 2.6)) / unit, 60


def build_file(directory):
    """Save the room in `directory` with a linked table, textures and a lamp, then edit it."""
    directory.mkdir()
    build_room()
    table = bpy.data.collections.new("Table")
    table.objects.link(add_box("Top", (0.2, 0.2, TABLE_HEIGHT - 0.05), (1.6, 0.9, TABLE_HEIGHT)))
    bpy.data.libraries.write(str(directory / "furniture.blend"), {table})
    _save_image(directory / "green.png", (0.1, 0.9, 0.1), "PNG")
    _save_image(directory / "white.png", (1, 1, 1), "PNG")
    _save_image(directory / "dusk.hdr", (0.5, 0.4, 0.8), "HDR")

    build_room()
    scene = bpy.context.scene
    with bpy.data.libraries.load(str(directory / "furniture.blend"), link=True) as (_, data_to):
        data_to.collections = ["Table"]
    table = add_object("Table", None)
    table.instance_type, table.instance_collection = "COLLECTION", data_to.collections[0]
    for name, file_name in (("Floor", "green.png"), ("North", "white.png")):
        bpy.data.objects[name].data.materials[0] = _create_textured_material(directory / file_name)
    add_box("Lamp", (4.3, 3.3, 0), (4.6, 3.6, 0.03))
    add_box("Pole", (4.44, 3.44, 0.02), (4.46, 3.46, 1.3)).parent = bpy.data.objects["Lamp"]
    add_box("Cap", (4.25, 3.25, 1.5), (4.65, 3.65, 1.52)).parent = bpy.data.objects["Lamp"]
    add_box("Arm", (4.44, 3.44, 1.28), (4.56, 3.46, 1.3)).parent = bpy.data.objects["Lamp"]
    add_box("Stay", (4.54, 3.44, 1.28), (4.56, 3.46, 1.51)).parent = bpy.data.objects["Lamp"]
    add_object("Bulb", bpy.data.lights.new("Bulb", "POINT"), (4.45, 3.45, 1.4))
    scene.camera = add_object("Hero", bpy.data.cameras.new("Hero"), (1, 1, 1))
    scene.world = bpy.data.worlds.new("Studio")
    scene.render.resolution_x, scene.view_settings.exposure, scene.frame_end = 640, 1.5, 40
    if hasattr(scene, "compositing_node_group"):
        scene.compositing_node_group = bpy.data.node_groups.new("Grade", "CompositorNodeTree")
    else:
        scene.use_nodes = True
    _get_compositor_tree(scene).nodes.new("CompositorNodeBlur")
    bpy.ops.wm.save_as_mainfile(filepath=str(directory / "flat.blend"))
    bpy.ops.file.make_paths_relative()

    add_box("Unsaved", (0, 3.5, 0), (0.5, 4, 0.5))
    painted = bpy.data.images["white.png"]
    painted.pixels = [0.9, 0.0, 0.0, 1.0] * (len(painted.pixels) // 4)


def capture_state():
    """Return the properties of every data-block and the settings of the file."""
    bpy.context.view_layer.update()
    blocks = [block for block in bpy.data.user_map() if block.id_type not in _UI_ID_TYPES]
    state = {(block.id_type, block.name_full): _get_property_values(block) for block in blocks}
    scene = bpy.context.scene
    parts = (scene.render, scene.render.image_settings, scene.view_settings, scene.cycles)
    state["settings"] = [_get_property_values(part) for part in parts], bpy.data.filepath
    state["objects"] = sorted(obj.name for obj in scene.objects)
    state["properties"] = {block.name_full: list(block.keys()) for block in bpy.data.objects}
    trees = [_get_compositor_tree(scene), *(material.node_tree for material in bpy.data.materials)]
    state["nodes"] = [_get_property_values(node) for tree in trees if tree for node in tree.nodes]
    return state


_UI_ID_TYPES = ("WINDOWMANAGER", "SCREEN", "WORKSPACE", "BRUSH", "PALETTE", "LINESTYLE")
_VOLATILE_PROPERTIES = (
    "rna_type",
    "users",
    "tag",
    "has_data",
    "is_evaluated",
    "bindcode",
    "dimensions",
)
_VOLATILE_PROPERTIES += (
    ("bound_box", "use_nodes") if bpy.app.version >= (5, 0, 0) else ("bound_box",)
)


def _get_property_values(struct):
    values = {}
    for prop in struct.bl_rna.properties:
        value = (
            None if prop.identifier in _VOLATILE_PROPERTIES else getattr(struct, prop.identifier)
        )
        if isinstance(value, bpy.types.ID):
            values[prop.identifier] = value.name_full
        elif prop.type in ("BOOLEAN", "INT", "FLOAT", "STRING", "ENUM"):
            values[prop.identifier] = np.array(value).tolist()
    return values


def _get_compositor_tree(scene):
    return getattr(scene, "compositing_node_group", None) or getattr(scene, "node_tree", None)


def _save_image(path, color, file_format):
    image = bpy.data.images.new(path.name, 16, 8, float_buffer=file_format == "HDR")
    image.pixels = [*color, 1.0] * 128
    image.file_format = file_format
    image.save(filepath=str(path))


def _create_textured_material(path):
    material = bpy.data.materials.new(path.stem)
    if material.node_tree is None:
        material.use_nodes = True
    tree = material.node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(path))
    tree.links.new(texture.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    return material
