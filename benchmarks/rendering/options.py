"""The command-line options that `benchmarks.render` and `benchmarks.gpu render` share."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from blender_addon.blender.devices import enable_device
from blender_addon.core.recipe import Device
from lightdata.errors import LumifarmError

from .cases import CASES, Case, get_assets_directory
from .settings import Settings


def add_common_options(parser: argparse.ArgumentParser, device: Device, resolution: int) -> None:
    parser.add_argument("--case", action="append", choices=CASES, help="may be repeated")
    parser.add_argument("--json", type=Path, help="the output file, rewritten after each result")
    parser.add_argument("--device", choices=get_args(Device), default=device)
    parser.add_argument("--resolution", type=_parse_positive, default=resolution)
    parser.add_argument(
        "--frames", type=_parse_positive, default=Settings.frame_count, help="frames per view"
    )
    parser.add_argument(
        "--max-workers", type=_parse_positive, default=4, help="most processes per GPU to try"
    )
    parser.add_argument(
        "--references", type=Path, default=Settings.cache_directory, help="the cache directory"
    )
    parser.add_argument(
        "--images", type=Path, metavar="DIR", help="write PNGs: ours | baseline | reference"
    )


def build_settings(options: argparse.Namespace, use_wall_time: bool) -> Settings:
    limit = options.max_workers
    worker_counts = sorted({limit, *(2**exponent for exponent in range(limit.bit_length()))})
    return Settings(
        device=options.device,
        resolution=options.resolution,
        frame_count=options.frames,
        worker_counts=tuple(worker_counts) if use_wall_time else (),
        cache_directory=options.references.absolute(),
        image_directory=options.images,
    )


def select_one_device(device: Device) -> str:
    """Hide all but the first GPU from this process and its children, and return its name."""
    for variable in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        os.environ[variable] = os.environ.get(variable, "0").split(",")[0]
    try:
        return enable_device(device)
    except LumifarmError as error:
        raise SystemExit(str(error)) from None


def select_cases(names: Iterable[str]) -> tuple[list[Case], dict[str, str]]:
    """Return the cases that can run, and the reason for each name that is skipped."""
    cases = [CASES[name] for name in dict.fromkeys(names)]
    skipped = {
        case.name: "LUMIFARM_ASSETS does not name a directory"
        for case in cases
        if case.needs_assets and not get_assets_directory().is_dir()
    }
    return [case for case in cases if case.name not in skipped], skipped


def _parse_positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)
