"""Renders the report's HTML template, which escapes every value."""

import colorsys
import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
from rich.filesize import decimal

from farm.export.shared_metadata import redact_manifest
from lightdata.credits import build_credit_rows
from lightdata.formatting import format_duration
from lightdata.layout import ViewId
from lightdata.photometry import GAMMA, kelvin_to_rgb, normalize_luminance
from lightdata.reader import Dataset
from lightdata.redaction import describe_location, redact_shared_text
from lightdata.status import DatasetStatus, read_files
from lightdata.storage.base import Store

from .charts import build_bar_chart, build_distribution_charts, build_throughput_charts
from .passes import DROPPED_BITS
from .previews import Preview
from .statistics import DatasetStatistics

GENERATOR_TAG = '<meta name="generator" content="Lumifarm">'

_TEMPERATURES = range(1700, 12_001, 100)
_HUES, _SATURATION = range(0, 361, 5), 0.7
_MAX_FAILURE_LENGTH = 300


def render_page(
    dataset: Dataset,
    status: DatasetStatus,
    statistics: DatasetStatistics,
    previews: list[Preview],
    preview_size: int,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("farm.report", "web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["format_integer"] = "{:,}".format
    manifest = redact_manifest(dataset.manifest)
    return environment.get_template("index.html").render(
        generator_tag=GENERATOR_TAG,
        dataset_name=describe_location(dataset.store.url),
        manifest=manifest,
        recipe={
            key: json.dumps(value, ensure_ascii=False) for key, value in manifest.recipe.items()
        },
        status=status,
        statistics=statistics,
        shard_size=decimal(statistics.shard_bytes),
        previews=previews,
        preview_size=preview_size,
        distribution_charts=build_distribution_charts(statistics),
        rejects={
            "Rejected views": _group_by_reason(status.rejected),
            "Failed views": _group_by_reason(_read_failures(dataset.store, status.failed)),
            "Damaged views": _group_by_reason(status.damaged),
            "Frames excluded from pairs": statistics.unusable_frames,
        },
        discarded_chart=build_bar_chart(
            "Candidates discarded in sampling", "attempts", statistics.discarded_counts
        ),
        throughput=_format_throughput(statistics),
        throughput_charts=build_throughput_charts(statistics),
        credits=build_credit_rows(manifest.assets),
        settings=_build_script_settings(manifest.resolution, preview_size),
    )


def _build_script_settings(resolution: int, preview_size: int) -> dict[str, Any]:
    """Tints are passed as lookup tables, so that their formulas exist only in `photometry`."""
    hue_colors = {hue: np.array(colorsys.hsv_to_rgb(hue / 360, _SATURATION, 1)) for hue in _HUES}
    tints = {
        "kelvin": {kelvin: kelvin_to_rgb(kelvin).tolist() for kelvin in _TEMPERATURES},
        "hue": {hue: normalize_luminance(rgb**GAMMA).tolist() for hue, rgb in hue_colors.items()},
    }
    return {
        "resolution": resolution,
        "previewSize": preview_size,
        "gamma": GAMMA,
        "droppedBits": DROPPED_BITS,
        "tints": tints,
    }


def _format_throughput(statistics: DatasetStatistics) -> dict[str, str]:
    if not statistics.timings:
        return {}
    frame_count = sum(timing.frame_count for timing in statistics.timings)
    worker_seconds = sum(timing.seconds for timing in statistics.timings)
    busy_seconds = statistics.compute_busy_seconds()
    return {
        "frames an hour": f"{3600 * frame_count / busy_seconds:,.0f}",
        "per frame and worker": f"{worker_seconds / frame_count:.3g} s",
        "rendering, without pauses": format_duration(busy_seconds),
        "concurrent views, on average": f"{worker_seconds / busy_seconds:.1f}",
    }


def _read_failures(store: Store, views: list[ViewId]) -> dict[ViewId, str]:
    """Return the last line of each view's failure log."""
    logs = read_files(store, [view.failure_log for view in views])
    texts = ((log or b"").decode(errors="replace").strip() for log in logs)
    last_lines = (redact_shared_text(text.rpartition("\n")[2]) for text in texts)
    return {
        view: line[:_MAX_FAILURE_LENGTH] or "the failure log is empty"
        for view, line in zip(views, last_lines, strict=True)
    }


def _group_by_reason(reasons: Mapping[ViewId, str]) -> dict[str, list[str]]:
    keys_by_reason = defaultdict(list)
    for view, reason in reasons.items():
        keys_by_reason[redact_shared_text(reason)].append(view.key)
    return keys_by_reason
