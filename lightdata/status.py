"""The completion state of views. Only a view with a damage marker has its shard read."""

import contextlib
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .commit import read_manifest
from .concurrency import open_thread_pool
from .damage import MISSING_SHARD_REASON, confirm_damage
from .errors import LumifarmError
from .layout import (
    DAMAGED,
    FAILED,
    MANIFEST,
    RECORDS,
    SHARDS,
    SHOTS,
    STARTED,
    ViewId,
    get_shot_path,
    list_views,
)
from .schema import parse_intact_json
from .storage.base import UNKNOWN_SIZE, Store, is_http_url

_FILES_PER_READ = 512
_ABANDONED_AFTER_SECONDS = 3600
_MAX_LISTED_FILES = 5
# Lumifarm 0.1 marked a started view with this failure log.
_LEGACY_START_LOG = b"Blender was stopped, or crashed, while it rendered this view"


class IncompleteDatasetError(LumifarmError):
    """Files that a dataset's records name are missing or truncated."""

    _REMEDY = (
        ". Finish the copy, run `lumifarm verify` and render again, "
        "or skip those views with --allow-incomplete (allow_incomplete=True in Python)"
    )

    @property
    def problem(self) -> str:
        """The message without the remedy."""
        return str(self).removesuffix(self._REMEDY)

    @classmethod
    def from_views(cls, store: Store, reasons: Mapping[ViewId, str]) -> "IncompleteDatasetError":
        problems = list(dict.fromkeys(reasons.values()))
        listing = ", ".join(problems[:_MAX_LISTED_FILES])
        if len(problems) > _MAX_LISTED_FILES:
            listing += f" and {len(problems) - _MAX_LISTED_FILES:,} more"
        return cls(
            f"{store.location} is incomplete, in {len(reasons):,} of its rendered views: "
            f"{listing}{cls._REMEDY}"
        )


@dataclass
class DatasetStatus:
    done: list[ViewId] = field(default_factory=list)
    rejected: dict[ViewId, str] = field(default_factory=dict)  # complete, with the reason
    damaged: dict[ViewId, str] = field(default_factory=dict)
    failed: list[ViewId] = field(default_factory=list)
    waiting: list[ViewId] = field(default_factory=list)
    # The waiting views that are being rendered, or that a crash or a kill interrupted.
    started: list[ViewId] = field(default_factory=list)
    # Shards that belong to no view. Only `verify_dataset` sets this.
    unexpected_files: list[str] = field(default_factory=list)

    @property
    def unfinished(self) -> list[ViewId]:
        return sorted([*self.damaged, *self.failed, *self.waiting])

    def exclude_damaged_views(self) -> None:
        """Remove the views in `damaged` from `done` and `rejected`."""
        self.done = [view for view in self.done if view not in self.damaged]
        self.rejected = {
            view: reason for view, reason in self.rejected.items() if view not in self.damaged
        }


def read_status(
    store: Store, views: Sequence[ViewId], use_damage_markers: bool = True
) -> DatasetStatus:
    # List records first: a shard is published before its record, possibly between listings.
    records = _list_files(store, RECORDS, (view.record for view in views))
    shards = _list_files(store, SHARDS, (view.shard for view in views))
    status = DatasetStatus()
    if use_damage_markers:
        status.damaged = find_marked_damage(store, views)
    unmarked = [view for view in views if view not in status.damaged]
    unrecorded = [view for view in unmarked if view.record not in records]
    logs = _list_files(store, FAILED, (view.failure_log for view in unrecorded))
    start_markers = _list_files(store, STARTED, (view.start_marker for view in unrecorded))
    for view in unrecorded:
        is_started = view.start_marker in start_markers or (
            logs.get(view.failure_log) in (len(_LEGACY_START_LOG), UNKNOWN_SIZE)
            and _read_if_exists(store, view.failure_log) == _LEGACY_START_LOG
        )
        if is_started:
            status.started.append(view)
        is_failed = view.failure_log in logs and not is_started
        (status.failed if is_failed else status.waiting).append(view)
    recorded = [view for view in unmarked if view.record in records]
    for view, data in zip(recorded, read_files(store, [v.record for v in recorded]), strict=True):
        _classify_view(status, view, data, shards.get(view.shard))
    return status


def find_marked_damage(store: Store, views: Sequence[ViewId]) -> dict[ViewId, str]:
    """Return the reason for each of `views` that has a damage marker and is still damaged."""
    markers = _list_files(store, DAMAGED, (view.damage_marker for view in views))
    marked = [view for view in views if view.damage_marker in markers]
    with open_thread_pool() as pool:
        reasons = pool.map(lambda view: confirm_damage(store, view), marked)
        return {view: reason for view, reason in zip(marked, reasons, strict=True) if reason}


