"""Creates a dataset of any size without rendering, and with little disk space."""

import json
from pathlib import Path

from lightdata import Dataset
from lightdata.commit import grow_manifest
from lightdata.layout import ViewId, get_shot_path, list_views
from lightdata.schema import compute_checksum


def replicate_shot(directory: Path, shots: int) -> None:
    """Extend a dataset of one finished shot to `shots`, with hard links to its files."""
    store = Dataset(directory).store
    for shot in range(1, shots):
        (directory / get_shot_path(shot)).hardlink_to(directory / get_shot_path(0))
    for index, view in enumerate(list_views(grow_manifest(store, shots))):
        if view.shot:
            original = ViewId(0, view.view)
            text = store.read(original.record).decode().replace(original.key, view.key)
            record = json.loads(text) | {"shot": view.shot, "seconds": 60, "finished": index * 10}
            record["checksum"] = compute_checksum(record)
            (directory / view.record).write_text(json.dumps(record))
            (directory / view.shard).hardlink_to(directory / original.shard)
