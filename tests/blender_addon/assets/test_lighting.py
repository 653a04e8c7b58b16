import bpy
import numpy as np
import pytest

from blender_addon.assets.hdri import prepare_hdri
from blender_addon.assets.materials import is_emissive, is_glass, make_glass_thin
from blender_addon.assets.record import HDRI_FILE, read_record
from blender_addon.assets.shaders import add_node
from blender_addon.assets.world import set_world

from .builders import (
    SIDES,
    add_box,
    add_light,
    add_object,
    build_furnished_room,
    create_emission_group,
    create_group_factory,
    create_material,
    create_simple_material,
    read_pixels,
    render_image,
    set_shader,
)


def build_lit_room():
    build_furnished_room()
    add_light("POINT", 20, (-1, 0, 2), shadow_soft_size=0.2)
    add_light("SPOT", 60, (1, 1, 2.5))
    add_light("AREA", 20, (1, 0, 2.6), size=0.5).scale = (2, 1, 1)
    add_box(
        "Panel",
        (1, 0.1, 1),
        (-1.5, 1.9, 1.5),
        create_material(create_group_factory(create_emission_group(), 3)),
    )
    add_box(
        "Screen",
        (1, 0.1, 1),
        (1.5, 1.9, 1.5),
        create_simple_material("BsdfPrincipled", {"Emission Strength": 2}),
    )


def test_only_emission_that_reaches_the_output_counts(empty_blend):
    group = create_emission_group()

    def create_mix_material(factor):
        def create_shader(tree):
            sides = {1: add_node(tree, "BsdfDiffuse", {}), 2: add_node(tree, "Emission", {})}
            return add_node(tree, "MixShader", {0: factor, **sides})

        return create_material(create_shader)

    assert is_emissive(create_material(create_group_factory(group, 2)))
    assert is_emissive(create_mix_material(0.5))
    assert not is_emissive(create_material(create_group_factory(group, 0)))
    assert not is_emissive(create_mix_material(0))
    assert not is_emissive(create_simple_material("Emission", {"Color": (0, 0, 0, 1)}))
    assert not is_emissive(create_simple_material("BsdfPrincipled", {}))


def test_ambient_level_scales_linearly_and_is_reversible(prepare_and_open, tmp_path):
    build_lit_room()
    original = render_image(tmp_path)
    room = prepare_and_open()

    images = {}
    for name, level in (("full", 1), ("off", 0), ("double", 2), ("again", 1)):
        room.set_ambient(level)
        images[name] = render_image(tmp_path)

    assert images["full"].mean() == pytest.approx(original.mean(), rel=0.02)
    assert not images["off"].any()
    assert images["double"].mean() == pytest.approx(2 * original.mean(), rel=0.02)
    assert np.array_equal(images["again"], images["full"])


def test_dimming_preserves_reflectance(prepare_and_open, tmp_path):
    red = {"Base Color": (0.8, 0.1, 0.1, 1)}
    add_box("Screen", location=(0, 0, 1.3), material=create_simple_material("BsdfPrincipled", red))
    add_light("POINT", 50, (0, -2, 1.3))
    unlit = render_image(tmp_path)
    surface = bpy.data.materials[0].node_tree.nodes["Principled BSDF"]
    surface.inputs["Emission Strength"].default_value = 5

    prepare_and_open().set_ambient(0)
    add_light("POINT", 50, (0, -2, 1.3))

    assert render_image(tmp_path) == pytest.approx(unlit, abs=1e-3)


def test_rescaled_room_renders_the_same(prepare_and_open, tmp_path):
    def create_position_checker(tree):
        position = add_node(tree, "NewGeometry", {})
        checks = add_node(tree, "TexChecker", {"Vector": position, "Scale": 1.3})
        return add_node(tree, "BsdfDiffuse", {"Color": checks})

    build_lit_room()
    bpy.data.meshes["Shell"].materials.append(create_material(create_position_checker))
    before = render_image(tmp_path, samples=32)

    prepare_and_open(scale=0.25)
    after = render_image(tmp_path, location=(0, -1.9 / 4, 1.3 / 4), samples=32)

    assert after.mean() == pytest.approx(before.mean(), rel=0.01)
    assert np.abs(after - before).mean() < 0.05 * before.mean()


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [("BsdfGlass", {}), ("BsdfPrincipled", {"Transmission Weight": 1, "Roughness": 0})],
)
def test_sunlight_passes_through_thin_glass(empty_blend, tmp_path, kind, inputs):
    add_box("Floor", (9, 9, 0.1))
    add_light("SUN", 3, (0, 0, 9), angle=0)
    view = {"location": (0, 0, 1), "rotation": (0, 0, 0)}
    unoccluded = render_image(tmp_path, **view).mean()
    white = {"Color" if kind == "BsdfGlass" else "Base Color": (1, 1, 1, 1)}
    glass = create_simple_material(kind, inputs | white)
    add_box("Skylight", (2, 2, 0.01), (0, 0, 8), glass)
    assert render_image(tmp_path).mean() < 0.2 * unoccluded

    assert make_glass_thin(glass)

    assert is_glass(glass)
    assert render_image(tmp_path).mean() == pytest.approx(0.96**2 * unoccluded, rel=0.02)


