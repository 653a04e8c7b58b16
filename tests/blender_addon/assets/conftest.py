from importlib.util import find_spec

import pytest

_NEED_BPY = ("formats", "lighting", "nonstandard_files", "process", "production_files")
collect_ignore = [] if find_spec("bpy") else [f"test_{name}.py" for name in _NEED_BPY]


@pytest.fixture
def reimport(empty_blend, tmp_path):
    """Saves the open file and imports it again."""
    from blender_addon.assets.importing import import_model

    from .builders import save_blend

    return lambda **options: import_model(save_blend(tmp_path / "scène 1.blend"), **options)


@pytest.fixture
def prepare_and_open(empty_blend, tmp_path):
    """Saves the open file, prepares it as a room and opens that."""
    from blender_addon.assets.room import open_room, prepare_room

    from .builders import save_blend

    def prepare_open_file(scale=1.0):
        prepare_room(str(save_blend(tmp_path / "room.blend")), tmp_path / "prepared", scale)
        return open_room(tmp_path / "prepared")

    return prepare_open_file
