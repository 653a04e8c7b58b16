from blender_addon.core.recipe import Recipe
from blender_addon.pipeline.job import open_job
from blender_addon.pipeline.serial import run_serial
from lightdata import Dataset
from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset

ROOMS = ("white_room.blend", "grey_white_room.blend", "breakfast_room/BreakfastRoom.gltf")
LAMPS = {"sf_floor_lamp_chandra": "floor", "sf_classic_table_lamp": "table"}


def test_every_real_room_renders_with_every_real_lamp(assets, tmp_path):
    recipe = Recipe(
        rooms=tuple(f"rooms/{room}" for room in ROOMS),
        fixtures=tuple(f"lamps/{lamp}.glb" for lamp in LAMPS),
        hdris=("hdri/kiara_1_dawn_1k.hdr",),
        **{"shots": 6, "cameras": 1, "frames": 2, "resolution": 48, "quality": "draft"},
    )
    store = LocalStore(tmp_path)
    run_serial(open_job(recipe, assets, store, print), store, "cpu", (0, 1), print)
    assert len(verify_dataset(store).done) == 6
    records = [view.record for view in Dataset(tmp_path)]
    assert len({(record.room, record.mover) for record in records}) == 6
    assert {record.mover: record.mount for record in records} == LAMPS
    assert len(list(Dataset(tmp_path).pairs())) == 6
