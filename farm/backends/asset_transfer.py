"""A node's cache of prepared assets, keyed by their contents."""

from dataclasses import dataclass
from pathlib import Path

from blender_addon.library.eviction import prune_cache
from blender_addon.library.leases import get_process_lease
from lightdata.filesystem import get_cache_directory
from lightdata.hashing import hash_file, hash_json
from lightdata.storage.local import LocalStore


@dataclass(frozen=True)
class AssetManifest:
    file_hashes: dict[str, str]  # by relative path

    @classmethod
    def from_directory(cls, directory: Path) -> "AssetManifest":
        files = (path for path in sorted(directory.rglob("*")) if path.is_file())
        return cls({path.relative_to(directory).as_posix(): hash_file(path) for path in files})

    def get_directory(self) -> Path:
        """The asset's directory in this node's cache."""
        return get_cache_directory() / "shipped" / hash_json(self.file_hashes)

    def lease_directory(self) -> Path:
        """Protect the asset's directory from eviction, prune this node's cache, and return it."""
        directory = self.get_directory()
        get_process_lease(get_cache_directory()).add_path(directory)
        prune_cache(get_cache_directory())
        return directory

    def find_missing_files(self) -> list[str]:
        """The files that this node's cache lacks, or has with other contents."""
        directory = self.get_directory()
        return [
            name
            for name, expected in self.file_hashes.items()
            if not (directory / name).is_file() or hash_file(directory / name) != expected
        ]

    def save_file(self, name: str, data: bytes) -> None:
        directory = self.get_directory()
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # assets may be private
        LocalStore(directory).write(name, data)
