import numpy as np
import pytest

from blender_addon.blender.compat import ensure_node_tree
from blender_addon.sampling.mesh import MARK_AVOID, MARK_USE
from blender_addon.sampling.scene_reader import MARK_PROPERTY, read_geometry


def add_cube(bpy, x=0):
    bpy.ops.mesh.primitive_cube_add(size=1, location=(x, 0, 0))
    return bpy.context.object


def read_scene_geometry(bpy, **options):
    return read_geometry(bpy.context.evaluated_depsgraph_get(), **options)


def get_cube_x_positions(geometry):
    return sorted(geometry.triangles.reshape(-1, 36, 3).mean(axis=1)[:, 0].round(3).tolist())


def test_reads_only_renderable_objects(empty_blend):
    bpy = empty_blend
    array = add_cube(bpy, 1).modifiers.new("array", "ARRAY")
    array.count, array.relative_offset_displace = 2, (2, 0, 0)
    add_cube(bpy, 10).hide_render = True
    ignored = add_cube(bpy, 11)
    for name, x in (("hidden", 12), ("instanced", 0)):
        collection, cube = bpy.data.collections.new(name), add_cube(bpy, x)
        bpy.context.collection.objects.unlink(cube)
        collection.objects.link(cube)
    bpy.context.scene.collection.children.link(bpy.data.collections["hidden"])
    bpy.data.collections["hidden"].hide_render = True
    for x in (5, 7):
        bpy.ops.object.collection_instance_add(collection="instanced", location=(x, 0, 0))
    assert get_cube_x_positions(read_scene_geometry(bpy, ignore=[ignored], scale=0.5)) == [
        0.5,
        1.5,
        2.5,
        3.5,
    ]


def test_a_beveled_curve_is_an_obstacle(empty_blend):
    empty_blend.ops.curve.primitive_bezier_circle_add()
    empty_blend.context.object.data.bevel_depth = 0.1
    vertices = read_scene_geometry(empty_blend).triangles.reshape(-1, 3)
    assert vertices.max(axis=0) == pytest.approx([1.1, 1.1, 0.1], abs=0.01)


def test_reads_marks(empty_blend):
    bpy = empty_blend
    add_cube(bpy)[MARK_PROPERTY] = " Use"
    bpy.ops.object.empty_add(type="CUBE", location=(4, 0, 0))
    bpy.context.object.scale = (1, 2, 1)
    bpy.context.object[MARK_PROPERTY] = "avoid"
    geometry = read_scene_geometry(bpy, scale=2)
    assert set(geometry.attributes["mark"]) == {MARK_USE}
    (volume,) = geometry.get_volumes(MARK_AVOID)
    assert volume.contains(np.array([[9.9, 3.9, 0], [10.1, 0, 0]])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("shader", "inputs", "is_transparent", "is_emissive"),
    [
        ("BsdfPrincipled", {}, False, False),
        ("BsdfPrincipled", {"Transmission Weight": 1}, True, False),
        ("BsdfPrincipled", {"Alpha": 0.1}, True, False),
        ("BsdfPrincipled", {"Emission Strength": 2}, False, True),
        ("BsdfGlass", {}, True, False),
        ("BsdfTransparent", {}, True, False),
        ("Emission", {}, False, True),
    ],
)
def test_reads_each_face_of_a_joined_mesh(empty_blend, shader, inputs, is_transparent, is_emissive):
    mesh = add_cube(empty_blend).data
    material = empty_blend.data.materials.new("special")
    tree = ensure_node_tree(material)
    node = tree.nodes.new(f"ShaderNode{shader}")
    for name, value in inputs.items():
        node.inputs[name].default_value = value
    tree.links.new(node.outputs[0], tree.get_output_node("CYCLES").inputs["Surface"])
    mesh.materials.append(None)
    mesh.materials.append(material)
    mesh.polygons[0].material_index = 1
    attributes = read_scene_geometry(empty_blend).attributes
    assert attributes["is_transparent"].tolist() == [is_transparent] * 2 + [False] * 10
    assert attributes["is_emissive"].tolist() == [is_emissive] * 2 + [False] * 10
