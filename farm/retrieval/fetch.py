"""`lumifarm fixtures fetch`: fills a directory with credited fixtures that match a query."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from filelock import FileLock, Timeout

from blender_addon.library import is_prepared
from blender_addon.library.batch import (
    PREVIEW_SIZE,
    Outcome,
    Source,
    claim_contact_sheet,
    prepare_files,
)
from blender_addon.library.leases import Lease
from lightdata.errors import LumifarmError
from lightdata.filesystem import get_cache_directory
from lightdata.redaction import describe_location

from .catalog import Catalog, Model
from .downloads import Download, Downloader, OutageError
from .history import HistoryEntry, open_history
from .licenses import get_allowed_licenses
from .paths import get_retrieval_cache_directory, is_thumbnail_url
from .prefilter import select_candidates
from .previews import FixtureCopier, rank_previews
from .similarity import ClipScorer
from .text import sanitize_text, split_words
from .validation import validate_model

_CANDIDATES_DIRECTORY = ".candidates"
_MAX_THUMBNAIL_BYTES = 8 << 20
_PREVIEWS_PER_FIXTURE = 3
_MAX_FIXTURES_PER_MODEL = 3  # so that one model with many similar lamps cannot fill the output


@dataclass(frozen=True)
class FetchRequest:
    query: str
    count: int
    output_directory: Path
    clip_model: str
    source: str
    non_commercial: bool
    shortlist_size: int
    objaverse_directory: Path
    picture_size: int
    download_timeout: float
    prepare_timeout: float
    overwrite: bool = False


def fetch_fixtures(request: FetchRequest, log: Callable[[str], None]) -> int:
    """Fill the output directory, and return the number of fixtures that it has for the query."""
    request.output_directory.mkdir(parents=True, exist_ok=True)
    if request.picture_size:
        claim_contact_sheet(request.output_directory, request.overwrite)
    cache_directory = get_retrieval_cache_directory()
    cache_directory.mkdir(parents=True, exist_ok=True)
    # Concurrent fetches would write to the same partial files.
    lock = FileLock(cache_directory / "fetch.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log("waiting for another fetch to finish")
        lock.acquire()
    try:
        with (
            Downloader(request.download_timeout) as downloader,
            FixtureCopier(request.output_directory, request.overwrite) as copier,
            Lease(get_cache_directory()) as lease,
        ):
            for name in ("tables", "thumbnails", "models"):
                lease.add_path(cache_directory / name)
            job = _FetchJob(
                request, downloader, copier, lambda line: log(sanitize_text(line, 1000))
            )
            return job.fill_directory()
    finally:
        lock.release()


class _FetchJob:
    def __init__(
        self,
        request: FetchRequest,
        downloader: Downloader,
        copier: FixtureCopier,
        log: Callable[[str], None],
    ) -> None:
        self._request, self._downloader, self._copier, self._log = request, downloader, copier, log
        self._catalog = Catalog(request.objaverse_directory, downloader, log)
        self._allowed_licenses = get_allowed_licenses(request.non_commercial)
        self._history = open_history(request.output_directory)
        self._models_by_source: dict[Source, Model] = {}
        entries = [
            entry for entry in self._history if is_prepared(request.output_directory / entry.folder)
        ]
        for entry in entries:
            if entry.credit.licence not in self._allowed_licenses:
                raise LumifarmError(
                    f"{request.output_directory / entry.folder} is licensed under "
                    f"{entry.credit.licence}; "
                    "pass --non-commercial, delete it, or fetch to another directory"
                )
        query_words = split_words(request.query)
        self._fixture_count = sum(split_words(entry.query) == query_words for entry in entries)

    @property
    def _missing_count(self) -> int:
        return max(self._request.count - self._fixture_count, 0)

    def fill_directory(self) -> int:
        request = self._request
        if self._missing_count:
            scorer = ClipScorer(request.clip_model, request.query)  # fails before any download
            models = self._build_shortlist()
            scores = self._score_thumbnails(models, scorer)
            self._add_by_thumbnail(scores)
            self._add_by_preview([model for model in models if model not in scores], scorer)
        prepare_files(
            [], request.output_directory, picture_size=request.picture_size
        )  # the contact sheet
        shutil.rmtree(request.output_directory / _CANDIDATES_DIRECTORY, ignore_errors=True)
        return self._fixture_count

    def _build_shortlist(self) -> list[Model]:
        request = self._request
        table = self._catalog.load_table(request.source)
        # This also excludes entries whose directories were deleted: the user has rejected those.
        new_rows = table[~table["sha256"].isin({entry.sha256 for entry in self._history})]
        models = select_candidates(
            new_rows, request.query, self._allowed_licenses, request.shortlist_size
        )
        self._log(f"shortlisted {len(models):,} of {len(table):,} models")
        return models

    def _score_thumbnails(self, models: list[Model], scorer: ClipScorer) -> dict[Model, float]:
        models = [model for model in models if is_thumbnail_url(model.thumbnail_url)]
        if not models:
            return {}
        directory = get_retrieval_cache_directory() / "thumbnails"
        paths = [directory / model.sha256 for model in models]
        self._log(f"downloading and ranking {len(models):,} thumbnails")
        # A separate downloader, so that an outage of the thumbnail host does not block the models.
        with Downloader(self._request.download_timeout, thread_count=8) as downloader:
            errors = downloader.download_files(
                Download(model.thumbnail_url, path, _MAX_THUMBNAIL_BYTES)
                for model, path in zip(models, paths, strict=True)
            )
            error_counts = Counter(str(error) for error in errors if error)
        for reason, count in error_counts.most_common():
            self._log(f"{count:,} of {len(models):,} thumbnails are missing: {reason}")
        scores = {}
        for model, path, score in zip(models, paths, scorer.score_images(paths), strict=True):
            if score is None:
                path.unlink(missing_ok=True)
            else:
                scores[model] = score
        return scores

    def _add_by_thumbnail(self, scores: dict[Model, float]) -> None:
        queue = iter(sorted(scores, key=lambda model: -scores[model]))

        def iter_sources() -> Iterator[Source]:
            while models := list(islice(queue, self._missing_count)):
                for source in self._download_models(models):
                    yield source
                    if not self._missing_count:
                        return

        def add_fixtures(outcome: Outcome) -> None:
            score = scores[self._models_by_source[outcome.source]]
            for directory in outcome.folders:
                self._add_fixture(directory, outcome.source, score, "thumbnail")

        if scores:
            self._prepare_models(iter_sources(), self._request.picture_size, add_fixtures)

    def _add_by_preview(self, unscored_models: list[Model], scorer: ClipScorer) -> None:
        queue = iter(unscored_models)
        while models := list(islice(queue, self._missing_count * _PREVIEWS_PER_FIXTURE)):
            self._log(f"rendering previews of {len(models):,} models that have no thumbnail")
            preview_size = self._request.picture_size or PREVIEW_SIZE
            sources = self._download_models(models)
            outcomes = self._prepare_models(sources, preview_size, lambda outcome: None)
            for score, directory, source in rank_previews(outcomes, scorer):
                self._add_fixture(directory, source, score, "preview")

    def _download_models(self, models: Sequence[Model]) -> Iterator[Source]:
        """Later models download while the caller prepares earlier ones."""
        downloads = [self._catalog.get_model_download(model) for model in models]
        errors = self._downloader.download_files(downloads)
        for model, download, error in zip(models, downloads, errors, strict=True):
            if isinstance(error, OutageError):
                raise LumifarmError(f"{error}; finished fixtures are kept, so run again to resume")
            if error:
                self._log_skipped(model, str(error))
                continue
            try:
                credit = validate_model(download.path, model.credit, self._allowed_licenses)
            except LumifarmError as validation_error:
                self._log_skipped(model, str(validation_error))
                continue
            source = Source(str(download.path), credit, _format_directory_name(model))
            self._models_by_source[source] = model
            yield source

    def _prepare_models(
        self, sources: Iterator[Source], preview_size: int, on_prepared: Callable[[Outcome], None]
    ) -> list[Outcome]:
        def on_outcome(outcome: Outcome) -> None:
            if outcome.reason:
                self._log_skipped(self._models_by_source[outcome.source], outcome.reason)
            else:
                on_prepared(outcome)

        directory = self._request.output_directory / _CANDIDATES_DIRECTORY
        timeout = self._request.prepare_timeout
        return prepare_files(
            sources, directory, "fixture", on_outcome, preview_size, timeout, overwrite=True
        )

    def _add_fixture(self, directory: Path, source: Source, score: float, score_basis: str) -> None:
        request, credit = self._request, source.credit
        sha256 = self._models_by_source[source].sha256
        model_fixture_count = sum(entry.sha256 == sha256 for entry in self._history)
        if not self._missing_count or model_fixture_count >= _MAX_FIXTURES_PER_MODEL:
            return
        assert credit
        name = self._copier.copy_fixture(directory).name
        is_local_model = Path(request.clip_model).expanduser().is_dir()
        clip_model = describe_location(request.clip_model) if is_local_model else request.clip_model
        self._history.put(
            HistoryEntry(name, request.query, clip_model, score, score_basis, sha256, credit)
        )
        self._fixture_count += 1
        progress = f"{self._fixture_count}/{request.count}"
        self._log(f"{progress} {name}: {score:.3f}, {credit.licence}, {credit.author}")

    def _log_skipped(self, model: Model, reason: str) -> None:
        self._log(f"skipped {model.title} ({model.page_url}): {reason}")


def _format_directory_name(model: Model) -> str:
    """Use only letters, digits and underscores. Preparation infers the mount from these words."""
    stem = "_".join(model.title_words.split())[:40].rstrip("_")
    return f"{stem or 'lamp'}_{model.sha256[:8]}"
