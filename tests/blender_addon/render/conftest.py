import pytest

from tests.support.rendering import save_room


@pytest.fixture(scope="session")
def room(tmp_path_factory):
    return save_room(tmp_path_factory.mktemp("pièces à part") / "séjour 1.blend")
