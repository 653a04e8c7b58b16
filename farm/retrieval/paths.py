"""The URLs of Objaverse's files, and the local cache directories."""

import os
from collections.abc import Iterable
from pathlib import Path

from blender_addon.library import get_blender_version, hash_code
from blender_addon.process.client import get_package_directory
from lightdata.filesystem import get_cache_directory
from lightdata.hashing import hash_json

GITHUB_URL = "https://github.com"
_THUMBNAIL_HOST_URL = "https://media.sketchfab.com"


def get_hub_url() -> str:
    return (os.environ.get("HF_ENDPOINT", "").strip() or "https://huggingface.co").rstrip("/")


def get_dataset_url(dataset: str, file: str) -> str:
    return f"{get_hub_url()}/datasets/allenai/{dataset}/resolve/main/{file}"


def is_thumbnail_url(url: str) -> bool:
    """The index may contain any URL. Only Sketchfab's host and the user's mirror are allowed."""
    return url.startswith((f"{_THUMBNAIL_HOST_URL}/", f"{get_hub_url()}/"))


def get_retrieval_cache_directory() -> Path:
    return get_cache_directory() / "retrieval"


def get_preview_cache_directory(entries: Iterable[str], preview_size: int) -> Path:
    """Return the directory in which `rank` prepares `entries`: files, directories or patterns."""
    paths = [str(Path(entry).expanduser().absolute()) for entry in entries]
    packages = ("blender_addon", "scenes", "lightdata")
    code_hashes = [hash_code(get_package_directory(name)) for name in packages]
    return (
        get_retrieval_cache_directory()
        / "previews"
        / hash_json(paths, preview_size, code_hashes, get_blender_version())[:16]
    )
