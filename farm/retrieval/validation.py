"""Validates a downloaded model before Blender opens it."""

import re
from collections.abc import Collection
from pathlib import Path

from blender_addon.library import read_credit, read_gltf_document
from lightdata.errors import LumifarmError
from lightdata.records import Credit

from .licenses import get_spdx_id
from .text import sanitize_text

_DATA_URI = re.compile(r"data:[^,]*;base64,")


def validate_model(path: Path, index_credit: Credit, allowed_licenses: Collection[str]) -> Credit:
    """Return the model's credit. Raise LumifarmError if its license or contents are not allowed."""
    try:
        document = read_gltf_document(path)
        resources = [*document.get("buffers", ()), *document.get("images", ())]
        has_external_files = any(
            "uri" in resource and not _DATA_URI.match(resource["uri"]) for resource in resources
        )
    except (TypeError, AttributeError, RecursionError):
        document = {}
    if not document:
        raise LumifarmError("the file is not a valid GLB")
    if has_external_files:  # Blender would pack any local file that the model references
        raise LumifarmError("the GLB references external files")
    file_credit = read_credit(path)
    if not file_credit.licence:
        return index_credit
    # Repositories often contain third-party models, which the repository's license does not cover.
    if (license_id := get_spdx_id(file_credit.licence)) not in allowed_licenses:
        raise LumifarmError(
            f"the file's license is {sanitize_text(file_credit.licence)}, which is not allowed"
        )
    if license_id == index_credit.licence and index_credit.url.startswith("https://sketchfab.com/"):
        return index_credit
    author = sanitize_text(file_credit.author) or index_credit.author
    return Credit(index_credit.title, author, license_id, index_credit.url)
