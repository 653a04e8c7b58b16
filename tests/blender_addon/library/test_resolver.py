import shutil

import bpy
import pytest

from blender_addon.assets.record import read_record
from blender_addon.core.recipe import Recipe
from blender_addon.library.resolver import resolve_assets
from lightdata.errors import LumifarmError

from ..assets.builders import (
    add_box,
    build_furnished_room,
    create_textured_material,
    reset_file,
    save_blend,
    write_image,
)


@pytest.fixture
def base(empty_blend, tmp_path):
    build_furnished_room()
    add_box(
        "Rug",
        (1, 1, 0.01),
        material=create_textured_material(write_image(tmp_path / "mes pièces" / "rug.png")),
    )
    save_blend(tmp_path / "mes pièces" / "salón.blend")
    return tmp_path


def resolve_library(base, *entries, **settings):
    recipe = Recipe(rooms=entries or ("mes pièces/*.blend",), hdris=(), **settings)
    return resolve_assets(recipe, base, lambda _: None)


def resolve_rooms(base, *entries, **settings):
    return [
        prepared
        for prepared in resolve_library(base, *entries, **settings).prepared
        if prepared.asset.kind == "room"
    ]


def test_cache_hit_prepares_nothing_and_changed_texture_changes_hash(base, calls):
    (first,) = resolve_rooms(base)
    assert (first.asset.name, first.asset.source) == ("salón", "mes pièces/salón.blend")
    calls.clear()
    assert resolve_rooms(base) == [first]
    assert calls == []

    texture = base / "mes pièces" / "rug.png"
    texture.unlink()
    (missing,) = resolve_rooms(base)
    assert missing.notices == ("missing or unreadable textures were left out: rug.png",)
    write_image(base / "mes pièces" / "textures" / "rug.png", (0, 0, 1, 1))
    (repainted,) = resolve_rooms(base)
    assert repainted.notices == ()
    assert len({prepared.asset.sha256 for prepared in (first, missing, repainted)}) == 3

    write_image(texture)
    assert resolve_rooms(base)[0].asset == first.asset


def test_resaved_room_or_different_scale_changes_hash(base, calls):
    (first,) = resolve_rooms(base)
    (doubled,) = resolve_rooms(base, room_scale={"Salón": 2.0})
    assert read_record(doubled.directory).scale == 2
    reset_file()
    build_furnished_room()
    save_blend(base / "mes pièces" / "salón.blend")
    assert len({prepared.asset.sha256 for prepared in (first, doubled, *resolve_rooms(base))}) == 3
    with pytest.raises(LumifarmError, match=r"room_scale names 'salon'.*did you mean 'salón'"):
        resolve_rooms(base, room_scale={"salon": 2.0})


def test_copies_are_deduplicated_names_are_numbered_and_test_keys_take_priority(base, calls):
    shutil.copytree(base / "mes pièces", base / "copy")
    reset_file()
    build_furnished_room()
    save_blend(base / "other" / "salón.blend")

    resolved = resolve_rooms(base, "*/*.blend", test_rooms=("mes pièces",))

    assert [
        (prepared.asset.name, prepared.asset.source, prepared.asset.held_out)
        for prepared in resolved
    ] == [
        ("salón", "mes pièces/salón.blend", True),
        ("salón_2", "other/salón.blend", False),
    ]


def test_invalid_file_is_an_error_alone_and_a_warning_among_others(base, calls):
    for name in ("bad.glb", "worse.glb"):
        (base / "mes pièces" / name).touch()

    warnings = resolve_library(base, "mes pièces").notices

    assert warnings[0] == "skipped room mes pièces/bad.glb: the file is empty"
    calls.clear()
    with pytest.raises(
        LumifarmError, match=r"^cannot use room mes pièces/bad.glb: the file is empty$"
    ):
        resolve_library(base, "mes pièces/bad.glb")
    with pytest.raises(LumifarmError, match="none of the 2 files"):
        resolve_library(base, "mes pièces/*.glb")
    assert calls == []


def test_prepared_directory_is_used_unchanged(base, calls):
    (first,) = resolve_rooms(base)
    shutil.copytree(first.directory, base / "export" / "lounge")
    calls.clear()

    (reused,) = resolve_rooms(base, "export/*")

    assert (reused.asset.name, reused.asset.sha256) == ("lounge", first.asset.sha256)
    assert calls == []


def test_incomplete_cache_entry_is_prepared_again(base, calls):
    (first,) = resolve_rooms(base)
    (first.directory / "room.blend").unlink()
    assert (resolve_rooms(base)[0].directory / "room.blend").is_file()


def test_real_rooms_get_scale_and_credit_in_child_process(empty_blend, assets):
    add_box("Mine")

    resolved = {prepared.asset.name: prepared for prepared in resolve_rooms(assets, "rooms")}

    scales = {name: read_record(prepared.directory).scale for name, prepared in resolved.items()}
    assert scales.pop("modern_hall") == pytest.approx(0.49, abs=0.04)  # its steps rise 0.36 units
    assert scales == dict.fromkeys(
        ("BreakfastRoom", "godot_living_room", "grey_white_room", "white_room"), 1
    )
    assert resolved["BreakfastRoom"].asset.credit.author == "Wig42"
    assert resolved["white_room"].asset.credit.licence == ""
    assert [prepared.name for prepared in bpy.data.objects] == ["Mine"]


def test_unwritable_cache_error_names_environment_variable(base, calls, monkeypatch):
    monkeypatch.setenv("LUMIFARM_CACHE", str(base / "mes pièces" / "rug.png"))
    with pytest.raises(LumifarmError, match=r"cannot write to the cache .*set LUMIFARM_CACHE"):
        resolve_rooms(base)
