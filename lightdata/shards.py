"""One view as one uncompressed tar, in the layout that the `webdataset` package reads."""

import dataclasses
import io
import tarfile
from collections.abc import Mapping
from typing import Any

from .hashing import hash_bytes
from .layout import ViewId
from .records import Member, ViewRecord
from .schema import to_json, to_plain

# Encoded images by frame number (None for the plate), then by suffix such as "ambient.exr".
ViewImages = Mapping[int | None, Mapping[str, bytes]]


def pack_shard(record: ViewRecord, images: ViewImages, resolution: int) -> bytes:
    """Return the view's shard. Each header has its member's checksum, for self-validation."""
    view = ViewId(record.shot, record.view)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as shard:
        for frame, files in images.items():
            metadata = to_json(_build_frame_metadata(record, frame, resolution))
            for suffix, data in {**files, "json": metadata}.items():
                header = tarfile.TarInfo(f"{view.get_frame_key(frame)}.{suffix}")
                header.size = len(data)
                header.pax_headers = {"comment": hash_bytes(data)}
                shard.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


def index_shard(record: ViewRecord, shard: bytes) -> ViewRecord:
    """Return `record` with the shard's offsets and checksums. Raises TarError if invalid."""
    members = {}
    with tarfile.open(fileobj=io.BytesIO(shard), mode="r:") as archive:
        for header in archive:
            member = Member(header.offset_data, header.size, header.pax_headers.get("comment", ""))
            if not is_member_intact(member, shard):
                raise tarfile.ReadError(f"{header.name} does not match its checksum")
            members[header.name] = member
    return dataclasses.replace(record, size=len(shard), sha256=hash_bytes(shard), members=members)


def is_member_intact(member: Member, shard: bytes) -> bool:
    return (
        hash_bytes(memoryview(shard)[member.offset : member.offset + member.size]) == member.sha256
    )


def _build_frame_metadata(record: ViewRecord, frame: int | None, resolution: int) -> dict[str, Any]:
    assert record.camera is not None
    return {
        "key": ViewId(record.shot, record.view).get_frame_key(frame),
        "shot": record.shot,
        "view": record.view,
        "frame": frame,
        "split": record.split,
        "room": record.room,
        "kind": record.kind,
        record.kind: record.mover,
        "mount": record.mount,
        "seed": record.seed,
        "resolution": resolution,
        "camera": {
            **to_plain(record.camera),
            "intrinsics": record.camera.compute_intrinsics(resolution),
        },
        "ambient": record.ambient,
        "ambient_scale": record.ambient_scale,
        "denoised": record.denoised,
        **({} if frame is None else to_plain(record.frames[frame])),
    }
