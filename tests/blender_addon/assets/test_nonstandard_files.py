"""Models with nonstandard names, encodings or line endings import like standard ones."""

import codecs
import unicodedata

import bpy
import pytest

from blender_addon.assets.importing import import_model
from blender_addon.core.naming import sanitize_name
from lightdata.errors import LumifarmError

from .builders import add_box, create_textured_material, save_blend, write_image
from .test_formats import EXPORTERS, measure_size


@pytest.fixture
def export_crate(empty_blend, tmp_path):
    """Saves a textured box as crate.SUFFIX."""

    def export_model(suffix):
        obj = add_box(
            "Crate",
            (1, 2, 3),
            material=create_textured_material(write_image(tmp_path / "bois é.png")),
        )
        obj.data.uv_layers.new()
        path = tmp_path / f"crate{suffix}"
        if suffix == ".blend":
            save_blend(path)
        else:
            EXPORTERS[suffix](str(path))
        return path

    return export_model


def assert_imports_crate(path):
    imported = import_model(path)
    assert measure_size() == pytest.approx([1, 2, 3], abs=1e-4)
    assert sum(len(mesh.loop_triangles) for mesh in bpy.data.meshes) == 12
    assert [tuple(image.size) for image in bpy.data.images if image.packed_file] == [(4, 4)]
    assert not imported.warnings
    assert all(file.is_relative_to(path.parent) for file in imported.files)


def rewrite_with_bom_and_crlf(path, edit_line=lambda line: line):
    lines = [
        edit_line(line) for line in path.read_text("utf-8").splitlines() if line[:1] not in "#"
    ]
    path.write_bytes(codecs.BOM_UTF8 + "\r\n".join(lines).encode())


@pytest.mark.parametrize("suffix", [*EXPORTERS, ".blend"])
def test_upper_case_nfd_file_names(export_crate, suffix):
    path = export_crate(suffix)
    for file in [file for file in path.parent.rglob("*") if file.is_file()]:
        file.rename(file.with_name(unicodedata.normalize("NFD", file.name.upper())))
    assert_imports_crate(path.with_name(path.name.upper()))


@pytest.mark.parametrize("suffix", [".gltf", ".obj", ".fbx", ".usda", ".blend"])
def test_missing_texture_is_reported_and_listed_as_dependency(export_crate, suffix):
    path = export_crate(suffix)
    for texture in list(path.parent.rglob("*.png")):
        texture.unlink()
    imported = import_model(path)
    assert imported.warnings == ("missing or unreadable textures were left out: bois é.png",)
    assert "bois é.png" in [file.name for file in imported.files]


def test_an_obj_from_windows(export_crate):
    path = export_crate(".obj")
    library = path.with_suffix(".mtl").rename(path.with_name("Matériaux.MTL"))
    rewrite_with_bom_and_crlf(library, lambda line: line.replace("map_Kd ", "map_Kd D:\\My Maps\\"))
    rewrite_with_bom_and_crlf(
        path, lambda line: line.replace("crate.mtl", "C:\\Work\\matériaux.mtl ")
    )
    assert_imports_crate(path)


def test_obj_with_byte_order_mark_before_first_vertex(export_crate):
    path = export_crate(".obj")
    path.write_text(path.read_text().partition("o Crate\n")[2])
    rewrite_with_bom_and_crlf(path)
    assert_imports_crate(path)


@pytest.mark.parametrize("suffix", [".obj", ".mtl"])
@pytest.mark.parametrize("heading", [b"", b"# edited since\n"])
def test_obj_with_bare_cr_line_endings(export_crate, suffix, heading):
    path = export_crate(".obj")
    path.with_suffix(".mtl").rename(path.with_name("paints.mtl"))
    path.write_text(path.read_text().replace("crate.mtl", "paints.mtl"))
    changed = next(path.parent.glob(f"*{suffix}"))
    changed.write_bytes(heading + changed.read_bytes().replace(b"\n", b"\r"))
    assert_imports_crate(path)


@pytest.mark.parametrize("suffix", [".obj", ".mtl"])
def test_utf_16_obj_error_names_the_file(export_crate, suffix):
    path = export_crate(".obj")
    changed = path.with_suffix(suffix)
    changed.write_text(changed.read_text("utf-8"), "utf-16")
    with pytest.raises(LumifarmError, match=f"{changed.name} is not UTF-8"):
        import_model(path)


def test_a_texture_named_in_a_code_page_is_reported_with_the_cause(export_crate):
    path = export_crate(".obj")
    library = path.with_suffix(".mtl")
    library.write_text(library.read_text("utf-8"), "cp1252")
    (warning,) = import_model(path).warnings
    assert "bois ?.png (its name is not UTF-8" in warning


def test_a_gltf_from_windows(export_crate):
    path = export_crate(".gltf")
    (path.parent / "data").mkdir()
    path.with_suffix(".bin").rename(path.parent / "data" / "Crate.BIN")
    rewrite_with_bom_and_crlf(path, lambda line: line.replace("crate.bin", "data\\\\crate.bin"))
    assert_imports_crate(path)


def test_geometry_file_of_another_model_is_not_used(export_crate):
    path = export_crate(".gltf")
    (path.parent / "other").mkdir()
    path.with_suffix(".bin").rename(path.parent / "other" / "crate.bin")
    with pytest.raises(LumifarmError, match=r"crate\.bin is missing"):
        import_model(path)


def test_names_are_normalized_and_valid_on_any_file_system():
    assert sanitize_name(unicodedata.normalize("NFD", " Lámpara ")) == "L\u00e1mpara"
    assert sanitize_name("灯" * 100) == "灯" * 66
    assert sanitize_name("caf\udce9") == "caf_"
