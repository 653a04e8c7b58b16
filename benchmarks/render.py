"""python -m benchmarks.render [--quick] [--device D] [--resolution N] [--frames N] --json F

Lumifarm against two plain Cycles renders per frame: speed, host time and image quality.
On a CPU it measures CPU time, and only times resolutions over 128. On a GPU it measures wall time
per card, with each side at its best number of processes.
"""

import argparse
import dataclasses
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, get_args

import bpy

from blender_addon.blender.redirect_io import suppress_blender_stdout
from blender_addon.core.recipe import Quality

from .rendering.cases import CASES, REPOSITORY, Case
from .rendering.measure import Result, measure_case
from .rendering.options import add_common_options, build_settings, select_cases, select_one_device
from .rendering.reporting import compute_geometric_mean, format_result, summarize_results
from .rendering.settings import DEFAULT_RESOLUTION, BaselineMode


def main() -> None:
    options = _parse_options()
    names = options.case or [name for name in CASES if CASES[name].quick or not options.quick]
    cases, skipped = select_cases(names)
    device_name = select_one_device(options.device)
    settings = build_settings(options, use_wall_time=device_name != "CPU")
    settings = dataclasses.replace(
        settings, quality=options.quality, baseline_mode=options.baseline
    )
    header = {
        "device": device_name,
        "blender": bpy.app.version_string,
        **{key: getattr(options, key) for key in ("resolution", "frames", "quality", "baseline")},
        "skipped": sorted(skipped),
    }
    results: dict[Case, dict[str, Result]] = {}

    def write_summary() -> dict[str, Any]:
        summary = header | _summarize_trees(results, options.compare_tree)
        if options.json:
            options.json.write_text(json.dumps(summary, indent=1))
        return summary

    with suppress_blender_stdout() as output, tempfile.TemporaryDirectory() as directory:
        trees = {"ours": REPOSITORY}
        if options.compare_tree:
            trees["compared"] = _resolve_tree(options.compare_tree, Path(directory))
        for name, reason in skipped.items():
            print(f"{name}: skipped, as {reason}", file=output)
        for case in cases:
            results[case] = measure_case(case, settings, trees)
            for label, result in results[case].items():
                title = case.name if label == "ours" else f"{case.name} at {options.compare_tree}"
                print(format_result(title, result), file=output, flush=True)
            write_summary()
    print(json.dumps({k: v for k, v in write_summary().items() if k not in ("cases", "compared")}))


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_options(parser, "cpu", DEFAULT_RESOLUTION)
    parser.add_argument("--quick", action="store_true", help="the opaque shade and the mirror")
    parser.add_argument("--quality", choices=get_args(Quality), default="standard")
    parser.add_argument(
        "--baseline",
        choices=get_args(BaselineMode),
        default="measure",
        help="cached reuses an earlier run's images and times; skip also skips scoring",
    )
    parser.add_argument(
        "--compare-tree", metavar="DIR|REVISION", help="also measure this checkout's renderer"
    )
    return parser.parse_args()


def _resolve_tree(source: str, export_directory: Path) -> Path:
    """Return `source` if it is a checkout, or else export that Git revision."""
    if Path(source, "blender_addon").is_dir():
        return Path(source).resolve()
    command = ["git", "archive", "--end-of-options", source]
    archive = subprocess.run(command, cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        raise SystemExit(f"--compare-tree {source} is neither a checkout nor a Git revision")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=export_directory, check=True)
    return export_directory


def _summarize_trees(results: dict[Case, dict[str, Result]], source: str | None) -> dict[str, Any]:
    summary = summarize_results({case: trees["ours"] for case, trees in results.items()})
    if source:
        pairs = [(trees["ours"].timing, trees["compared"].timing) for trees in results.values()]
        compared = summarize_results({case: trees["compared"] for case, trees in results.items()})
        summary |= {
            "speedup_over_compared": compute_geometric_mean(
                b.seconds / a.seconds for a, b in pairs
            ),
            "host_time_over_compared": compute_geometric_mean(
                a.cost.host_seconds / b.cost.host_seconds for a, b in pairs
            ),
            "compared": {"tree": source} | compared,
        }
    return summary


if __name__ == "__main__":
    main()
