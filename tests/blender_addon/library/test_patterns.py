import unicodedata

import pytest

from blender_addon.library.patterns import match_builtins, match_files
from lightdata.errors import LumifarmError

DECOMPOSED = unicodedata.normalize("NFD", "café.blend")
FILES = [
    "my rooms/a.blend",
    "my rooms/a.blend1",
    "my rooms/B.GLB",
    "my rooms/._a.blend",
    "my rooms/old [v2]/c.glb",
    f"other/{DECOMPOSED}",
    "other/notes.txt",
    "lamps/one/fixture.json",
    "lamps/one/model.blend",
]


@pytest.fixture
def base(tmp_path, monkeypatch):
    directory = tmp_path / "project [1]"
    for name in FILES:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    (directory / "other" / "loop").symlink_to(directory / "other")
    monkeypatch.setenv("HOME", str(directory))
    return directory


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("my rooms/*", ["my rooms/a.blend", "my rooms/B.GLB", "my rooms/old [v2]/c.glb"]),
        ("my rooms", ["my rooms/a.blend", "my rooms/B.GLB", "my rooms/old [v2]/c.glb"]),
        (" .\\My Rooms\\*.glb ", ["my rooms/B.GLB"]),
        ("**/*.glb", ["my rooms/B.GLB", "my rooms/old [v2]/c.glb"]),
        ("my rooms/old [v2]/*.glb", ["my rooms/old [v2]/c.glb"]),
        ("my rooms/[ab].blend", ["my rooms/a.blend"]),
        ("~/other/café.blend", [f"other/{DECOMPOSED}"]),
        ("lamps/**/*.blend", ["lamps/one"]),
        ("lamps", ["lamps/one"]),
    ],
)
def test_entries_match_regardless_of_case_separators_and_brackets(base, entry, expected):
    assert match_files(entry, base, "rooms") == [base / name for name in expected]


def test_no_match_names_the_key_the_entry_and_the_cause(base):
    with pytest.raises(LumifarmError, match=r"^rooms: 'typo/\*.blend' matches nothing in .*1\]$"):
        match_files("typo/*.blend", base, "rooms")
    with pytest.raises(LumifarmError, match=r"hdris takes \.hdr, \.exr files"):
        match_files("other/*", base, "hdris")


def test_builtin_names_accept_patterns_and_errors_suggest_a_name():
    names = ("hall", "hall_2", "kitchen")
    assert match_builtins(" Builtin: Hall* ", names, "rooms") == ["hall", "hall_2"]
    assert match_builtins("hall.blend", names, "rooms") is None
    with pytest.raises(LumifarmError, match="did you mean 'kitchen'"):
        match_builtins("builtin:kichen", names, "rooms")


def test_held_out_builtins_are_matched_only_by_name():
    names = ("bedroom", "hall", "test_bedroom")
    assert match_builtins("builtin:*", names, "rooms") == ["bedroom", "hall"]
    assert match_builtins("builtin:*room", names, "rooms") == ["bedroom"]
    assert match_builtins("builtin:Test_*", names, "test_rooms") == ["test_bedroom"]
