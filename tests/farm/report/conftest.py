import dataclasses

import pytest

from lightdata import Dataset
from lightdata.commit import commit_failure, commit_view
from lightdata.layout import MANIFEST, ViewId
from lightdata.records import Asset, Credit
from lightdata.schema import to_json
from tests.support.synthetic import write_dataset

MARKUP = '</script><img src=x onerror="window.ran=1">{{7*7}} [a](b) |*é_ `\\(&amp;'


def update_view_record(dataset, view, **changes):
    record = dataclasses.replace(dataset.read_view(view).record, **changes)
    dataset.store.write(view.record, to_json(record))


@pytest.fixture
def dataset_directory(tmp_path):
    """Shot 1 is the test shot, and shot 2 moves a prop."""
    return write_dataset(tmp_path / "dataset", shots=3, prop_shots=(2,))


@pytest.fixture(scope="session")
def faulty_dataset_directory(tmp_path_factory):
    """Has markup in every user-supplied string. Of 8 views, one is rejected and one has failed."""
    directory = tmp_path_factory.mktemp("faulty") / "a <b> #1 é%20"
    dataset = Dataset(write_dataset(directory, prop_shots=(2,), room=MARKUP))
    store = dataset.store
    assets = (
        Asset("room", MARKUP, "room.blend", "0", credit=Credit(*[MARKUP] * 3, "javascript:ran=1")),
        Asset(
            "fixture", "disc", "disc.glb", "1", credit=Credit("", "Ann", "CC0", "https://a.test")
        ),
        Asset("prop", "puck", "puck.glb", "2"),
    )
    manifest = dataclasses.replace(dataset.manifest, assets=assets, notices=(MARKUP,))
    store.write(MANIFEST, to_json(manifest))

    rejected, failed = ViewId(3, 0), ViewId(3, 1)
    record = dataclasses.replace(dataset.read_view(rejected).record, rejection=f"dark {MARKUP}")
    for name in (rejected.record, failed.record, failed.shard):
        store.delete(name)
    commit_view(store, record, None)
    commit_failure(store, failed, f"Traceback\nValueError: {MARKUP}\n")

    first_frame, *other_frames = dataset.read_view(ViewId(0, 1)).record.frames
    frames = (dataclasses.replace(first_frame, problem=f"hidden {MARKUP}"), *other_frames)
    update_view_record(dataset, ViewId(0, 1), frames=frames, mover=MARKUP)
    return directory
