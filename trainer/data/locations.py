"""Validating and opening the locations that `--data` names. This module needs no torch."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from lightdata.commit import read_manifest
from lightdata.errors import LumifarmError
from lightdata.layout import MANIFEST, RECORDS, SHARDS
from lightdata.reader import Dataset
from lightdata.records import Split
from lightdata.redaction import redact_location
from lightdata.storage.base import open_store
from trainer.data.checked_dataset import CheckedDataset
from trainer.data.config import DatasetChecks
from trainer.data.photo_pairs import PhotoPair, find_pairs

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]


def validate_locations(locations: Sequence[Location]) -> list[str]:
    """Reject locations that hold no data. Return the identities of those that are datasets."""
    datasets = [location for location in locations if not find_photo_pairs(location)]
    return [read_manifest(open_store(location)).identity for location in datasets]


def validate_eval_location(location: Location) -> None:
    """Reject a location that has neither photo pairs nor test shots."""
    if find_photo_pairs(location):
        return
    manifest = read_manifest(open_store(location))
    if all(manifest.get_split(shot) == "train" for shot in range(manifest.shots)):
        raise LumifarmError(
            f"{redact_location(location)} has no test shots, and training shots are never scored; "
            "raise `shots` in its recipe and render again, with a test_share above 0"
        )


def find_photo_pairs(location: Location) -> list[PhotoPair]:
    """Return the photo pairs in a directory, or an empty list if it may be a dataset."""
    if "://" in os.fspath(location):
        return []
    directory = Path(location).expanduser()
    is_dataset = (directory / MANIFEST).exists() or (directory / SHARDS).exists()
    if is_dataset or not directory.is_dir() or not os.fspath(location).strip():
        return []
    if pairs := find_pairs(directory):
        return pairs
    raise LumifarmError(
        f"{location} holds neither a dataset's {MANIFEST} nor directories of photo pairs"
    )


def open_split(
    location: Location, split: Split, checks: DatasetChecks, pinned_views: str | None = None
) -> CheckedDataset:
    """Open a split's finished views, or only those in `pinned_views`, from `format_view_keys`.

    A run pins the views that it began with, so that it resumes exactly while the dataset grows.
    """
    dataset, name = CheckedDataset(location, checks).select_split(split), redact_location(location)
    manifest, view_count = dataset.manifest, len(dataset)
    if dataset.incomplete_views:
        log.warning(f"Skipping {len(dataset.incomplete_views):,} incomplete views of {name}")
    if pinned_views is None:
        planned_count = sum(map(manifest.count_views, range(manifest.shots)))
        if (done_count := len(dataset.store.list_sizes(RECORDS))) < planned_count:
            log.warning(
                f"{name} is unfinished: {done_count:,} of its {planned_count:,} views are done"
            )
        return dataset
    keys = set(pinned_views.split())
    dataset.view_ids = [view for view in dataset.view_ids if view.key in keys]
    if missing_keys := keys - {view.key for view in dataset.view_ids}:
        raise LumifarmError(
            f"{name} lacks the view {min(missing_keys)}, which the run was trained on; "
            "render again to restore it"
        )
    if len(dataset) < view_count:
        log.warning(f"{name} has grown; the run uses only the views that it began with")
    return dataset


def format_view_keys(dataset: Dataset) -> str:
    return " ".join(view.key for view in dataset.view_ids)
