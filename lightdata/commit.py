"""Writing to a dataset. The first valid write of a name wins, so drivers need no lock."""

import contextlib
import dataclasses
import json
import tarfile
from typing import TypeVar

from .errors import LumifarmError
from .layout import MANIFEST, MANIFEST_BACKUP, RECORDS, SHARDS, SHOTS, ViewId, get_shot_path
from .records import Manifest, Shot, ViewRecord
from .redaction import redact_shared_text
from .schema import (
    from_json,
    from_plain,
    from_versioned_plain,
    parse_intact_json,
    to_json,
    to_plain,
)
from .shards import index_shard
from .storage.base import Store
from .storage.local import LocalStore

T = TypeVar("T")


def read_intact(store: Store, name: str, cls: type[T]) -> T | None:
    """Return a stored record, or None if it is missing, truncated or modified."""
    try:
        plain = parse_intact_json(store.read(name))
    except (FileNotFoundError, NotADirectoryError):
        return None
    return from_versioned_plain(cls, plain, f"{store.location}/{name}") if plain else None


def read_manifest(store: Store) -> Manifest:
    if manifest := read_intact(store, MANIFEST, Manifest):
        return manifest
    file_sizes = _list_root_files(store)
    problem = "is modified or truncated" if MANIFEST in file_sizes else "is missing"
    if read_intact(store, MANIFEST_BACKUP, Manifest):
        raise LumifarmError(f"{store.location}/{MANIFEST} {problem}; render again to restore it")
    if MANIFEST not in file_sizes:
        cause = f"it has no {MANIFEST}"
        if isinstance(store, LocalStore) and not store.root.is_dir():
            cause = "it is a file" if store.root.exists() else "there is no such directory"
        raise LumifarmError(f"{store.location} is not a dataset: {cause}")
    # may raise a more specific error
    from_json(Manifest, store.read(MANIFEST), f"{store.location}/{MANIFEST}")
    raise LumifarmError(f"{store.location}/{MANIFEST} {problem}; restore it from a copy")


def commit_manifest(store: Store, manifest: Manifest) -> Manifest:
    """Create the manifest, or return the existing one, restored from its backup if damaged."""
    # List these before reading the manifest, since another driver writes them after it.
    has_files = any(store.list_sizes(directory) for directory in (SHOTS, RECORDS, SHARDS))
    if not has_files:
        store.create(MANIFEST, to_json(manifest, indent=1))
    stored = read_intact(store, MANIFEST, Manifest)
    backup = read_intact(store, MANIFEST_BACKUP, Manifest)
    if stored is None and backup is not None:
        store.write(MANIFEST, to_json(backup, indent=1))
    elif stored is None and MANIFEST not in _list_root_files(store):
        raise LumifarmError(f"{store.location} contains shots or shards but no {MANIFEST}")
    stored = read_manifest(store)
    if has_files:
        validate_backup(store, stored)
    if backup != stored:
        store.write(MANIFEST_BACKUP, to_json(stored, indent=1))
    return stored


def validate_backup(store: Store, manifest: Manifest) -> None:
    backup = read_intact(store, MANIFEST_BACKUP, Manifest)
    if backup and backup.identity != manifest.identity:
        raise LumifarmError(
            f"{store.location}/{MANIFEST} belongs to another dataset; "
            "delete it and render again to restore it"
        )


def grow_manifest(store: Store, shots: int) -> Manifest:
    """Increase the dataset's shot count to at least `shots`."""
    manifest = read_manifest(store)
    if shots > manifest.shots:
        manifest = dataclasses.replace(manifest, recipe=manifest.recipe | {"shots": shots})
        replace_manifest(store, manifest)
    return manifest


def replace_manifest(store: Store, manifest: Manifest) -> None:
    for name in (MANIFEST, MANIFEST_BACKUP):
        store.write(name, to_json(manifest, indent=1))


def read_shot(store: Store, index: int) -> Shot | None:
    """Return None if the shot is missing or damaged. Sampling it again reproduces it."""
    shot = read_intact(store, get_shot_path(index), Shot)
    return shot and dataclasses.replace(shot, checksum="")


def commit_shot(store: Store, index: int, shot: Shot) -> Shot:
    """Store `shot` unless a valid one exists, and return the stored shot."""
    data = to_json(shot)
    if not store.create(get_shot_path(index), data):
        if existing := read_shot(store, index):
            return existing
        store.write(get_shot_path(index), data)
    # Round-trip through JSON, so that this run and later runs render from identical values.
    return dataclasses.replace(from_json(Shot, data, get_shot_path(index)), checksum="")


def commit_view(store: Store, record: ViewRecord, shard: bytes | None) -> ViewRecord:
    """Publish a view's shard (None if it was rejected), then the record that marks it done.

    Safe to repeat after a failure, and while another driver commits the same view.
    """
    view = ViewId(record.shot, record.view)
    if shard is not None:
        record = index_shard(record, shard)
        if not store.create(view.shard, shard):
            record = _reuse_or_replace_shard(store, record, shard)
    if not store.create(view.record, to_json(record)):
        existing = read_intact(store, view.record, ViewRecord)
        if existing and (
            existing.rejection or record.rejection or existing.sha256 == record.sha256
        ):
            record = existing
        else:
            store.write(view.record, to_json(record))
    if record.rejection:
        store.delete(view.shard)  # another device may have just accepted this view
    store.delete(view.failure_log)
    return record


def commit_failure(store: Store, view: ViewId, log: str) -> None:
    """Mark a view as failed. The next run retries it."""
    store.write(view.failure_log, redact_shared_text(log).encode(errors="replace"))


def _list_root_files(store: Store) -> dict[str, int]:
    try:
        return store.list_sizes("")
    except NotADirectoryError:
        return {}


def _reuse_or_replace_shard(store: Store, record: ViewRecord, shard: bytes) -> ViewRecord:
    """Return the record for another run's shard, or replace that shard if it is invalid.

    GPU renders of the same view differ in their bytes.
    """
    view = ViewId(record.shot, record.view)
    with contextlib.suppress(tarfile.TarError, FileNotFoundError):
        existing_shard = store.read(view.shard)
        existing_record = index_shard(record, existing_shard)
        is_complete = len(existing_shard) % tarfile.RECORDSIZE == 0
        if is_complete and existing_record.members.keys() == record.members.keys():
            return _apply_shard_metadata(existing_record, existing_shard)
    store.write(view.shard, shard)
    return record


def _apply_shard_metadata(record: ViewRecord, shard: bytes) -> ViewRecord:
    """Return `record` with the measured values from the JSON members of `shard`."""
    view = ViewId(record.shot, record.view)
    plain = to_plain(record)
    for index, frame in enumerate(plain["frames"]):
        member = record.members[f"{view.get_frame_key(index)}.json"]
        metadata = json.loads(shard[member.offset : member.offset + member.size])
        frame.update({name: metadata[name] for name in frame})
        plain.update({name: metadata[name] for name in ("ambient_scale", "denoised")})
    return from_plain(ViewRecord, plain, view.shard)
