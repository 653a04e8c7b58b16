"""The data and labels of the report's charts. The template draws them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median

import numpy as np

from .statistics import DatasetStatistics

_BIN_COUNT = 24
_CATEGORY_TITLES = {
    "room": "Rooms",
    "mover": "Fixtures and props",
    "mount": "Mounts",
    "world": "Worlds",
}


@dataclass(frozen=True)
class Chart:
    title: str
    subtitle: str
    bars: list[tuple[str, int]]
    axis_labels: tuple[str, str] | None = None  # a histogram's minimum and maximum

    @property
    def max_count(self) -> int:
        return max(count for _, count in self.bars)


def build_distribution_charts(statistics: DatasetStatistics) -> list[Chart]:
    charts = [
        *(
            build_bar_chart(title, "views", statistics.view_counts[category])
            for category, title in _CATEGORY_TITLES.items()
        ),
        _build_histogram("Displacement", "pairs", statistics.displacements, "{:.2f} m".format),
        _build_histogram(
            "Displacement on screen", "pairs", statistics.screen_displacements, "{:.0f}%".format
        ),
        _build_histogram(
            "Light ratio, ambient / direct",
            "views",
            statistics.light_ratios,
            "{:.3g}".format,
            log_scale=True,
        ),
        _build_histogram(
            "Mask area", "usable frames", statistics.mask_areas, "{:.2g}%".format, log_scale=True
        ),
    ]
    return [chart for chart in charts if chart.bars]


def build_throughput_charts(statistics: DatasetStatistics) -> list[Chart]:
    timings = statistics.timings
    seconds_per_frame = [timing.seconds / timing.frame_count for timing in timings]
    end_times = [timing.end_time for timing in timings]
    charts = [
        _build_histogram("Render time per frame", "views", seconds_per_frame, "{:.3g} s".format),
        _build_histogram("Completion time, UTC", "views", end_times, _format_timestamp),
        build_bar_chart("Devices", "views", Counter(timing.device for timing in timings)),
    ]
    return [chart for chart in charts if chart.bars]


def build_bar_chart(title: str, unit: str, counts: Counter[str]) -> Chart:
    subtitle = f"{unit}, in {len(counts):,} groups" if len(counts) > 1 else unit
    return Chart(title, subtitle, counts.most_common())


def _build_histogram(
    title: str,
    unit: str,
    values: Sequence[float],
    format_value: Callable[[float], str],
    log_scale: bool = False,
) -> Chart:
    if not values:
        return Chart(title, "", [])
    minimum, maximum = min(values), max(values)
    if format_value(minimum) == format_value(maximum):
        bars = [(format_value(minimum), len(values))]
    else:
        create_edges = np.geomspace if log_scale and minimum > 0 else np.linspace
        counts, edges = np.histogram(values, create_edges(minimum, maximum, _BIN_COUNT + 1))
        bars = [
            (f"{format_value(start)} to {format_value(end)}", int(count))
            for (start, end), count in zip(pairwise(edges), counts, strict=True)
        ]
    subtitle = f"{unit}; median {format_value(median(values))}" + "; log scale" * log_scale
    return Chart(title, subtitle, bars, (format_value(minimum), format_value(maximum)))


def _format_timestamp(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%d %b %H:%M")
