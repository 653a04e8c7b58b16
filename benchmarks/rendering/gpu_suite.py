"""Every GPU check and timing of the renderer, within a time limit."""

import argparse
import dataclasses
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import bpy

from blender_addon.blender.redirect_io import suppress_blender_stdout
from blender_addon.core.recipe import read_recipe
from tests.support.plain_render import PlainScene

from .cases import CASES, REPOSITORY, Case
from .checks import render_and_verify, run_gpu_tests
from .measure import Result, measure_case, save_plain_blend
from .options import add_common_options, build_settings, select_cases, select_one_device
from .reporting import format_result, summarize_results
from .settings import Settings

_DEFAULT_CASES = ("tripod", "table", "heavy", "opaque", "translucent", "sun")  # by priority
_PAPER_RECIPE = REPOSITORY / "scenes" / "paper.toml"


def add_render_options(parser: argparse.ArgumentParser) -> None:
    add_common_options(parser, "gpu", 1024)
    parser.add_argument(
        "--time-limit",
        type=float,
        default=450,
        metavar="SECONDS",
        help="a case is skipped if the slowest case so far would not fit in the remaining time",
    )
    parser.add_argument("--no-checks", action="store_true", help="run only the timings")


def run_render_suite(options: argparse.Namespace) -> int:
    """Return the exit code: 1 if a check or a worker failed, and otherwise 0."""
    device_name = select_one_device(options.device)
    settings = build_settings(options, use_wall_time=True)
    cases, skipped = select_cases(options.case or _DEFAULT_CASES)
    report: dict[str, Any] = {"device": device_name, "blender": bpy.app.version_string}
    report |= {"resolution": settings.resolution, "frames": settings.frame_count}
    report |= {"complete": False, "checks": {}, "errors": {}, "skipped": skipped}

    def update_report(**entries: Any) -> None:
        report.update(entries)
        if options.json:
            options.json.write_text(json.dumps(report, indent=1))

    with suppress_blender_stdout() as output:
        print(f"loading kernels on {device_name}; the first run compiles them", file=output)
        output.flush()
        update_report(warm_up_seconds=_load_kernels(settings, device_name != "CPU"))
        start = time.monotonic()
        deadline = start + options.time_limit
        settings = dataclasses.replace(settings, deadline=deadline)
        if not options.no_checks:
            update_report(checks=_run_checks(settings, device_name != "CPU", deadline))
        for name, check in report["checks"].items():
            print(f"{name}: {check['status']} {check['details']}", file=output, flush=True)
            if check["status"] != "passed":
                print(check["output"], file=output, flush=True)
        results: dict[Case, Result] = {}
        worker_counts, longest_seconds = None, 0.0
        for case in cases:
            case_start = time.monotonic()
            if case_start + longest_seconds > deadline:
                skipped[case.name] = f"it would exceed --time-limit {options.time_limit:g}"
                continue
            try:
                result = measure_case(case, settings, {"ours": REPOSITORY}, worker_counts)["ours"]
            except (RuntimeError, BrokenPipeError) as error:
                if time.monotonic() > deadline:
                    skipped[case.name] = f"it was stopped at --time-limit {options.time_limit:g}"
                else:
                    report["errors"][case.name] = str(error)
                update_report()
                continue
            results[case] = result
            longest_seconds = max(longest_seconds, time.monotonic() - case_start)
            # Our count is searched on the first case only, and the baseline's on every case.
            seconds = result.timing.seconds_by_worker_count
            worker_counts = (min(seconds, key=seconds.__getitem__),)
            print(format_result(case.name, result), file=output, flush=True)
            update_report(**summarize_results(results), paper=_estimate_paper(results, settings))
        update_report(complete=True, wall_seconds=time.monotonic() - start)
    print(json.dumps({key: report[key] for key in report if key not in ("cases", "checks")}))
    statuses = [check["status"] for check in report["checks"].values()]
    return int("failed" in statuses or bool(report["errors"]))


def _load_kernels(settings: Settings, use_gpu: bool) -> float:
    """Render one tiny frame, so that kernel compilation is in no timing. Return its wall time."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "plain.blend")
        save_plain_blend(CASES["opaque"], dataclasses.replace(settings, resolution=16), path)
        start = time.monotonic()
        PlainScene(path, "both", use_gpu).render(0, 1)
        return time.monotonic() - start


def _run_checks(settings: Settings, use_gpu: bool, deadline: float) -> dict[str, Any]:
    """They are not timed, so they run concurrently."""
    with ThreadPoolExecutor() as executor:
        futures = {
            "gpu_tests": executor.submit(run_gpu_tests, deadline),
            "white_room": executor.submit(render_and_verify, settings, use_gpu, deadline),
        }
    return {name: dataclasses.asdict(future.result()) for name, future in futures.items()}


def _estimate_paper(results: dict[Case, Result], settings: Settings) -> dict[str, Any] | None:
    """Extrapolate the built-in cases' mean time per frame to the frame count of `paper.toml`."""
    built_in = {case: result for case, result in results.items() if case.is_built_in}
    if not built_in:
        return None
    recipe = read_recipe(_PAPER_RECIPE)
    frame_count = recipe.shots * recipe.cameras * recipe.frames
    seconds = statistics.mean(result.timing.seconds for result in built_in.values())
    baseline_seconds = statistics.mean(result.baseline_seconds for result in built_in.values())
    return {
        "frame_count": frame_count,
        "card_hours": frame_count * seconds / 3600,
        "baseline_card_hours": frame_count * baseline_seconds / 3600,
        "from_cases": [case.name for case in built_in],
        "matches_recipe": (settings.resolution, settings.frame_count)
        == (recipe.resolution, recipe.frames),
    }
