"""Resolves a recipe's entries to prepared directories: path matching, the cache and batches.

`farm` does not import `assets` or `fixtures`. The names that it needs are exported here.
"""

from ..assets.credit_parser import read_credit
from ..assets.errors import AssetCacheError, MachineFaultError
from ..assets.hashing import hash_code
from ..assets.path_resolution import read_gltf_document
from ..assets.record import get_blender_version
from ..fixtures.record import THUMBNAIL_FILE, is_prepared, read_fixture
from .integrity import validate_prepared_directory

__all__ = [
    "THUMBNAIL_FILE",
    "AssetCacheError",
    "MachineFaultError",
    "get_blender_version",
    "hash_code",
    "is_prepared",
    "read_credit",
    "read_fixture",
    "read_gltf_document",
    "validate_prepared_directory",
]
