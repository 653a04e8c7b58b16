"""Verifies every byte of a dataset against its records."""

from collections.abc import Callable
from functools import lru_cache, partial

from .commit import read_manifest, read_shot, validate_backup
from .concurrency import open_thread_pool
from .damage import MISSING_SHARD_REASON, find_damage, format_shot_damage
from .layout import DAMAGED, SHARDS, ViewId, list_views
from .status import DatasetStatus, read_status
from .storage.base import Store


def verify_dataset(
    store: Store, on_view: Callable[[int, int], None] = lambda done, total: None
) -> DatasetStatus:
    """Hash every file and mark damaged views, which the next render replaces.

    A store failure raises OSError and writes no markers, since it is not evidence of damage.
    """
    # before the manifest, which another driver may extend
    shards = store.list_sizes(SHARDS)
    manifest = read_manifest(store)
    validate_backup(store, manifest)
    views = list_views(manifest)
    status = read_status(store, views, use_damage_markers=False)
    complete = sorted([*status.done, *status.rejected])
    read_cached_shot = lru_cache(partial(read_shot, store))

    def check_view(view: ViewId) -> tuple[str, bool]:
        shot = read_cached_shot(view.shot)
        return find_damage(store, view, shot), shot is None

    views_by_missing_shot: dict[int, ViewId] = {}
    with open_thread_pool() as pool:
        results = zip(complete, pool.map(check_view, complete), strict=True)
        for count, (view, (reason, is_shot_missing)) in enumerate(results, 1):
            if reason:
                status.damaged[view] = reason
            if is_shot_missing:
                views_by_missing_shot.setdefault(view.shot, view)
            on_view(count, len(complete))
    damaged_shots = {view.shot for view in status.damaged}
    for shot, view in views_by_missing_shot.items():
        if shot not in damaged_shots:  # rendering any one of its views stores the shot again
            status.damaged[view] = format_shot_damage(shot)

    status.exclude_damaged_views()
    expected_shards = {view.shard for view in views}
    status.unexpected_files = sorted(
        name for name in shards.keys() - expected_shards if name.endswith(".tar")
    )
    try:
        _update_damage_markers(store, status)
    except TimeoutError:
        raise
    except OSError as error:  # a read-only copy can still be checked
        suffix = f" (not marked, so render will not replace it: {error.strerror or error})"
        status.damaged = {view: reason + suffix for view, reason in status.damaged.items()}
    return status


def _update_damage_markers(store: Store, status: DatasetStatus) -> None:
    for view, reason in status.damaged.items():
        if reason != MISSING_SHARD_REASON:  # every reader detects this, and a copy may be running
            store.write(view.damage_marker, reason.encode(errors="replace"))
    damage_markers = store.list_sizes(DAMAGED)
    for view in (*status.done, *status.rejected):
        if view.damage_marker in damage_markers:  # its files were restored from a copy
            store.delete(view.damage_marker)
