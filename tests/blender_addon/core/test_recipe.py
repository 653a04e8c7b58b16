import pytest

from blender_addon.core.recipe import Recipe, read_recipe
from lightdata.errors import LumifarmError


def test_every_key_has_a_default(tmp_path):
    (tmp_path / "r.toml").touch()
    assert read_recipe(tmp_path / "r.toml") == Recipe(cameras=10, quality="standard", props=())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("camera = 3", "unknown key 'camera'; did you mean 'cameras'?"),
        ('shots = "3"', "shots must be a whole number, not '3'"),
        ("resolution = 100000", "resolution must be at least 16 and at most 4,096"),
        ("resolution = 4096\nframes = 9", "at resolution 4096, frames can be at most 8, not 9"),
        ("shots = 200000", "with 10 cameras, shots can be at most 100,000, not 200,000"),
        ("ambient_ratio = [2, 1]", "ambient_ratio must be [low, high], not [2, 1]"),
        ("fixtures = []", "nothing can move"),
        (r'rooms = ["my\rooms\big.blend"]', "write paths with /"),
    ],
)
def test_invalid_recipes_raise_one_line_errors(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(LumifarmError) as error:
        read_recipe(tmp_path / "r.toml")
    assert message in str(error.value)
    assert "r.toml" in str(error.value)
    assert "\n" not in str(error.value)
