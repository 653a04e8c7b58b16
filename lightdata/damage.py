"""Checks every byte of one view against its record and its shot."""

from .commit import read_intact, read_shot
from .hashing import hash_bytes
from .layout import ViewId, get_shot_path
from .records import Shot, ViewRecord
from .shards import is_member_intact
from .storage.base import Store

MISSING_SHARD_REASON = "its shard is missing"


def format_shot_damage(shot: int) -> str:
    return f"{get_shot_path(shot)} is missing or modified"


def confirm_damage(store: Store, view: ViewId) -> str:
    """Check a view that has a damage marker again, and return its damage or "".

    A marker alone is no evidence: a copy may have completed or restored the files since.
    """
    try:
        marked_reason = store.read(view.damage_marker).decode(errors="replace")
    except FileNotFoundError:  # another driver is rendering the view again
        return ""
    shot = read_shot(store, view.shot)
    if marked_reason == format_shot_damage(view.shot):  # the shard need not be hashed
        return "" if shot else marked_reason
    return find_damage(store, view, shot)


def find_damage(store: Store, view: ViewId, shot: Shot | None) -> str:
    record = read_intact(store, view.record, ViewRecord)
    if record is None:
        return "its record is missing or modified"
    if shot and not _matches_shot(record, shot):
        return f"its record does not match {get_shot_path(view.shot)}"
    if record.rejection:
        return ""
    try:
        shard = store.read(view.shard)
    except FileNotFoundError:
        return MISSING_SHARD_REASON
    if hash_bytes(shard) == record.sha256:
        return ""
    modified = [
        name for name, member in record.members.items() if not is_member_intact(member, shard)
    ]
    suffix = f" (and {len(modified) - 1} more)" if len(modified) > 1 else ""
    return f"{modified[0] if modified else 'its shard'}{suffix} does not match its checksum"


def _matches_shot(record: ViewRecord, shot: Shot) -> bool:
    """Return False for valid files that were copied from another shot or dataset."""
    if (record.room, record.mover, record.split) != (shot.room, shot.mover, shot.split):
        return False
    return bool(record.rejection) or (
        (record.camera,) == shot.cameras[record.view : record.view + 1]
        and tuple(frame.pose for frame in record.frames) == shot.poses
    )
