import pytest


@pytest.fixture
def addon(empty_blend):
    """bpy with the add-on enabled."""
    import blender_addon

    blender_addon.register()
    yield empty_blend
    empty_blend.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    blender_addon.unregister()


@pytest.fixture(scope="session")
def prepared_assets(tmp_path_factory):
    """Specs of built-in assets, by name, prepared as a child Blender would prepare them."""
    pytest.importorskip("bpy")
    from blender_addon.assets.room import prepare_room
    from blender_addon.fixtures.prepare import prepare_mover
    from blender_addon.tasks.messages import AssetSpec

    directory, specs = tmp_path_factory.mktemp("prepared"), {}
    for name in ("floor_lamp", "floor_lamp_2", "wall_sconce"):
        (fixture_directory,) = prepare_mover(f"builtin:{name}", "fixture", directory).directories
        specs[name] = AssetSpec(
            "fixture", name, f"builtin:{name}", part=0, folder=str(fixture_directory)
        )
    prepare_room("builtin:hall", directory / "hall")
    return specs | {
        "hall": AssetSpec("room", "hall", "builtin:hall", folder=str(directory / "hall"))
    }


@pytest.fixture
def open_room(prepared_assets, addon):
    """A function that builds a room with three lamps in its library and returns its settings."""
    from blender_addon.ui import library

    from .artist_file import build_room

    def create_room(unit=1.0):
        build_room(unit)
        settings = addon.context.scene.lumifarm
        settings.cameras, settings.frames = 2, 4
        for name in ("floor_lamp", "floor_lamp_2", "wall_sconce"):
            library.add_entry(settings, prepared_assets[name])
        settings.active_movers = 0
        return settings

    return create_room
