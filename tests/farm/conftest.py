import pytest


@pytest.fixture(scope="session")
def room(tmp_path_factory):
    pytest.importorskip("bpy")
    from tests.support.rendering import save_room

    return save_room(tmp_path_factory.mktemp("room") / "pièce 1.blend")
