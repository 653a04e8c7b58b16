import json

import bpy
import numpy as np
import pytest

from blender_addon.assets.importing import import_model
from blender_addon.assets.materials import is_emissive, list_shader_nodes
from blender_addon.assets.meshes import read_world_triangles
from blender_addon.assets.record import read_record
from blender_addon.assets.room import prepare_room
from lightdata.errors import LumifarmError

from .builders import (
    add_box,
    build_furnished_room,
    create_simple_material,
    create_textured_material,
    get_objects,
    write_image,
)

EXPORTERS = {
    ".glb": lambda path: bpy.ops.export_scene.gltf(filepath=path),
    ".gltf": lambda path: bpy.ops.export_scene.gltf(filepath=path, export_format="GLTF_SEPARATE"),
    ".obj": lambda path: bpy.ops.wm.obj_export(filepath=path),
    ".fbx": lambda path: bpy.ops.export_scene.fbx(filepath=path),
    ".usda": lambda path: bpy.ops.wm.usd_export(filepath=path),
}


def measure_size():
    return np.ptp(read_world_triangles(get_objects().values()), axis=(0, 1))


@pytest.mark.parametrize("suffix", EXPORTERS)
def test_each_format_preserves_size_and_hash_covers_texture(empty_blend, tmp_path, suffix):
    directory = tmp_path / "mes modèles"
    crate = add_box(
        "Crate", (1, 2, 3), material=create_textured_material(write_image(directory / "bois é.png"))
    )
    crate.data.uv_layers.new()
    path = directory / f"caisse é{suffix}"
    EXPORTERS[suffix](str(path))

    first = import_model(path)

    assert measure_size() == pytest.approx([1, 2, 3], abs=1e-4)
    assert [tuple(image.size) for image in bpy.data.images if image.packed_file] == [(4, 4)]
    moved = directory.rename(tmp_path / "moved") / path.name
    assert import_model(moved).sha256 == first.sha256
    for texture in moved.parent.rglob("*.png"):
        write_image(texture, (0, 0, 1, 1))
    assert (import_model(moved).sha256 == first.sha256) == (suffix == ".glb")


@pytest.mark.parametrize("suffix", [*EXPORTERS, ".blend"])
def test_corrupt_file_is_rejected_with_one_line_error(empty_blend, tmp_path, suffix):
    path = tmp_path / f"damaged{suffix}"
    path.write_bytes(b"\x01\x02 this is no model")
    with pytest.raises(LumifarmError, match=r"\A[^\n]{10,200}\Z"):
        import_model(path)


def test_errors_name_git_lfs_pointer_and_missing_buffer(empty_blend, tmp_path):
    add_box("Crate")
    EXPORTERS[".gltf"](str(tmp_path / "crate.gltf"))
    (tmp_path / "crate.bin").unlink()
    (tmp_path / "big.glb").write_text("version https://git-lfs.github.com/spec/v1\n")

    with pytest.raises(LumifarmError, match=r"geometry file crate\.bin is missing"):
        import_model(tmp_path / "crate.gltf")
    with pytest.raises(LumifarmError, match="git lfs pull"):
        import_model(tmp_path / "big.glb")


def test_unlit_gltf_materials_become_diffuse(empty_blend, tmp_path):
    add_box("Scan", material=create_simple_material("BsdfPrincipled", {}))
    path = tmp_path / "scan.gltf"
    EXPORTERS[".gltf"](str(path))
    document = json.loads(path.read_text())
    document["materials"][0]["extensions"] = {"KHR_materials_unlit": {}}
    path.write_text(json.dumps(document))

    import_model(path)

    (surface,) = bpy.data.materials
    assert not is_emissive(surface)
    assert {node.type for node in list_shader_nodes(surface)} == {"MIX_SHADER", "BSDF_DIFFUSE"}


@pytest.mark.parametrize(("up", "forward"), [("Y", "NEGATIVE_Z"), ("Z", "Y")])
def test_obj_room_in_millimeters_becomes_upright_in_meters(empty_blend, tmp_path, up, forward):
    build_furnished_room()
    path = str(tmp_path / "room.obj")
    bpy.ops.wm.obj_export(filepath=path, global_scale=1000, up_axis=up, forward_axis=forward)

    prepare_room(path, tmp_path / "out")

    assert read_record(tmp_path / "out").scale == 0.001
    assert measure_size() == pytest.approx([5, 4, 2.7], abs=1e-3)
    assert read_world_triangles([get_objects()["Bench"]])[..., 2].max() == pytest.approx(
        0.45, abs=1e-3
    )
