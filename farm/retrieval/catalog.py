"""The index of Objaverse-XL, as one table for each source.

Every value that becomes part of a path or URL is validated here against its expected format.
"""

import contextlib
import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from urllib.parse import quote

import pandas as pd
from objaverse.xl.github import GitHubDownloader
from objaverse.xl.sketchfab import SketchfabDownloader

from blender_addon.library import hash_code
from lightdata.errors import LumifarmError
from lightdata.hashing import hash_json
from lightdata.records import Credit
from lightdata.storage.local import LocalStore

from . import paths
from .downloads import Download, Downloader, DownloadError
from .licenses import get_spdx_id
from .text import sanitize_text, split_words

T = TypeVar("T")

_MAX_MODEL_BYTES = 200 << 20
_MAX_INDEX_BYTES = 4 << 30
_MAX_FACE_COUNT = 1_000_000  # the limit of fixture preparation
_CLIP_INPUT_SIZE = 224
_V1_DIRECTORY = "hf-objaverse-v1"
_LVIS_LAMPS = ("lamp", "table_lamp", "chandelier", "lampshade", "lantern", "oil_lamp", "spotlight")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_GLB_PATH = re.compile(r"glbs/([0-9]{3}-[0-9]{3})/([0-9A-Za-z]{1,64})\.glb")
_GITHUB_FILE = re.compile(r"https://github\.com/([\w-]+)/([\w.-]+)/blob/([0-9a-f]{40})/(.+)", re.A)


@dataclass(frozen=True)
class Model:
    """A row of the table."""

    sha256: str
    title: str
    author: str
    license_id: str
    page_url: str
    remote_path: str
    title_words: str
    tag_words: str  # from Sketchfab's tags, or the name of the parent directory on GitHub
    thumbnail_url: str = ""
    has_lamp_label: bool = False  # in the LVIS annotations
    like_count: int = 0

    @property
    def credit(self) -> Credit:
        return Credit(self.title, self.author, self.license_id, self.page_url)


class Catalog:
    """`directory` has the layout of the objaverse package, so the two share their downloads."""

    def __init__(self, directory: Path, downloader: Downloader, log: Callable[[str], None]) -> None:
        self._directory, self._downloader, self._log = directory, downloader, log

    def load_table(self, source: str) -> pd.DataFrame:
        """Parsing the index takes minutes, so the table is cached until an index file changes."""
        cache = LocalStore(paths.get_retrieval_cache_directory() / "tables" / source)
        with contextlib.suppress(OSError, ValueError):
            table = pd.read_parquet(path := cache.root / self._compute_cache_key(source))
            with contextlib.suppress(OSError):  # the cache evicts by time of last use
                path.touch()
            return table
        self._log(f"reading Objaverse's {source} index into {self._directory}; this is done once")
        table = self._read_sketchfab_table() if source == "sketchfab" else self._read_github_table()
        for stale_key in cache.list_sizes(""):
            cache.delete(stale_key)
        cache.write(self._compute_cache_key(source), table.to_parquet())
        return table

    def get_model_download(self, model: Model) -> Download:
        if _GLB_PATH.fullmatch(model.remote_path):
            url = paths.get_dataset_url("objaverse", model.remote_path)
            path = self._directory / _V1_DIRECTORY / model.remote_path
        else:  # a single file, whereas the objaverse package would clone the repository
            url = f"{paths.GITHUB_URL}/{model.remote_path}"
            path = paths.get_retrieval_cache_directory() / "models" / f"{model.sha256}.glb"
        return Download(url, path, _MAX_MODEL_BYTES, model.sha256)

    def _compute_cache_key(self, source: str) -> str:
        files = [self._directory / source / f"{source}.parquet"]
        if source == "sketchfab":
            files += sorted((self._directory / _V1_DIRECTORY).rglob("*.json.gz"))
        file_stats = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return f"{hash_json(hash_code(Path(__file__).parent), file_stats)}.parquet"

    def _read_sketchfab_table(self) -> pd.DataFrame:
        annotations = self._read_annotations("sketchfab", SketchfabDownloader)
        uids = map(SketchfabDownloader.file_identifier_to_uid, annotations["fileIdentifier"])
        hashes = dict(zip(uids, annotations["sha256"], strict=True))
        lvis_annotations = self._read_index_file(
            self._get_v1_download("lvis-annotations.json.gz"),
            lambda _: SketchfabDownloader.get_lvis_annotations(str(self._directory)),
        )
        lamp_uids = {uid for label in _LVIS_LAMPS for uid in lvis_annotations.get(label, ())}
        object_paths = self._read_index_file(
            self._get_v1_download("object-paths.json.gz"),
            lambda _: SketchfabDownloader._get_object_paths(str(self._directory)),
        )
        uids_by_shard = defaultdict(list)
        for uid, path in object_paths.items():
            if (match := _GLB_PATH.fullmatch(str(path))) and match[2] == uid and uid in hashes:
                uids_by_shard[match[1]].append(uid)
        downloads = [self._get_v1_download(f"metadata/{shard}.json.gz") for shard in uids_by_shard]
        errors = self._downloader.download_files(downloads)
        tables = []
        for download, error, shard_uids in zip(
            downloads, errors, uids_by_shard.values(), strict=True
        ):
            if error:
                raise _create_index_error(download, error)
            metadata = self._read_index_file(download, _read_metadata_shard)
            models: list[Model] = []
            for uid in shard_uids:
                with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
                    models += _parse_sketchfab_entry(
                        uid, metadata[uid], object_paths[uid], hashes[uid], lamp_uids
                    )
            tables.append(_build_table(models))
            if len(tables) % 10 == 0:
                self._log(f"read {len(tables)} of {len(downloads)} index files")
        return pd.concat(tables or [_build_table([])], ignore_index=True)

    def _read_github_table(self) -> pd.DataFrame:
        annotations = self._read_annotations("github", GitHubDownloader)
        # Only a GLB embeds its textures, and the index has no hash for a model's other files.
        glbs = annotations[annotations["fileIdentifier"].str.lower().str.endswith(".glb", na=False)]
        rows = zip(glbs["fileIdentifier"], glbs["license"], glbs["sha256"], strict=True)
        return _build_table([model for row in rows for model in _parse_github_entry(*row)])

    def _read_annotations(self, source: str, reader: Any) -> pd.DataFrame:
        file = f"{source}/{source}.parquet"
        url = paths.get_dataset_url("objaverse-xl", file)
        return self._read_index_file(
            Download(url, self._directory / file, _MAX_INDEX_BYTES),
            lambda _: reader.get_annotations(str(self._directory)),
        )

    def _get_v1_download(self, file: str) -> Download:
        path = self._directory / _V1_DIRECTORY / file
        return Download(paths.get_dataset_url("objaverse", file), path, _MAX_INDEX_BYTES)

    def _read_index_file(
        self, download: Download, parse: Callable[[Path], T], can_retry: bool = True
    ) -> T:
        """The objaverse package leaves a truncated file when interrupted; download that again."""
        try:
            self._downloader.download_file(download)
        except DownloadError as error:
            raise _create_index_error(download, error) from None
        try:
            return parse(download.path)
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error):
            download.path.unlink()
        if not can_retry:
            raise _create_index_error(download, DownloadError("the downloaded file is corrupt"))
        return self._read_index_file(download, parse, can_retry=False)


