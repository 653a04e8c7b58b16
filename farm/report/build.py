"""`lumifarm report`: writes a dataset's index.html and its previews."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from farm.export.view_selection import interleave_views
from lightdata.concurrency import open_thread_pool
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId, list_views
from lightdata.outputs import get_record_path, protect_output
from lightdata.reader import Dataset
from lightdata.status import DatasetStatus, read_status
from lightdata.storage.local import LocalStore

from .page import GENERATOR_TAG, render_page
from .previews import Preview, remove_unused_previews, write_preview
from .statistics import compute_statistics

PAGE_FILE = "index.html"
DEFAULT_MAX_PREVIEW_FRAMES = 400  # bounds the run time on a large dataset

_KEY_PATTERN = re.compile(r"s(\d+)(?:_v(\d+)(?:_f\d+|_plate)?)?")


def write_report(
    location: str,
    output_directory: Path | None = None,
    view_count: int | None = None,
    extra_keys: Sequence[str] = (),
    preview_size: int = 384,
    on_progress: Callable[[int, int], None] = lambda done_count, total_count: None,
    *,
    overwrite: bool = False,
    store_timeout: float | None = None,
) -> tuple[Path, DatasetStatus, list[Preview]]:
    """Return the page's path, the dataset's status and the previews.

    The page previews a sample of `view_count` views, and the shots and views in `extra_keys`.
    """
    dataset = Dataset(location, allow_incomplete=True, timeout=store_timeout)
    store = dataset.store
    if output_directory is None:
        if not isinstance(store, LocalStore):
            raise LumifarmError(f"{store.location} is remote; pass a local directory as --out")
        output_directory = store.root / "report"
    page_path = output_directory / PAGE_FILE
    with protect_output(page_path, overwrite or _is_unrecorded_report(page_path)):
        status, previews = _write_files(
            dataset, output_directory, view_count, extra_keys, preview_size, on_progress
        )
    return page_path, status, previews


def _is_unrecorded_report(page_path: Path) -> bool:
    """Return True for a page that an earlier release wrote, or that was copied by itself."""
    is_unrecorded = page_path.is_file() and not get_record_path(page_path).exists()
    return is_unrecorded and GENERATOR_TAG.encode() in page_path.read_bytes()


def _write_files(
    dataset: Dataset,
    output_directory: Path,
    view_count: int | None,
    extra_keys: Sequence[str],
    preview_size: int,
    on_progress: Callable[[int, int], None],
) -> tuple[DatasetStatus, list[Preview]]:
    store, manifest = dataset.store, dataset.manifest
    status = read_status(store, list_views(manifest))
    status.damaged = dataset.incomplete_views | status.damaged  # adds views without a shot file
    status.exclude_damaged_views()
    extra_views = {view for key in extra_keys for view in _find_views(key, status)}
    statistics = compute_statistics(store, status, manifest.resolution)
    views = sorted({*_sample_views(statistics.frame_counts, view_count), *extra_views})
    preview_size = min(preview_size, manifest.resolution)

    def try_write_preview(view: ViewId) -> Preview | str:
        try:
            return write_preview(dataset.read_view(view), output_directory, preview_size)
        except LumifarmError as error:
            return str(error).partition(";")[0]  # the remainder contains local paths

    previews = []
    with open_thread_pool() as pool:
        for index, result in enumerate(pool.map(try_write_preview, views)):
            if isinstance(result, Preview):
                previews.append(result)
            else:
                status.done.remove(views[index])
                status.damaged[views[index]] = result
            on_progress(index + 1, len(views))
    if len(previews) < len(views):
        statistics = compute_statistics(store, status, manifest.resolution)
    html = render_page(dataset, status, statistics, previews, preview_size)
    LocalStore(output_directory).write(PAGE_FILE, html.encode(errors="replace"))
    remove_unused_previews(output_directory, previews)
    return status, previews


def _sample_views(frame_counts: Mapping[ViewId, int], view_count: int | None) -> list[ViewId]:
    views = interleave_views(frame_counts)
    if view_count is None:
        totals = accumulate(frame_counts[view] for view in views)
        view_count = sum(total <= DEFAULT_MAX_PREVIEW_FRAMES for total in totals)
    return views[:view_count]


def _find_views(key: str, status: DatasetStatus) -> list[ViewId]:
    match = _KEY_PATTERN.fullmatch(key.strip().lower())
    if not match:
        raise LumifarmError(f"--show takes a key such as s000012 or s000012_v03, not {key!r}")
    shot_views = (view for view in status.done if view.shot == int(match[1]))
    views = [view for view in shot_views if match[2] is None or view.view == int(match[2])]
    if not views:
        raise LumifarmError(f"the dataset has no finished view in {match[0]}")
    return views
