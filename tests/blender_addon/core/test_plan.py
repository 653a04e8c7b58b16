import dataclasses
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.core.identity import compute_identity, list_differences
from blender_addon.core.plan import Plan, select_test_assets
from blender_addon.core.recipe import Recipe
from lightdata.errors import LumifarmError
from lightdata.records import Ambient, Asset, Manifest, Shot
from lightdata.schema import to_plain


def create_manifest(rooms=1, fixtures=1, props=0, **settings):
    counts = {"room": rooms, "fixture": fixtures, "prop": props, "hdri": 3}
    assets = [
        Asset(kind, f"{kind}{n}", f"{kind}{n}.glb", f"{kind}{n}", "floor")
        for kind, count in counts.items()
        for n in range(count)
    ]
    recipe = Recipe(**settings)
    assets, warnings = select_test_assets(assets, recipe)
    software = {"blender": "4.5.0", "denoiser": "OIDN"}
    return Manifest(to_plain(recipe), assets, software, "", notices=tuple(warnings))


def plan_shots(manifest):
    plan = Plan(manifest)
    return [plan.get_shot_plan(index) for index in range(manifest.shots)]


@given(st.integers(4, 12), st.integers(4, 12), st.integers(0, 99))
def test_the_test_split_shares_no_room_or_fixture(rooms, fixtures, seed):
    manifest = create_manifest(rooms, fixtures, shots=100, seed=seed)
    shots = plan_shots(manifest)
    train, test = (
        {name for shot in shots if shot.split == split for name in (shot.room, shot.mover)}
        for split in ("train", "test")
    )
    assert not train & test
    assert Counter(shot.split for shot in shots) == {"train": 90, "test": 10}
    assert not manifest.notices


def test_with_too_few_assets_shots_are_held_out_with_a_warning():
    manifest = create_manifest(rooms=2, fixtures=1, shots=2)
    assert [shot.split for shot in plan_shots(manifest)] == ["train", "test"]
    assert "the same rooms and fixtures" in manifest.notices[0]


def test_increasing_the_shot_count_changes_no_earlier_shot():
    small, large = (plan_shots(create_manifest(5, 6, 4, shots=shots)) for shots in (7, 70))
    assert large[:7] == small


@given(st.integers(1, 6), st.integers(1, 6))
def test_every_pair_occurs_before_any_repeats(rooms, fixtures):
    shots = plan_shots(create_manifest(rooms, fixtures, shots=rooms * fixtures, test_share=0))
    assert len({(shot.room, shot.mover) for shot in shots}) == rooms * fixtures


def test_shots_follow_the_recipe_fractions_and_ranges():
    settings = {"prop_share": 0.25, "test_share": 0, "ambient_ratio": (0.5, 0.8)}
    shots = plan_shots(create_manifest(props=2, shots=200, **settings))
    assert Counter(shot.kind for shot in shots) == {"fixture": 150, "prop": 50}
    assert all(0.5 <= shot.ambient.ratio <= 0.8 for shot in shots)
    assert len({shot.ambient.hdri for shot in shots}) == 3
    assert 15 <= sum(shot.carried for shot in shots) <= 45


def test_paths_device_and_more_shots_keep_the_identity():
    stored, requested = (
        create_manifest(),
        create_manifest(shots=9, device="cpu", hdris=("moved/*",)),
    )
    assert list_differences(stored, requested) == []
    assert compute_identity(stored) == compute_identity(requested)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"frames": 8}, "frames was 16, now 8"),
        ({"shots": 1}, "shots was 2 and may only grow, not drop to 1"),
        ({"rooms": 2}, "room room1.glb was added"),
    ],
)
def test_other_changes_are_reported(settings, reason):
    assert list_differences(create_manifest(), create_manifest(**settings)) == [reason]


def test_a_modified_asset_is_reported():
    stored = create_manifest()
    room, *others = stored.assets
    requested = dataclasses.replace(stored, assets=(dataclasses.replace(room, sha256="x"), *others))
    assert list_differences(stored, requested) == ["room room0.glb has changed"]
    assert compute_identity(stored) != compute_identity(requested)


def hold_out_kind(manifest, kind):
    assets = [dataclasses.replace(a, held_out=a.kind == kind) for a in manifest.assets]
    return dataclasses.replace(manifest, assets=select_test_assets(assets, Recipe())[0])


def test_held_out_assets_are_never_trained_on():
    shots = plan_shots(hold_out_kind(create_manifest(props=2, shots=100), "prop"))
    assert {shot.split for shot in shots if shot.kind == "prop"} == {"test"}
    with pytest.raises(LumifarmError, match="every room is held out"):
        hold_out_kind(create_manifest(), "room")


def create_rooms(*moments):
    rooms = [
        Asset("room", f"room{index}", "", str(index), geometry=f"1:{moment},0.5,0.5")
        for index, moment in enumerate(moments)
    ]
    return [*rooms, Asset("fixture", "lamp", "", "lamp", "floor")]


@given(st.integers(0, 99))
def test_duplicates_are_in_the_same_split(seed):
    assets, _ = select_test_assets(create_rooms(1.0, 2.0, 0.999, 2.001), Recipe(seed=seed))
    assert {asset.name for asset in assets if asset.held_out} in (
        {"room0", "room2"},
        {"room1", "room3"},
    )


def test_signatures_of_distinct_assets_do_not_change_the_split():
    assets = create_rooms(*range(20_000))
    unsigned_assets = [dataclasses.replace(asset, geometry="") for asset in assets]
    first, second = (select_test_assets(a, Recipe())[0] for a in (assets, unsigned_assets))
    assert [asset.held_out for asset in first] == [asset.held_out for asset in second]


def test_duplicate_of_a_test_asset_cannot_be_trained_on():
    test_room, *others = create_rooms(1.0, 1.0, 2.0)
    assets = [dataclasses.replace(test_room, held_out=True), *others]
    shot = Shot("room1", "lamp", "fixture", "floor", Ambient(None, 0, 1), (), ())
    with pytest.raises(LumifarmError, match=r"room1 has the same geometry as room0.*training shot"):
        select_test_assets(assets, Recipe(), [shot])
    with pytest.raises(LumifarmError, match="none is left to train on; room room1 has the same"):
        select_test_assets([asset for asset in assets if asset.name != "room2"], Recipe())
