import json

import pytest

from blender_addon.assets.credit_parser import read_credit
from lightdata.records import Credit


def test_credit_prefers_model_then_its_license_file(tmp_path):
    (tmp_path / "a.gltf").write_text(
        json.dumps({"asset": {"extras": {"author": "Ana", "title": 3}}})
    )
    lines = ["title:\tLoft", "author:\tBo", "source:\thttps://x.test/a", "license type:\tCC-BY-4.0"]
    text = "".join(f"* {line}\r\n" for line in lines)
    (tmp_path / "a_LICENSE.txt").write_text(text, encoding="utf-8-sig")
    assert read_credit(tmp_path / "a.gltf") == Credit(
        "Loft", "Ana", "CC-BY-4.0", "https://x.test/a"
    )
    assert read_credit(tmp_path / "b.obj") == Credit()

    (tmp_path / "Licence.md").write_text("See https://creativecommons.org/licenses/by-nc/4.0/")
    assert read_credit(tmp_path / "b.obj") == Credit(licence="CC BY-NC 4.0")


@pytest.mark.parametrize(
    ("header", "expected_names"),
    [
        ("", set()),
        ("Title: Desk Lamp", {"desk_lamp.obj"}),
        ("Files: *.GLB, chair.fbx", {"sofa.glb", "chair.fbx"}),
        ("Files: *", {"desk_lamp.obj", "sofa.glb", "chair.fbx", "sky.hdr"}),
    ],
)
def test_license_in_a_mixed_directory_covers_only_the_models_that_it_names(
    tmp_path, header, expected_names
):
    names = ("desk_lamp.obj", "sofa.glb", "chair.fbx", "sky.hdr")
    for name in names:
        (tmp_path / name).touch()
    (tmp_path / "license.txt").write_text(f"{header}\nAuthor: Ana\nLicense: CC0")
    assert {name for name in names if read_credit(tmp_path / name).author} == expected_names


def test_directory_license_covers_every_format_of_its_only_model(tmp_path):
    for name in ("lamp.obj", "lamp.glb", "normal.exr"):
        (tmp_path / name).touch()
    (tmp_path / "LICENSE").write_text("Author: Ana\nLicense: CC0")
    assert read_credit(tmp_path / "lamp.obj") == Credit(author="Ana", licence="CC0")
