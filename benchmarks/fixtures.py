"""Counts the lamps that are usable without overrides: python -m benchmarks.fixtures --lamps DIR

A lamp is usable if every fixture prepared from it has the right mount, is within 5 degrees of
upright, has a plausible size, emits enough near-white light into the room, visibly glows,
and has no missing texture.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import bpy
import numpy as np

from blender_addon.assets.importing import import_builtin, import_model
from blender_addon.fixtures.prepare import prepare_mover
from lightdata.errors import LumifarmError
from lightdata.filesystem import temporary_directory
from scenes.catalog import get_mount, list_names
from tests.support.fixture_cases import (
    FORMATS,
    SHARED_LAMPS,
    LampCase,
    export_model,
    extract_sweet_home_lamps,
    list_defects,
    perturb_model,
)

VARIANTS = ("merged", "in a studio", "on its side", "at any angle", "upside down")


def iter_cases(options: argparse.Namespace, work_directory: Path) -> Iterator[LampCase]:
    sets = {}
    if options.lamps:
        sets["test lamps"] = [(options.lamps / name, mount) for name, mount in SHARED_LAMPS.items()]
    if options.sweet_home:
        sets["Sweet Home 3D"] = list(
            extract_sweet_home_lamps(options.sweet_home, work_directory / "sweet_home")
        )
    for set_index, (title, lamps) in enumerate(sets.items()):
        for index, (path, mounts) in enumerate(lamps):
            yield LampCase(f"{title}, as published", path.stem, path, mounts)
            for variant_index, variant in enumerate(() if options.quick else VARIANTS):
                import_model(path)
                up_axis = perturb_model(
                    variant, np.random.default_rng([options.seed, index, variant_index])
                )
                export_model(copy := work_directory / f"{set_index}_{index}_{variant_index}.blend")
                yield LampCase(f"{title}, {variant}", path.stem, copy, mounts, tuple(up_axis))
    builtins = list_names("fixture")[options.seed % 3 :: 12 if options.quick else 3]
    for index, name in enumerate(builtins if options.built_ins or not sets else ()):
        import_builtin("fixture", name)
        bpy.data.batch_remove(list(bpy.data.lights))
        perturb_model("renamed", np.random.default_rng([options.seed, index]))
        export_model(copy := work_directory / f"{index}{FORMATS[index % len(FORMATS)]}")
        yield LampCase("built-ins, exported without bulbs", name, copy, get_mount(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lamps", type=Path, help="the lamps directory of the test assets")
    parser.add_argument("--sweet-home", type=Path, help="a directory of Sweet Home 3D .sh3f files")
    parser.add_argument(
        "--built-ins", action="store_true", help="also test built-ins (the default set)"
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="selects the perturbations and built-ins"
    )
    parser.add_argument("--quick", action="store_true", help="no variants, and fewer built-ins")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    usable: dict[str, list[bool]] = defaultdict(list)
    lines, seconds = [], []
    with temporary_directory() as work_directory:
        for case in iter_cases(options, work_directory):
            with temporary_directory() as output_directory:
                started = time.process_time()
                try:
                    directories = prepare_mover(
                        str(case.path), "fixture", output_directory
                    ).directories
                    seconds.append((time.process_time() - started) / len(directories))
                    defects = [
                        defect
                        for directory in directories
                        for defect in list_defects(case, directory)
                    ]
                except LumifarmError as error:
                    defects = [f"skipped: {error}"]
            usable[case.group].append(not defects)
            if defects:
                lines.append(f"{case.group}: {case.label}: {', '.join(dict.fromkeys(defects))}")
    counts = {group: [sum(results), len(results)] for group, results in usable.items()}
    lines += [
        f"{group}: {usable_count} of {total} usable"
        for group, (usable_count, total) in counts.items()
    ]
    print("\n".join([*lines, f"median {np.median(seconds):.2f} CPU seconds for each fixture"]))
    if options.json:
        options.json.write_text(json.dumps({"usable": counts, "seconds": np.median(seconds)}))


if __name__ == "__main__":
    main()
