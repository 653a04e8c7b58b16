import shutil

import bpy
import numpy as np
import pytest

from blender_addon.assets.importing import import_model, save_packed
from blender_addon.assets.materials import is_emissive
from blender_addon.assets.meshes import read_world_triangles
from blender_addon.assets.shaders import add_node
from blender_addon.blender import compat
from lightdata.errors import LumifarmError

from .builders import (
    add_box,
    add_light,
    add_object,
    create_material,
    create_simple_material,
    create_textured_material,
    get_objects,
    render_image,
    reset_file,
    save_blend,
    write_image,
)


def add_collection(name, linked=True):
    created = bpy.data.collections.new(name)
    if linked:
        bpy.context.scene.collection.children.link(created)
    return created


def add_instance(source, name, location):
    empty = add_object(name, location=location)
    empty.instance_type, empty.instance_collection = "COLLECTION", source
    return empty


def test_only_objects_that_render_in_active_scene_and_layer_are_kept(reimport):
    add_box("Shown")
    add_box("Viewport off").hide_viewport = True
    add_box("Render off").hide_render = True
    add_box("Excluded", collection=add_collection("Excluded"))
    add_box("In a hidden collection", collection=add_collection("Hidden"))
    bpy.data.collections["Hidden"].hide_render = True
    bpy.context.view_layer.layer_collection.children["Excluded"].exclude = True
    bpy.context.scene.view_layers.new("Another layer")
    add_box("Elsewhere", collection=bpy.data.scenes.new("Another scene").collection)
    bpy.context.scene.background_set = bpy.data.scenes.new("Set")
    add_box("In the set", collection=bpy.data.scenes["Set"].collection)
    cutter = add_box("Cutter")
    cutter.visible_camera = cutter.visible_shadow = False
    add_box("Fog", material=create_simple_material("VolumeScatter", {}, socket="Volume"))

    imported = reimport()

    assert set(get_objects()) == {"Shown", "Viewport off", "In the set"}
    assert len(bpy.data.objects) == 3
    assert [len(scene.view_layers) for scene in bpy.data.scenes] == [1]
    assert imported.warnings == (
        "used one scene and view layer: Scene / ViewLayer",
        "left out volumes: Fog",
    )


def test_file_saved_in_edit_mode_with_video_output_keeps_its_faces(reimport):
    bpy.context.view_layer.objects.active = add_box("Wall")
    bpy.ops.object.mode_set(mode="EDIT")
    settings = bpy.context.scene.render.image_settings
    if compat.BLENDER_5:
        settings.media_type = "VIDEO"
    settings.file_format = "FFMPEG"

    reimport()

    assert len(get_objects()["Wall"].data.polygons) == 6


def test_modifiers_use_render_settings(reimport):
    smooth = add_box("Smooth").modifiers.new("", "SUBSURF")
    smooth.levels, smooth.render_levels = 0, 2
    add_box("Preview only").modifiers.new("", "ARRAY").show_render = False
    add_box("Render only").modifiers.new("", "ARRAY").show_viewport = False
    add_object("Sign", bpy.data.curves.new("Sign", "FONT")).data.body = "l"

    reimport()

    faces = {name: len(obj.data.polygons) for name, obj in get_objects().items()}
    assert faces == {"Smooth": 96, "Preview only": 6, "Render only": 12, "Sign": 2}
    assert not any(obj.modifiers for obj in get_objects().values())


def test_instances_share_their_mesh_and_keep_their_own_materials(reimport):
    chairs = add_collection("Chairs", linked=False)
    seat = add_box(
        "Seat",
        location=(0, 0, 1),
        collection=chairs,
        material=create_simple_material("BsdfDiffuse", {}, name="Oak"),
    )
    for x in (2, 4, 6):
        add_instance(chairs, f"Chair {x}", (x, 0, 0))
    red = add_object("Red", seat.data)
    red.material_slots[0].link = "OBJECT"
    red.material_slots[0].material = create_simple_material("BsdfDiffuse", {}, name="Red")

    reimport()

    seats = [obj for name, obj in get_objects().items() if name.startswith("Seat")]
    assert sorted(tuple(obj.location) for obj in seats) == [(2, 0, 1), (4, 0, 1), (6, 0, 1)]
    assert {obj.data.materials[0].name for obj in seats} == {"Oak"}
    assert len(bpy.data.meshes) == 2
    assert get_objects()["Red"].data.materials[0].name == "Red"
    assert get_objects()["Seat"]["lumifarm_path"] == "Chair 2/Seat"


