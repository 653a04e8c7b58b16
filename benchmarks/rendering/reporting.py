"""Results as text and as JSON."""

import statistics
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from .cases import Case
from .measure import Result
from .profiler import Cost


def format_result(title: str, result: Result) -> str:
    """The baseline's figures are in parentheses."""
    timing, cost, baseline = result.timing, result.timing.cost, _sum_baseline_cost(result)

    def format_cost(field: str, precision: int) -> str:
        text = f"{getattr(cost, field):.{precision}f}"
        return f"{text} ({getattr(baseline, field):.{precision}f})" if result.speedup else text

    clock = "wall" if timing.seconds_by_worker_count else "CPU"
    speed = f" ({result.baseline_seconds:.2f}), {result.speedup:.2f}x" if result.speedup else ""
    lines = [
        f"{title}: {clock} seconds per frame {timing.seconds:.2f}{speed}",
        f"  host {format_cost('host_seconds', 3)} s, of which scene updates "
        f"{format_cost('update_seconds', 3)} s; {format_cost('render_calls', 1)} render calls, "
        f"{cost.denoise_calls:.1f} denoise calls",
    ]
    timings = {"ours": timing} | {f"baseline {k}": v for k, v in result.baseline_timings.items()}
    for name, entry in timings.items() if timing.seconds_by_worker_count else ():
        counts = ", ".join(f"{n}: {s:.2f}" for n, s in entry.seconds_by_worker_count.items())
        lines.append(f"  {name}, seconds per frame by process count: {counts}")
    for light, comparison in result.comparisons.items():
        ours, plain, failures = comparison.ours, comparison.baseline, comparison.list_failures()
        lines.append(
            f"  {light:7} whole {ours.whole:.1f} ({plain.whole:.1f}) dB, "
            f"changed {ours.changed:.1f} ({plain.changed:.1f}) dB, "
            f"energy {ours.energy:.3f} ({plain.energy:.3f}), "
            f"tile noise {comparison.tile_noise.ratio:.2f} at {comparison.tile_noise.index}, "
            f"tile RMSE {comparison.tile_rmse.ratio:.2f}, "
            f"specks {ours.speck_fraction:.2%} ({plain.speck_fraction:.2%})"
            + (f"  BELOW TARGET: {', '.join(failures)}" if failures else "")
        )
    return "\n".join(lines)


def summarize_results(results: dict[Case, Result]) -> dict[str, Any]:
    def average_speedup(cases: Iterable[Case]) -> float | None:
        return compute_geometric_mean(results[case].speedup for case in cases)

    verdicts = [result.quality_met for result in results.values() if result.comparisons]
    return {
        "speedup": average_speedup(results),
        "speedup_shaded": average_speedup(case for case in results if case.shaded),
        "speedup_untuned": average_speedup(case for case in results if not case.tuned_on),
        "quality_met": all(verdicts) if verdicts else None,
        "cases": {case.name: _serialize_result(result) for case, result in results.items()},
    }


def compute_geometric_mean(ratios: Iterable[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio is not None]
    return round(statistics.geometric_mean(known), 3) if known else None


def _sum_baseline_cost(result: Result) -> Cost:
    return sum((timing.cost for timing in result.baseline_timings.values()), Cost())


def _serialize_result(result: Result) -> dict[str, Any]:
    """Times and call counts are per frame."""
    entry = {
        "speedup": result.speedup,
        "quality_met": result.quality_met,
        "seconds": result.timing.seconds,
        **asdict(result.timing.cost),
        "scores": {
            light: asdict(comparison) | {"failures": comparison.list_failures()}
            for light, comparison in result.comparisons.items()
        },
    }
    if result.baseline_timings:
        baseline = {"seconds": result.baseline_seconds, **asdict(_sum_baseline_cost(result))}
        entry |= {f"baseline_{name}": value for name, value in baseline.items()}
    if result.timing.seconds_by_worker_count:
        entry["frames_per_card_hour"] = 3600 / result.timing.seconds
        entry["seconds_by_worker_count"] = result.timing.seconds_by_worker_count
    if result.timing.seconds_by_worker_count and result.baseline_timings:
        entry["baseline_frames_per_card_hour"] = 3600 / result.baseline_seconds
        entry["baseline_seconds_by_worker_count"] = {
            light: timing.seconds_by_worker_count
            for light, timing in result.baseline_timings.items()
        }
    return entry
