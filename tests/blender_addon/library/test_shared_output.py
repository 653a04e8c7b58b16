"""Credits, paths and overwrites in what users share: resolved assets and prepared directories."""

import pytest

from blender_addon.fixtures.batch import Source, prepare_files
from blender_addon.fixtures.record import read_fixture
from blender_addon.library import validate_prepared_directory
from lightdata.errors import LumifarmError
from lightdata.records import Credit

from ..assets.builders import create_textured_material, reset_file, write_image
from ..fixtures import lamps
from ..fixtures.conftest import edit_overrides
from .helpers import export_scene, resolve_fixture, resolve_library, write_lamp

pytestmark = pytest.mark.usefixtures("empty_blend")

LICENSE_TEXT = "Author: Ana\nLicense: CC0"
CREDIT = Credit(author="Ana", licence="CC0")


def prepare_lamp(path, output_directory, **options):
    (outcome,) = prepare_files([Source(str(path))], output_directory, picture_size=0, **options)
    return outcome


def test_later_credit_reaches_the_asset_and_keeps_its_hash(tmp_path, calls):
    path = write_lamp(tmp_path / "models" / "lamp.obj")
    (directory,) = prepare_lamp(path, tmp_path / "out").folders
    sha256 = resolve_fixture(tmp_path, path).asset.sha256

    def assert_credit(entry, expected):
        asset = resolve_fixture(tmp_path, entry).asset
        assert (asset.credit, asset.sha256) == (expected, sha256)

    (directory / "LICENSE").write_text("License: MIT")
    assert_credit(directory, Credit(licence="MIT"))
    (path.parent / "license.txt").write_text(LICENSE_TEXT)
    assert_credit(path, CREDIT)
    assert not prepare_lamp(path, tmp_path / "out").reused
    assert_credit(directory, CREDIT)
    edit_overrides(directory, credit='{author = "Bo", licence = "ISC"}')
    assert_credit(directory, Credit(author="Bo", licence="ISC"))
    prepare_lamp(path, tmp_path / "out")
    assert read_fixture(directory).credit.author == "Bo"
    assert prepare_lamp(path, tmp_path / "out").reused


def test_assets_and_warnings_contain_no_absolute_path(tmp_path, calls):
    write_lamp(tmp_path / "acme" / "lamp.obj")
    (tmp_path / "acme" / "empty.glb").touch()
    (tmp_path / "acme" / "link.obj").symlink_to(tmp_path / "acme" / "absent.obj")
    library = resolve_library(tmp_path / "recipes", fixtures=(str(tmp_path / "acme"),))
    assert library.prepared[0].asset.source == "lamp.obj"
    assert library.prepared[0].source_path == tmp_path / "acme" / "lamp.obj"
    assert library.notices[0] == "skipped fixture empty.glb: the file is empty"
    assert "link.obj" in library.notices[1] and "acme" not in str(library.notices)


@pytest.mark.parametrize("suffix", [".blend", ".fbx", ".obj"])
def test_prepared_directory_contains_no_source_directory(tmp_path, calls, suffix):
    reset_file()
    texture = write_image(tmp_path / "clients" / "acme_corporation" / "textures" / "cloth.png")
    lamps.build_table_lamp(cloth=create_textured_material(texture))
    path = export_scene(tmp_path / "models" / f"lamp{suffix}")
    (directory,) = prepare_lamp(path, tmp_path / "out").folders
    assert not read_fixture(directory).notices
    for file in (tmp_path / "out").rglob("*.*"):
        data = file.read_bytes()
        assert b"acme_corporation" not in data and tmp_path.name.encode() not in data, file

    assert prepare_lamp(path, tmp_path / "out").reused
    write_image(texture, (0, 0, 1, 1))
    assert not prepare_lamp(path, tmp_path / "out").reused


def test_modified_model_is_replaced_only_with_overwrite(tmp_path, calls):
    path = write_lamp(tmp_path / "lamp.obj")
    (directory,) = prepare_lamp(path, tmp_path / "out").folders
    (directory / "model.blend").write_bytes(b"edited")
    assert "--overwrite" in prepare_lamp(path, tmp_path / "out").reason
    assert (directory / "model.blend").read_bytes() == b"edited"
    assert prepare_lamp(path, tmp_path / "out", overwrite=True).folders == (directory,)
    validate_prepared_directory(directory)


def test_foreign_contact_sheet_is_replaced_only_with_overwrite(tmp_path):
    sources, sheet = [Source("builtin:pendant")], tmp_path / "contact_sheet.png"
    sheet.write_bytes(b"a photo")
    with pytest.raises(LumifarmError, match=r"contact_sheet\.png.*--overwrite"):
        prepare_files(sources, tmp_path, picture_size=16)
    assert sheet.read_bytes() == b"a photo"
    prepare_files(sources, tmp_path, picture_size=16, overwrite=True)
    assert prepare_files(sources, tmp_path, picture_size=16)[0].reused
    assert sheet.read_bytes().startswith(b"\x89PNG")