def test_geometry_node_instances_are_kept_and_counted(reimport):
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    scatter = tree.nodes.new("GeometryNodeInstanceOnPoints")
    tree.links.new(tree.nodes.new("NodeGroupInput").outputs[0], scatter.inputs["Points"])
    tree.links.new(tree.nodes.new("GeometryNodeMeshCube").outputs[0], scatter.inputs["Instance"])
    tree.links.new(scatter.outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
    add_box("Points", (4, 4, 4)).modifiers.new("", "NODES").node_group = tree

    reimport()

    assert (len(get_objects()), len(bpy.data.meshes)) == (8, 1)
    assert np.ptp(read_world_triangles(get_objects().values()), axis=(0, 1)) == pytest.approx(
        [5, 5, 5]
    )
    with pytest.raises(LumifarmError, match="limit of 95 triangles"):
        reimport(max_triangles=95)


def test_animation_is_frozen_at_saved_frame(reimport):
    door, lamp = add_box("Door"), add_light("POINT", 0, (0, 0, 0))
    emission = create_simple_material("Emission", {})
    strength = emission.node_tree.nodes["Emission"].inputs["Strength"]
    add_box("Screen", material=emission)
    for frame in (1, 9):
        door.location.x = lamp.data.energy = strength.default_value = frame
        door.keyframe_insert("location", frame=frame)
        lamp.data.keyframe_insert("energy", frame=frame)
        strength.keyframe_insert("default_value", frame=frame)
    bpy.context.scene.frame_set(5)

    reimport()
    bpy.context.scene.frame_set(1)

    assert (
        get_objects()["Door"].location.x == get_objects()["POINT"].data.energy == pytest.approx(5)
    )
    nodes = get_objects()["Screen"].data.materials[0].node_tree.nodes
    assert nodes["Emission"].inputs["Strength"].default_value == pytest.approx(5)
    assert not bpy.data.actions


def test_scripts_and_the_compositor_never_run_and_settings_do_not_leak(reimport, tmp_path):
    add_box("Wall")
    scene = bpy.context.scene
    script = bpy.data.texts.new("startup.py")
    script.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
    script.use_module = True
    tree = compat.create_compositor_tree(scene)
    output = compat.add_exr_output(tree, str(tmp_path / "written"), "pass")
    tree.links.new(tree.nodes.new("CompositorNodeRLayers").outputs[0], output)
    scene.view_settings.exposure = scene.cycles.film_exposure = 3
    scene.cycles.sample_clamp_direct = 0.5
    scene.render.use_motion_blur = scene.render.film_transparent = True

    reimport()

    scene = bpy.context.scene
    assert [file.name for file in tmp_path.iterdir()] == ["scène 1.blend"]
    assert not bpy.data.texts
    assert not bpy.data.node_groups
    assert not bpy.data.cameras
    assert (scene.view_settings.exposure, scene.cycles.film_exposure) == (0, 1)
    assert not scene.cycles.sample_clamp_direct
    assert not scene.render.use_motion_blur
    assert not scene.render.film_transparent


def test_a_python_driver_keeps_its_saved_value_without_running(empty_blend, tmp_path):
    cabinet = add_box("Shelf")
    cabinet.driver_add("location", 2).driver.expression = "studio_function()"
    cabinet.driver_add("location", 0).driver.expression = "frame * 2"
    cabinet.location.z = 1.5  # as the studio's script would have left it
    bpy.data.libraries.write(str(tmp_path / "rig.blend"), {bpy.context.scene})

    imported = import_model(tmp_path / "rig.blend")

    assert tuple(get_objects()["Shelf"].location) == (2, 0, 1.5)
    assert imported.warnings[-1].endswith("keep their saved values on: Shelf")


def test_compositing_settings_are_removed_with_warnings(reimport):
    add_box("Floor").is_shadow_catcher = True
    add_box("Matte").is_holdout = True
    add_box("Hole", material=create_simple_material("Holdout", {}, name="Cut out"))
    add_box("Fourth wall").visible_camera = False
    add_box("Softbox", material=create_simple_material("Emission", {})).visible_camera = False
    add_light("POINT", 5, (0, 0, 0)).light_linking.receiver_collection = add_collection("Hero")

    imported = reimport()

    scene_objects = get_objects()
    assert not scene_objects["Floor"].is_shadow_catcher
    assert not scene_objects["Matte"].is_holdout
    assert scene_objects["POINT"].light_linking.receiver_collection is None
    assert (
        scene_objects["Fourth wall"].visible_camera,
        scene_objects["Softbox"].visible_camera,
    ) == (True, False)
    assert set(imported.warnings) == {
        "holdouts and shadow catchers became ordinary: Floor, Matte",
        "made visible, though hidden from camera rays only: Fourth wall",
        "light linking was removed from: POINT",
        "materials with a holdout became plain colors: Cut out",
    }


def test_marks_are_preserved_on_objects_that_do_not_render(reimport):
    add_box("Table")["lumifarm_mark"] = "use"
    volume = add_object("Keep out", location=(1, 2, 3))
    volume["lumifarm_mark"], volume.empty_display_type, volume.hide_render = "avoid", "CUBE", True
    add_object("Helper")

    reimport()

    marks = {name: obj["lumifarm_mark"] for name, obj in get_objects().items()}
    assert marks == {"Table": "use", "Keep out": "avoid"}
    assert tuple(get_objects()["Keep out"].location) == (1, 2, 3)


def test_flattening_keeps_shear_and_every_kind_of_texture_coordinate(reimport, tmp_path):
    def create_coordinate_material(kind, **settings):
        def create_shader(tree):
            coordinates = add_node(tree, "TexCoord", {}, **settings).node.outputs[kind]
            return add_node(tree, "Emission", {"Color": coordinates})

        return create_material(create_shader)

    parent = add_object("Parent", location=(-0.9, 0, 1.9))
    parent.scale = (1.5, 1, 0.5)
    sheared = add_box("Sheared", (0.6, 0.6, 0.6), material=create_coordinate_material("Generated"))
    sheared.parent, sheared.rotation_euler = parent, (0, 0.7, 0)
    bent = add_box("Bent", (0.3, 0.3, 0.8), (0.6, 0, 1.9), create_coordinate_material("Generated"))
    bent.modifiers.new("", "ARRAY")
    bent.modifiers.new("", "SIMPLE_DEFORM").angle = 2
    anchor = add_object("Anchor")
    anchor.parent, anchor.location = parent, (-1, -1, -5)
    add_box(
        "Anchored",
        location=(-0.6, 0, 0.7),
        material=create_coordinate_material("Object", object=anchor),
    )
    add_box("Own", location=(0.6, 0, 0.7), material=create_coordinate_material("Object")).scale = (
        0.8,
        1,
        0.6,
    )
    before = render_image(tmp_path, samples=1)

    reimport()

    assert before.max() > 0.5
    assert render_image(tmp_path, samples=1) == pytest.approx(before, abs=0.01)
    assert not any(obj.parent for obj in bpy.data.objects)


@pytest.fixture
def linking_file(empty_blend, tmp_path):
    """A room that links a textured chair from lib/furniture.blend."""
    wood = create_textured_material(write_image(tmp_path / "lib" / "wood.png"))
    add_box("Seat", material=wood, collection=add_collection("Chair"))
    library = save_blend(tmp_path / "lib" / "furniture.blend")
    reset_file()
    with bpy.data.libraries.load(str(library), link=True) as (_, requested):
        requested.collections = ["Chair"]
    add_instance(requested.collections[0], "Chair", (3, 0, 0))
    return save_blend(tmp_path / "room.blend")


@pytest.mark.parametrize("moved", [False, True])
def test_linked_data_becomes_part_of_the_file(linking_file, tmp_path, moved):
    library = (tmp_path / "lib").rename(tmp_path / "assets") if moved else tmp_path / "lib"

    imported = import_model(linking_file)
    save_packed(tmp_path / "flat.blend")

    assert {file for file in imported.files if file.exists()} == {
        library / "furniture.blend",
        library / "wood.png",
    }
    shutil.rmtree(library)
    assert import_model(tmp_path / "flat.blend").files == ()
    nodes = get_objects()["Seat"].data.materials[0].node_tree.nodes
    assert nodes["Image Texture"].image.pixels[:4] == (1, 0, 0, 1)


def test_missing_library_error_names_the_library(linking_file, tmp_path):
    (tmp_path / "lib" / "furniture.blend").unlink()
    with pytest.raises(LumifarmError, match=r"links Chair from furniture\.blend, which cannot be"):
        import_model(linking_file)


def test_textures_are_relinked_or_reported_and_never_magenta(reimport, tmp_path):
    paths = {"Gone": "//gone.png", "Broken": "//broken.png", "Moved": r"C:\Users\me\Maps\OAK.png"}
    for x, (name, path) in enumerate(paths.items()):
        surface = create_textured_material(write_image(tmp_path / "maps" / "oak.png", (0, 1, 0, 1)))
        surface.node_tree.nodes["Image Texture"].image.filepath = path
        add_box(name, location=(x - 1, 0, 1.3), material=surface)
    (tmp_path / "broken.png").write_text("not an image")
    add_light("POINT", 50, (0, -2, 1.3))

    imported = reimport()

    assert "missing or unreadable textures were left out: broken.png, gone.png" in imported.warnings
    assert imported.warnings == (
        "missing or unreadable textures were left out: broken.png, gone.png",
    )
    gone, broken, moved = render_image(tmp_path)[12, [2, 12, 21]]
    for gray in (gone, broken):
        assert gray[0] > 0.01
        assert gray == pytest.approx([gray[0]] * 3, rel=0.01)
    assert moved[1] > 3 * moved[0]


def test_color_linked_to_output_counts_as_emission(reimport):
    add_box("Backdrop", material=create_material(lambda tree: add_node(tree, "TexChecker", {})))
    reimport()
    assert is_emissive(get_objects()["Backdrop"].data.materials[0])


@pytest.mark.skipif(not compat.BLENDER_5, reason="working spaces came with Blender 5")
def test_another_working_space_is_converted(reimport):
    add_box("Wall", material=create_simple_material("BsdfDiffuse", {"Color": (0.8, 0.2, 0.1, 1)}))
    bpy.ops.wm.set_working_color_space(working_space="ACEScg", convert_colors=True)

    imported = reimport()

    color = bpy.data.materials[0].node_tree.nodes["Diffuse BSDF"].inputs["Color"].default_value
    assert tuple(color) == pytest.approx((0.8, 0.2, 0.1, 1), abs=1e-3)
    assert imported.warnings == ("converted colors to Linear Rec.709 from: ACEScg",)
