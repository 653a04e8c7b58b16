"""Which edits change the fingerprint of a library room."""

import pytest

bpy = pytest.importorskip("bpy")

from blender_addon.blender.compat import ensure_node_tree  # noqa: E402
from blender_addon.ui.fingerprint import compute_fingerprint  # noqa: E402

from . import artist_file  # noqa: E402


def compute_scene_fingerprint():
    return compute_fingerprint(bpy.context.scene.objects, None, 1.0)


def test_fingerprint_changes_with_rendered_edits_but_not_with_saving(empty_blend, tmp_path):
    material = bpy.data.materials.new("Paint")
    wall = artist_file.add_box("Wall", (0, 0, 0), (1, 1, 1), material)
    tree = ensure_node_tree(material)
    wall.data.materials.append(material)
    wall.data.uv_layers.new()
    node_types = ("TexImage", "ValToRGB", "RGBCurve", "Group")
    texture, ramp, curves, group = (tree.nodes.new(f"ShaderNode{kind}") for kind in node_types)
    texture.image = bpy.data.images.new("Oak", 1, 1)
    group.node_tree = bpy.data.node_groups.new("Grain", "ShaderNodeTree")
    inner_node = group.node_tree.nodes.new("ShaderNodeMath")
    tree.links.new(texture.outputs[0], ramp.inputs[0])
    tree.links.new(texture.outputs[1], curves.inputs[0])
    edits = (
        lambda: setattr(texture, "image", bpy.data.images.new("Pine", 1, 1)),
        lambda: setattr(ramp.color_ramp.elements[0], "color", (1, 0, 0, 1)),
        lambda: curves.mapping.curves[0].points.new(0.5, 0.8),
        lambda: setattr(inner_node, "operation", "POWER"),
        lambda: tree.links.new(texture.outputs[1], ramp.inputs[0]),
        lambda: setattr(wall.data.polygons[0], "material_index", 1),
        lambda: setattr(wall.data.polygons[0], "use_smooth", not wall.data.polygons[0].use_smooth),
        lambda: setattr(wall.data.uv_layers[0].uv[0], "vector", (0.3, 0.4)),
        lambda: setattr(wall, "visible_shadow", False),
    )
    for index, edit in enumerate(edits):
        before = compute_scene_fingerprint()
        edit()
        assert compute_scene_fingerprint() != before, index

    before = compute_scene_fingerprint()
    wall.select_set(True)
    ramp.location.x += 100
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "room.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "room.blend"))
    assert compute_scene_fingerprint() == before