def _read_metadata_shard(path: Path) -> Any:
    """The objaverse package would load all 160 shards at once, or reread all paths for each."""
    return json.loads(gzip.decompress(path.read_bytes()))


def _create_index_error(download: Download, error: DownloadError) -> LumifarmError:
    return LumifarmError(f"cannot download {download.url}: {error}; run again to resume")


def _build_table(models: list[Model]) -> pd.DataFrame:
    types = {field.name: field.type for field in fields(Model)}
    return pd.DataFrame([vars(model) for model in models], columns=list(types)).astype(types)


def _parse_sketchfab_entry(
    uid: str, metadata: dict[str, Any], remote_path: str, sha256: str, lamp_uids: set[str]
) -> Iterator[Model]:
    license_id = get_spdx_id(metadata["license"])
    glb = (metadata.get("archives") or {}).get("glb") or {}
    face_count = glb.get("faceCount") or metadata.get("faceCount") or 0
    tags = split_words(" ".join(tag["name"] for tag in metadata.get("tags") or ()))
    is_restricted = metadata.get("isAgeRestricted") or "noai" in tags  # noai forbids AI training
    is_too_large = (glb.get("size") or 0) > _MAX_MODEL_BYTES or face_count > _MAX_FACE_COUNT
    if not license_id or is_restricted or is_too_large or not _SHA256.fullmatch(sha256):
        return
    title, user = sanitize_text(metadata["name"]), metadata["user"]
    yield Model(
        sha256,
        title,
        sanitize_text(user.get("displayName") or user["username"]),
        license_id,
        SketchfabDownloader.uid_to_file_identifier(uid),
        remote_path,
        " ".join(split_words(title)),
        " ".join(tags),
        _select_thumbnail_url((metadata.get("thumbnails") or {}).get("images") or []),
        uid in lamp_uids,
        int(metadata.get("likeCount") or 0),
    )


def _select_thumbnail_url(images: list[dict[str, Any]]) -> str:
    """Select the smallest image that CLIP does not upscale, or else the largest."""
    images = sorted(images, key=lambda image: image["height"])
    candidates = [image for image in images if image["height"] >= _CLIP_INPUT_SIZE] or images[-1:]
    return sanitize_text(candidates[0]["url"], 1000) if candidates else ""


def _parse_github_entry(url: str, license_name: object, sha256: object) -> Iterator[Model]:
    match, license_id = _GITHUB_FILE.fullmatch(url), get_spdx_id(license_name)
    if not (match and license_id and _SHA256.fullmatch(str(sha256))) or ".." in url.split("/"):
        return
    owner, repository, commit, file = match.groups()
    path = PurePosixPath(file)
    yield Model(
        str(sha256),
        sanitize_text(path.stem),
        owner,
        license_id,
        f"https://github.com/{owner}/{repository}/blob/{commit}/{quote(file)}",
        f"{owner}/{repository}/raw/{commit}/{quote(file)}",  # this form also serves Git LFS files
        " ".join(split_words(path.stem)),
        " ".join(split_words(path.parent.name)),
    )
