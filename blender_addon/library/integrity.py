"""Checks a prepared directory against the checksums in its record."""

from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.filesystem import get_cache_directory
from lightdata.schema import parse_intact_json

from ..assets.errors import AssetCacheError
from ..assets.record import HDRI_FILE, ROOM_FILE
from ..fixtures.record import MODEL_FILE
from .cache import Cache
from .records import get_record_path, read_asset_record

_RENDERED_FILES = {"room": ROOM_FILE, "hdri": HDRI_FILE, "fixture": MODEL_FILE, "prop": MODEL_FILE}


def validate_prepared_directory(directory: Path) -> None:
    """Raise AssetCacheError if a file that rendering reads is missing, truncated or changed.

    A large file is hashed again only if its size or timestamps have changed. A directory in the
    cache is leased until this process exits.
    """
    cache = Cache(get_cache_directory())
    cache.lease.add_path(directory)
    try:
        record, record_path = read_asset_record(directory), get_record_path(directory)
        if record.checksum and parse_intact_json(record_path.read_bytes()) is None:
            raise LumifarmError(f"{record_path.name} was modified")
        name = _RENDERED_FILES[record.kind]
        if not (directory / name).is_file():
            raise LumifarmError(f"{name} is missing")
        # A record from release 0.1.0 has no file hashes.
        if name in record.files and not cache.has_hash(directory / name, record.files[name]):
            raise LumifarmError(f"{name} is truncated or was modified")
    except (LumifarmError, OSError) as error:
        raise AssetCacheError(f"the prepared directory {directory} is damaged: {error}") from None