def test_only_opaque_window_panes_are_replaced(prepare_and_open, tmp_path):
    names = ("Japanese glazed Douglas fir panel", "Window_Glass", "Black glass")
    wall, window, black = (
        create_simple_material("BsdfPrincipled", {}, name=name) for name in names
    )
    add_box("Shell", (5, 4, 2.7), (0, 0, 1.35), wall, sides=SIDES[1:4] + SIDES[5:])
    add_box("Window", (0.01, 4, 2.7), (-2.5, 0, 1.35), window)
    add_box("Tumbler", (0.1, 0.1, 0.1), (1, 1, 1), window)
    add_box("Floor", (5, 4, 0.01), (0, 0, 0), black)
    add_box("Outside", (0.5, 0.01, 0.5), (0, 2.2, 0.5), black)
    add_light("SUN", 3, (0, 0, 9), angle=0).rotation_euler = (0, -np.pi / 4, 0)

    prepare_and_open()

    glazed = [obj.name for obj in bpy.data.objects if any(map(is_glass, list_materials(obj)))]
    assert glazed == ["Window"]
    warnings = read_record(tmp_path / "prepared").notices
    assert warnings == ("opaque window panes became clear glass: Window_Glass",)
    assert render_image(tmp_path, location=(-1.5, 0, 0.5), rotation=(0, 0, 0)).mean() > 0.4


def list_materials(obj):
    return [slot.material for slot in obj.material_slots]


def test_unsupported_content_produces_warnings(prepare_and_open, tmp_path):
    build_furnished_room()
    add_object(
        "Sketch", getattr(bpy.data, "grease_pencils_v3", bpy.data.grease_pencils).new("Sketch")
    )
    bpy.context.scene.world = set_shader(
        bpy.data.worlds.new("Mist"), lambda t: add_node(t, "VolumeScatter", {}), "World", "Volume"
    )
    prepare_and_open()
    assert read_record(tmp_path / "prepared").notices == (
        "left out Grease Pencil: Sketch",
        "left out the world's volume",
    )


def test_world_switches_between_original_and_hdri(prepare_and_open, tmp_path):
    sky = bpy.data.images.new("Sky", 8, 4, float_buffer=True)
    sky.pixels = np.tile([(2, 0, 0, 1)] * 4 + [(0, 0, 2, 1)] * 4, (4, 1)).ravel()
    bpy.context.scene.render.image_settings.file_format = "OPEN_EXR"
    sky.save_render(str(tmp_path / "sky.exr"))
    prepare_hdri(str(tmp_path / "sky.exr"), tmp_path / "sky")
    group = create_emission_group()
    bpy.context.scene.world = set_shader(
        bpy.data.worlds.new(""), create_group_factory(group, 3), "World"
    )
    add_box("Lamp", location=(0, -9, 0), material=create_material(create_group_factory(group, 1)))
    room = prepare_and_open()
    room.set_ambient(0)

    def render_world(hdri, rotation, level):
        set_world(bpy.context.scene, room, hdri, rotation, level)
        return render_image(tmp_path, samples=1)[12, 12]

    assert render_world(None, 0, 0.5) == pytest.approx([1.5] * 3)
    assert render_world(tmp_path / "sky", 0, 1) == pytest.approx([2, 0, 0], abs=1e-3)
    assert not render_world(tmp_path / "sky", 0, 0).any()
    assert render_world(tmp_path / "sky", 180, 2) == pytest.approx([0, 0, 4], abs=1e-3)
    assert render_world(None, 0, 1) == pytest.approx([3] * 3)


def test_a_room_with_portals_renders_with_no_world(prepare_and_open, tmp_path):
    build_furnished_room()
    add_light("AREA", 1, (0, 0, 2.6)).data.cycles.is_portal = True
    room = prepare_and_open()
    room.set_ambient(0)
    set_world(bpy.context.scene, room, None, 0, 0)
    add_light("POINT", 20, (0, 0, 2))

    assert render_image(tmp_path, samples=1).mean() > 0.01


def test_a_prepared_hdri_is_finite_and_otherwise_unchanged(empty_blend, assets, tmp_path):
    for source in ("exr/TestImages_BrightRingsNanInf.exr", "hdri/kiara_1_dawn_1k.hdr"):
        output_directory = tmp_path / source
        prepare_hdri(str(assets / source), output_directory)
        before, after = read_pixels(assets / source), read_pixels(output_directory / HDRI_FILE)
        is_valid = np.isfinite(before) & (before >= 0)
        assert np.isfinite(after).all()
        assert np.array_equal(after[is_valid], before[is_valid])
        assert bool(read_record(output_directory).notices) == (not is_valid.all())
