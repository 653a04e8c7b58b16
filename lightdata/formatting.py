"""Text formatting of counts, durations and dataset status."""

from collections import Counter

from .status import DatasetStatus

INTERRUPTED_MESSAGE = "interrupted; finished views are kept, and the same command resumes"

_MAX_LISTED_LINES = 10


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def format_duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


def format_status(status: DatasetStatus) -> list[str]:
    views_by_state = {
        "rejected": status.rejected,
        "damaged": status.damaged,
        "failed": status.failed,
        "not rendered": status.waiting,
    }
    total = len(status.done) + sum(map(len, views_by_state.values()))
    other_counts = "".join(
        f", {len(views):,} {state}" for state, views in views_by_state.items() if views
    )
    reasons = Counter(status.rejected.values()).most_common()
    return [
        f"{len(status.done):,} of {format_count(total, 'view')} done{other_counts}",
        *_truncate_lines([f"rejected {count}: {reason}" for reason, count in reasons]),
        *_truncate_lines(
            [f"damaged {view.key}: {reason}" for view, reason in status.damaged.items()]
        ),
        *_truncate_lines([f"failed {view.key}: see {view.failure_log}" for view in status.failed]),
    ]


def format_unfinished_error(location: str, status: DatasetStatus) -> str:
    views = format_count(len(status.unfinished), "unfinished view")
    return f"{views} in {location}; run again to retry"


def _truncate_lines(lines: list[str]) -> list[str]:
    omitted_count = len(lines) - _MAX_LISTED_LINES
    return lines[:_MAX_LISTED_LINES] + ([f"and {omitted_count} more"] if omitted_count > 0 else [])
