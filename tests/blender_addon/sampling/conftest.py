import pytest

pytest.importorskip("bpy")


@pytest.fixture(scope="session")
def living_room():
    """The analysis of `rooms.LIVING_ROOM`."""
    from .rooms import LIVING_ROOM, analyze_room

    return analyze_room(LIVING_ROOM)
