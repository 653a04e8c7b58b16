"""Prepares the assets of a task request. Replaces the open Blender file."""

import dataclasses
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

from lightdata.errors import LumifarmError
from lightdata.filesystem import get_cache_directory
from lightdata.hashing import hash_json
from lightdata.schema import to_plain

from ..core.naming import BUILTIN_PREFIX
from ..fixtures.overrides import Overrides
from ..fixtures.prepare import reprepare_mover
from ..fixtures.previews import write_icon
from ..fixtures.record import is_prepared, read_fixture
from ..library.cache import Cache
from ..library.preparation import AssetSource, prepare_sources
from ..library.records import read_asset_record
from .messages import AssetSpec, TaskRequest
from .snapshot_extraction import prepare_from_snapshot


def get_panel_cache_directory() -> Path:
    return get_cache_directory() / "panel"


class AssetPreparer:
    """Prepares assets. Those from the snapshot, or with corrections, go to `output_directory`."""

    def __init__(
        self,
        request: TaskRequest,
        specs: Sequence[AssetSpec],
        scratch_directory: Path,
        output_directory: Path,
        log: Callable[[str], None],
    ) -> None:
        self._painted_images = request.painted_images
        self._scratch_directory = scratch_directory
        self._output_directory = output_directory
        self._log = log
        sources = dict.fromkeys(_create_source(spec) for spec in specs if not spec.scene)
        self._outcomes = prepare_sources(sources, Cache(get_cache_directory()), log)

    def prepare_asset(self, spec: AssetSpec) -> list[AssetSpec]:
        """Return `spec` with `folder` set; one spec per model part if `spec.part` is None."""
        try:
            parts = [_assign_directory(spec, path) for path in self._prepare_directories(spec)]
            requested = [part for part in parts if spec.part in (None, part.part)]
            if not requested:
                raise LumifarmError(f"the source model no longer contains part {spec.part}")
            return [self._apply_corrections(part) for part in requested]
        except LumifarmError as error:
            name = spec.name or Path(spec.source).name
            raise LumifarmError(f"cannot use {spec.kind} {name}: {error}") from None

    def _prepare_directories(self, spec: AssetSpec) -> Sequence[Path]:
        if spec.scene:
            self._log(f"preparing {spec.kind} {spec.name}")
            target_directory = self._output_directory / uuid.uuid4().hex
            return prepare_from_snapshot(
                spec, self._scratch_directory, self._painted_images, target_directory
            )
        outcome = self._outcomes[_create_source(spec)]
        if outcome.error:
            raise LumifarmError(outcome.error)
        return outcome.directories

    def _apply_corrections(self, spec: AssetSpec) -> AssetSpec:
        if spec.corrections == Overrides():
            return spec
        self._log(f"correcting {spec.kind} {spec.name}")
        directory = Path(spec.folder)
        overrides = spec.corrections.merge_defaults(read_fixture(directory).overrides)
        target_directory = self._output_directory / hash_json(spec.folder, to_plain(overrides))[:24]
        corrected_directory = reprepare_mover(directory, target_directory, overrides)
        return dataclasses.replace(spec, folder=str(corrected_directory))


def add_thumbnail(spec: AssetSpec) -> AssetSpec:
    if spec.kind not in ("fixture", "prop"):
        return spec
    path = (
        get_panel_cache_directory()
        / "thumbnails"
        / f"{read_asset_record(spec.folder).sha256[:24]}.png"
    )
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_icon(Path(spec.folder), path)
    return dataclasses.replace(spec, thumbnail=str(path))


def _create_source(spec: AssetSpec) -> AssetSource:
    path = None if spec.source.startswith(BUILTIN_PREFIX) else Path(spec.source)
    return AssetSource(spec.kind, path, spec.source, spec.scale)


def _assign_directory(spec: AssetSpec, directory: Path) -> AssetSpec:
    part = read_fixture(directory).origin.index if is_prepared(directory) else None
    return dataclasses.replace(spec, folder=str(directory), part=part)