def scan_views(store: Store, views: Sequence[ViewId]) -> tuple[list[ViewId], dict[ViewId, str]]:
    """Return the views that have all their files, and what each incomplete view lacks.

    A view without a record is in neither, since it is not rendered yet. To stay fast on a large
    dataset, this reads a record only if its shard is absent or has a size that no tar has.
    """
    # List records first: a record is published after its shot and its shard.
    records = _list_files(store, RECORDS, (view.record for view in views))
    recorded = [view for view in views if view.record in records]
    shards = _list_files(store, SHARDS, (view.shard for view in recorded))
    shots = _list_files(store, SHOTS, {get_shot_path(view.shot) for view in recorded})
    complete, suspect, incomplete = [], [], {}
    for view in recorded:
        size = shards.get(view.shard)
        if not size or (size != UNKNOWN_SIZE and size % tarfile.RECORDSIZE):
            suspect.append(view)
        elif shots.get(get_shot_path(view.shot)):
            complete.append(view)
        else:
            incomplete[view] = f"{get_shot_path(view.shot)} is missing"
    for view, data in zip(suspect, read_files(store, [v.record for v in suspect]), strict=True):
        if data is None:  # another driver is rendering the view again
            continue
        record, size = parse_intact_json(data) or {}, shards.get(view.shard)
        if not record.get("rejection") and size is None:
            incomplete[view] = f"{view.shard} is missing"
        elif size is not None and size < record.get("size", size + 1):
            incomplete[view] = f"{view.shard} is truncated"
        elif not shots.get(get_shot_path(view.shot)):
            incomplete[view] = f"{get_shot_path(view.shot)} is missing"
        elif not record.get("rejection"):
            complete.append(view)
    return sorted(complete), dict(sorted(incomplete.items()))


def require_complete(store: Store, views: Sequence[ViewId] | None = None) -> None:
    """Raise IncompleteDatasetError if one of `views` has a record but lacks its shard or shot."""
    _, incomplete = scan_views(store, list_views(read_manifest(store)) if views is None else views)
    if incomplete:
        raise IncompleteDatasetError.from_views(store, incomplete)


def mark_view_started(store: Store, view: ViewId) -> None:
    """Write `view.start_marker`. The caller deletes it, so it outlives only a crash or a kill."""
    store.write(view.start_marker, b"started\n")


def read_files(store: Store, names: Sequence[str]) -> Iterator[bytes | None]:
    """Read small files in batches.

    Yields None for a missing file, as when another driver is rendering its view again.
    """
    for start in range(0, len(names), _FILES_PER_READ):
        batch = names[start : start + _FILES_PER_READ]
        try:
            yield from store.read_many(batch)
        except FileNotFoundError:
            yield from (_read_if_exists(store, name) for name in batch)


def discard_view(store: Store, view: ViewId) -> None:
    """Delete a damaged view's files. The marker is deleted last, so interruption is safe."""
    for name in (view.record, view.shard, view.damage_marker):
        store.delete(name)


def remove_temporary_files(store: Store, older_than: float = _ABANDONED_AFTER_SECONDS) -> None:
    """Remove the partial files of killed runs. They only waste space, so errors are ignored."""
    with contextlib.suppress(OSError):
        for directory in ("", SHOTS, SHARDS, RECORDS, FAILED, DAMAGED, STARTED):
            store.remove_temporary_files(directory, older_than)


def _list_files(store: Store, directory: str, candidates: Iterable[str]) -> dict[str, int]:
    """Like `store.list_sizes`, but probes `candidates` on an HTTP server that has no indexes."""
    sizes = store.list_sizes(directory)
    if sizes or not is_http_url(store.url) or MANIFEST in store.list_sizes(""):
        return sizes
    names = list(candidates)
    with open_thread_pool() as pool:
        prefixes = pool.map(lambda name: _read_if_exists(store, name, size=1), names)
        return {
            name: UNKNOWN_SIZE
            for name, prefix in zip(names, prefixes, strict=True)
            if prefix is not None
        }


def _read_if_exists(store: Store, name: str, size: int | None = None) -> bytes | None:
    try:
        return store.read(name, 0, size)
    except FileNotFoundError:
        return None


def _classify_view(
    status: DatasetStatus, view: ViewId, data: bytes | None, shard_size: int | None
) -> None:
    record = parse_intact_json(data or b"")
    if data is None:
        status.waiting.append(view)
    elif record is None:
        status.damaged[view] = "its record is modified or truncated"
    elif [record.get("shot"), record.get("view")] != list(view):
        status.damaged[view] = "its record belongs to another view"
    elif record["rejection"] and shard_size is not None:
        status.damaged[view] = "it was rejected, yet has a shard"
    elif record["rejection"]:
        status.rejected[view] = record["rejection"]
    elif shard_size is None:
        status.damaged[view] = MISSING_SHARD_REASON
    elif shard_size not in (record["size"], UNKNOWN_SIZE):
        status.damaged[view] = f"its shard has {shard_size} bytes instead of {record['size']}"
    else:
        status.done.append(view)
