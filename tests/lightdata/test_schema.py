import tomllib
from dataclasses import dataclass, field
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightdata.errors import LumifarmError
from lightdata.schema import Between, from_json, from_plain, read_toml, to_json, to_plain, to_toml


@dataclass(frozen=True)
class Bulb:
    watts: Annotated[float, Between(0, 100)] = 40.0


@dataclass(frozen=True)
class Lamp:
    name: str
    mount: Literal["floor", "wall"] = "floor"
    arm_count: int = 1
    size: tuple[float, float] | None = None
    tags: tuple[str, ...] = ()
    bulbs: dict[str, Bulb] = field(default_factory=dict)
    format: int = 1


def test_keys_and_values_are_normalized():
    typed = {"Name": "a", "MOUNT": " Wall ", "arm-count": 2.0, "tags": "x", "size": [1, 2]}
    assert from_plain(Lamp, typed, "f") == Lamp("a", "wall", 2, (1.0, 2.0), ("x",))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mont": "wall"}, "f: unknown key 'mont'; did you mean 'mount'?"),
        ({"mount": "roof"}, "f: mount cannot be 'roof'; "),
        ({"arm_count": "2"}, "f: arm_count must be a whole number, not '2'"),
        ({"arm_count": True}, "f: arm_count must be a whole number, not True"),
        ({"arm_count": 1.5}, "f: arm_count must be a whole number, not 1.5"),
        ({"size": [1]}, "f: size must be a list of 2"),
        ({"size": [1, float("nan")]}, "f: size[1] must be finite"),
        ({"bulbs": {"a": {"watts": 200}}}, "f: bulbs.a.watts must be at least 0 and at most 100"),
        ({"NAME": "b"}, "f: name is given twice"),
    ],
)
def test_errors_name_the_key(change, message):
    with pytest.raises(LumifarmError) as error:
        from_plain(Lamp, {"name": "a", **change}, "f")
    assert str(error.value).startswith(message)


@given(st.text(), st.lists(st.text(), max_size=3), st.floats(0, 100))
def test_any_text_round_trips_through_toml_and_json(text, tags, watts):
    lamp = Lamp(text, tags=tuple(tags), bulbs={text: Bulb(watts)})
    assert from_plain(Lamp, tomllib.loads(to_toml(lamp)), "f") == lamp
    assert from_json(Lamp, to_json(lamp), "f") == lamp


def test_a_newer_format_is_rejected():
    with pytest.raises(LumifarmError, match="format 2, which needs a newer Lumifarm"):
        from_json(Lamp, to_json(to_plain(Lamp("a")) | {"format": 2, "new": 0}), "f")


def test_toml_with_windows_encodings_and_paths(tmp_path):
    path = tmp_path / "a.toml"
    path.write_bytes('name = "café"\r\n'.encode("utf-8-sig"))
    assert read_toml(path) == {"name": "café"}
    path.write_bytes('name = "café"'.encode("utf-16"))
    with pytest.raises(LumifarmError, match="save it as UTF-8"):
        read_toml(path)
    path.write_text(r'name = "C:\Users\x"')
    with pytest.raises(LumifarmError, match="write paths with /"):
        read_toml(path)
