import dataclasses
import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from lightdata.commit import (
    commit_failure,
    commit_manifest,
    commit_shot,
    commit_view,
    grow_manifest,
    read_manifest,
    read_shot,
)
from lightdata.errors import LumifarmError
from lightdata.layout import MANIFEST, MANIFEST_BACKUP, ViewId, get_shot_path
from lightdata.schema import to_json
from lightdata.status import discard_view, read_status
from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset
from tests.support.synthetic import create_view, write_dataset

VIEW = ViewId(0, 0)


@pytest.fixture
def store(tmp_path):
    """A dataset with one view, which is not rendered yet."""
    store = LocalStore(write_dataset(tmp_path, shots=1, cameras=1, frames=2, resolution=16))
    commit_manifest(store, read_manifest(store))
    discard_view(store, VIEW)
    return store


def create_rendered_view(store, seed=0):
    return create_view(read_shot(store, 0), 0, 0, 16, seed)


def create_rejected_view(store):
    return dataclasses.replace(
        create_rendered_view(store)[0], rejection="too dark", frames=()
    ), None


@pytest.mark.parametrize("failing_step", range(4))
@pytest.mark.parametrize("write_succeeds", [False, True])
def test_a_commit_interrupted_at_any_step_is_completed_by_the_next(
    store, failing_step, write_succeeds
):
    steps = itertools.count()

    class FailingStore(LocalStore):
        def _publish_file(self, *arguments, **options):
            fails = next(steps) == failing_step % 2
            published = (
                super()._publish_file(*arguments, **options)
                if write_succeeds or not fails
                else None
            )
            if fails:
                raise OSError("connection lost")
            return published

    with pytest.raises(OSError, match="connection lost"):
        commit_view(FailingStore(store.root), *create_rendered_view(store))
    assert not verify_dataset(store).damaged
    commit_view(
        store, *create_rendered_view(store, seed=failing_step // 2)
    )  # a GPU would give other bytes
    assert verify_dataset(store).done == [VIEW]


def test_racing_drivers_with_different_bytes_agree_on_one(store):
    results = [create_rendered_view(store, seed) for seed in range(6)]
    for _ in range(10):
        discard_view(store, VIEW)
        with ThreadPoolExecutor(6) as pool:
            records = list(pool.map(lambda result: commit_view(store, *result), results))
        assert verify_dataset(store).done == [VIEW]
        (winner,) = (record for record, shard in results if shard == store.read(VIEW.shard))
        assert {record.frames for record in records} == {winner.frames}


@pytest.mark.parametrize("corrupt", [lambda d: d[:-700], lambda d: d[:2000], lambda d: b""])
def test_a_corrupt_shard_without_a_record_is_replaced(store, corrupt):
    record, shard = create_rendered_view(store)
    store.write(VIEW.shard, corrupt(shard))
    commit_view(store, record, shard)
    assert store.read(VIEW.shard) == shard


def test_a_record_without_a_shard_is_replaced(store):
    commit_view(store, *create_rendered_view(store, seed=1))
    store.delete(VIEW.shard)
    commit_view(store, *create_rendered_view(store, seed=2))
    assert verify_dataset(store).done == [VIEW]


@pytest.mark.parametrize(
    "order",
    [(create_rendered_view, create_rejected_view), (create_rejected_view, create_rendered_view)],
)
def test_when_drivers_disagree_about_a_rejection_the_first_wins(store, order):
    for result in order:
        commit_view(store, *result(store))
    status = verify_dataset(store)
    assert (bool(status.done), bool(status.rejected)) == tuple(
        r is create_rendered_view for r in order
    )
    assert bool(store.list_sizes("shards")) == bool(status.done)


def test_a_failure_log_is_deleted_when_the_view_is_done(store):
    commit_failure(store, VIEW, "boom \udcff")
    assert read_status(store, [VIEW]).failed == [VIEW]
    commit_view(store, *create_rendered_view(store))
    assert (read_status(store, [VIEW]).done, store.list_sizes("failed")) == ([VIEW], {})


def test_an_existing_shot_is_kept_unless_it_is_damaged(store):
    first = read_shot(store, 0)
    second = dataclasses.replace(first, seed=7)
    assert commit_shot(store, 0, second) == first
    store.write(get_shot_path(0), store.read(get_shot_path(0)).replace(b"60.0", b"61.0"))
    assert read_shot(store, 0) is None
    assert commit_shot(store, 0, second) == read_shot(store, 0) == second


@pytest.mark.parametrize(
    "corrupt",
    [None, lambda d: d[:100], lambda d: b"", lambda d: d.replace(b'"frames": 2', b'"frames": 3')],
)
def test_a_damaged_manifest_is_detected_and_restored(store, corrupt):
    manifest = grow_manifest(store, 5)
    if corrupt:
        store.write(MANIFEST, corrupt(store.read(MANIFEST)))
    else:
        store.delete(MANIFEST)
    with pytest.raises(LumifarmError, match="render again to restore"):
        verify_dataset(store)
    other = dataclasses.replace(manifest, identity="another recipe")
    assert commit_manifest(store, other) == read_manifest(store) == manifest


def test_a_manifest_saved_with_other_line_endings_is_still_intact(store):
    manifest = read_manifest(store)
    store.write(MANIFEST, b"\xef\xbb\xbf" + to_json(manifest, indent=4).replace(b"\n", b"\r\n"))
    assert read_manifest(store) == manifest


def test_another_datasets_manifest_is_detected(store):
    other = dataclasses.replace(read_manifest(store), identity="other")
    store.write(MANIFEST, to_json(other))
    for action in (verify_dataset, lambda store: commit_manifest(store, other)):
        with pytest.raises(LumifarmError, match="belongs to another dataset"):
            action(store)


def test_files_of_unknown_origin_are_not_reused_or_overwritten(store):
    manifest = read_manifest(store)
    store.delete(MANIFEST)
    store.delete(MANIFEST_BACKUP)
    with pytest.raises(LumifarmError, match="but no manifest"):
        commit_manifest(store, manifest)
    shutil.rmtree(store.root / "shots")
    store.write(MANIFEST, b'{"name": "a web app"}')
    with pytest.raises(LumifarmError, match="unknown key"):
        commit_manifest(store, manifest)
    assert store.read(MANIFEST) == b'{"name": "a web app"}'


def test_the_shot_count_only_increases(store):
    assert [grow_manifest(store, shots).shots for shots in (4, 2)] == [4, 4]
