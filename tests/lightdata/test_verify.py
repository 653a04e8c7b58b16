import dataclasses
import json
import shutil

import pytest

from lightdata import Dataset
from lightdata.commit import commit_failure, commit_shot, commit_view, read_manifest, read_shot
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId, get_shot_path, list_views
from lightdata.status import (
    IncompleteDatasetError,
    discard_view,
    mark_view_started,
    read_status,
    require_complete,
)
from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset
from tests.support.synthetic import create_view, write_dataset

VIEW, REJECTED = ViewId(0, 1), ViewId(1, 1)


@pytest.fixture
def store(tmp_path):
    store = LocalStore(write_dataset(tmp_path / "set", shots=2, frames=2, resolution=16))
    record, _ = create_view(read_shot(store, 1), *REJECTED, 16)
    discard_view(store, REJECTED)
    commit_view(store, dataclasses.replace(record, rejection="too dark", frames=()), None)
    return store


def flip_bit(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


def iter_modified_copies(value):
    """Yield every copy of a JSON value with one leaf changed or one entry removed."""
    if not value or not isinstance(value, dict | list):
        yield "x" if value != "x" else "y"
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        for modified in iter_modified_copies(value[key]):
            yield (copy := value.copy(), copy.__setitem__(key, modified))[0]
        yield (copy := value.copy(), copy.pop(key))[0]


def test_an_intact_dataset_passes(store):
    status = verify_dataset(store)
    assert (len(status.done), status.rejected) == (3, {REJECTED: "too dark"})
    assert status.unfinished == status.unexpected_files == []


def test_a_flipped_bit_in_any_member_is_reported(store):
    shard = store.read(VIEW.shard)
    for name, member in Dataset(store.root).read_view(VIEW).record.members.items():
        store.write(VIEW.shard, flip_bit(shard, member.offset + member.size // 2))
        assert verify_dataset(store).damaged == {VIEW: f"{name} does not match its checksum"}


def test_a_flipped_bit_in_headers_or_padding_is_detected(store):
    shard = store.read(VIEW.shard)
    for offset in [*range(0, 1536, 61), len(shard) - 1]:
        store.write(VIEW.shard, flip_bit(shard, offset))
        assert list(verify_dataset(store).damaged) == [VIEW]


@pytest.mark.parametrize("view", [VIEW, REJECTED])
def test_a_record_modified_anywhere_is_detected_without_hashing_shards(store, view):
    original = store.read(view.record)
    modified = [json.dumps(plain).encode() for plain in iter_modified_copies(json.loads(original))]
    assert len(modified) > 50
    for data in [*modified, original[:-1], b"", b"[]", b"\xff", store.read(ViewId(0, 0).record)]:
        (store.root / view.record).write_bytes(data)
        assert list(read_status(store, [view]).damaged) == [view]


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        (VIEW.shard, None),
        (VIEW.shard, lambda data: data[:-512]),
        (VIEW.shard, lambda data: flip_bit(data, 2000)),
        (VIEW.record, None),
        (VIEW.record, lambda data: data.replace(b'"train"', b'"test"')),
        (get_shot_path(0), None),
        (get_shot_path(0), lambda data: data[:50]),
        (get_shot_path(0), lambda data: data.replace(b"60.0", b"61.0")),
    ],
)
def test_damage_affects_one_view_and_is_repaired_by_rendering(store, name, corrupt):
    shot, original = read_shot(store, 0), store.read(name)
    store.write(name, corrupt(original)) if corrupt else store.delete(name)
    (view,) = verify_dataset(store).unfinished
    assert read_status(store, list_views(read_manifest(store))).unfinished == [view]
    assert view not in Dataset(store.root, allow_incomplete=True).view_ids
    discard_view(store, view)
    commit_view(store, *create_view(commit_shot(store, 0, shot), *view, 16))
    assert (verify_dataset(store).unfinished, store.read(name)) == ([], original)


def test_a_shot_with_only_rejected_views_is_checked_too(store):
    discard_view(store, ViewId(1, 0))
    store.delete(get_shot_path(1))
    assert list(verify_dataset(store).damaged) == [REJECTED]


def test_a_view_from_another_dataset_is_detected(store, tmp_path):
    other = write_dataset(tmp_path / "other", shots=1, frames=2, resolution=16, room="hall")
    for name in (VIEW.shard, VIEW.record):
        shutil.copy(other / name, store.root / name)
    assert list(verify_dataset(store).damaged) == [VIEW]


def test_shards_that_would_be_read_twice_or_in_error_are_detected(store):
    for name in ("shards/s000000_v01 copy.tar", REJECTED.shard, "shards/notes.txt"):
        store.write(name, store.read(VIEW.shard))
    status = verify_dataset(store)
    assert status.unexpected_files == ["shards/s000000_v01 copy.tar"]
    assert list(status.damaged) == [REJECTED]


def test_a_file_restored_from_a_copy_clears_the_damage_marker(store):
    shard = store.read(VIEW.shard)
    store.write(VIEW.shard, flip_bit(shard, 2000))
    assert verify_dataset(store).unfinished == [VIEW]
    store.write(VIEW.shard, shard)
    assert (verify_dataset(store).unfinished, store.list_sizes("damaged")) == ([], {})


def test_a_store_failure_is_not_recorded_as_damage(store):
    class FailingStore(LocalStore):
        def read(self, name, *arguments):
            if name == VIEW.shard:
                raise ConnectionError("lost")
            return super().read(name, *arguments)

    with pytest.raises(ConnectionError):
        verify_dataset(FailingStore(store.root))
    assert store.list_sizes("damaged") == {}


def test_a_record_removed_concurrently_is_waiting(store):
    class ConcurrentlyModifiedStore(LocalStore):
        def read_many(self, names):
            self.delete(VIEW.record)
            return super().read_many(names)

    status = read_status(ConcurrentlyModifiedStore(store.root), [ViewId(0, 0), VIEW])
    assert (status.done, status.waiting) == ([ViewId(0, 0)], [VIEW])


@pytest.mark.parametrize(
    ("name", "get_partial_content"),
    [
        (VIEW.shard, None),
        (VIEW.shard, lambda data: data[:1000]),
        (VIEW.shard, lambda data: bytes(len(data))),  # preallocated
        (VIEW.record, lambda data: data[:50]),
        (get_shot_path(0), None),
    ],
)
def test_verify_during_a_copy_hides_no_view_afterward(store, name, get_partial_content):
    original = store.read(name)
    store.write(name, get_partial_content(original)) if get_partial_content else store.delete(name)
    assert verify_dataset(store).damaged
    store.write(name, original)
    assert len(Dataset(store.root)) == 3
    assert read_status(store, list_views(read_manifest(store))).unfinished == []


def test_a_released_marker_counts_only_while_the_view_is_damaged(store):
    store.write(VIEW.damage_marker, b"its shard is missing")
    assert VIEW in Dataset(store.root).view_ids
    store.write(VIEW.shard, flip_bit(store.read(VIEW.shard), 2000))
    with pytest.raises(LumifarmError, match=VIEW.key):
        Dataset(store.root)
    assert VIEW not in Dataset(store.root, allow_incomplete=True).view_ids


def test_a_started_view_is_not_failed(store):
    discard_view(store, VIEW)
    commit_failure(store, VIEW, "Blender was stopped, or crashed, while it rendered this view")
    status = read_status(store, [VIEW])
    assert (status.failed, status.waiting, status.started) == ([], [VIEW], [VIEW])
    commit_failure(store, VIEW, "ValueError")
    assert read_status(store, [VIEW]).failed == [VIEW]
    mark_view_started(store, VIEW)
    status = read_status(store, [VIEW])
    assert (status.failed, status.waiting, status.started) == ([], [VIEW], [VIEW])


@pytest.mark.parametrize(
    ("name", "kept_size", "problem", "view_count"),
    [
        (VIEW.shard, None, "is missing", 2),
        (VIEW.shard, 1000, "is truncated", 2),
        (get_shot_path(0), None, "is missing", 1),
    ],
)
def test_an_incomplete_copy_is_an_error_also_after_verify(
    store, name, kept_size, problem, view_count
):
    store.write(name, store.read(name)[:kept_size]) if kept_size else store.delete(name)
    with pytest.raises(IncompleteDatasetError, match=f"{name} {problem}"):
        require_complete(store)
    verify_dataset(store)
    with pytest.raises(IncompleteDatasetError, match=f"{name} {problem}.*allow_incomplete"):
        Dataset(store.root)
    assert len(Dataset(store.root, allow_incomplete=True)) == view_count
    assert len(Dataset(store.root, "test")) == 1


def test_a_dataset_that_is_still_rendering_is_complete(store):
    discard_view(store, ViewId(0, 0))
    store.delete(VIEW.record)  # its shard is published first
    require_complete(store)
    assert Dataset(store.root).view_ids == [ViewId(1, 0)]
