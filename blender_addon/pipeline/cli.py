"""The command line of `farm/render.py`, and the render that it shares with the panel."""

import argparse
import json
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from lightdata.errors import LumifarmError
from lightdata.formatting import INTERRUPTED_MESSAGE, format_duration, format_status
from lightdata.layout import ViewId, list_views
from lightdata.redaction import redact_message
from lightdata.status import DatasetStatus
from lightdata.storage.base import Store, open_store

from ..blender.redirect_io import suppress_blender_stdout
from ..core.recipe import Device, read_recipe
from ..process.signals import exit_on_ctrl_c
from .job import Job, open_job, require_usable_result
from .pool import PoolOptions, count_gpus, render_job
from .serial import Event, EventListener, run_serial

_JSON_PREFIX = "lumifarm:"
_MAX_WORKERS = 10_000


def main(arguments: list[str]) -> int:
    options, lock = _create_parser().parse_args(arguments), threading.RLock()
    with suppress_blender_stdout() as output:

        def print_event(event: Event) -> None:
            text = _JSON_PREFIX + json.dumps(event) if options.json else _format_event(event)
            stream = sys.stderr if event["event"] == "error" and not options.json else output
            with lock:
                print(text, file=stream, flush=True)

        try:
            settings = options.device, options.part, options.workers
            render_recipe(options.recipe, options.out, print_event, *settings)
        except (LumifarmError, OSError) as error:
            print_event({"event": "error", "text": redact_message(str(error), options.out)})
            return 1
        except KeyboardInterrupt:
            print_event({"event": "error", "text": INTERRUPTED_MESSAGE})
            return 130
    return 0


def render_recipe(
    recipe_path: Path,
    location: str,
    on_event: Callable[[Event], None],
    device: Device | None = None,
    part: tuple[int, int] = (0, 1),
    workers: int | None = None,
    use_pool_on_cpu: bool = False,
) -> None:
    """Start or resume a dataset. Raises LumifarmError if a view is unfinished or all are rejected.

    It renders in this process if `workers` is 1. Without `workers`, it also does so for a
    dataset of one view, and on a CPU unless `use_pool_on_cpu` is set.
    """
    listener, recipe = EventListener(on_event), read_recipe(recipe_path)
    device = device or recipe.device
    gpu_count = count_gpus(device)  # a missing GPU is an error before any work
    store = open_store(location)
    job = open_job(recipe, recipe_path.absolute().parent, store, listener.log_message)
    is_pool_default = (gpu_count or use_pool_on_cpu) and len(list_views(job.manifest)) > 1
    if workers > 1 if workers else is_pool_default:
        status = render_job(job, store, PoolOptions(device, workers, part=part), listener)
    else:
        status = _render_in_process(job, store, device, part, on_event)
    for line in format_status(status):
        listener.log_message(line)
    require_usable_result(store.location, status)


def _render_in_process(
    job: Job, store: Store, device: Device, part: tuple[int, int], on_event: Callable[[Event], None]
) -> DatasetStatus:
    started_views: list[ViewId] = []

    def on_interrupt() -> None:
        on_event({"event": "error", "text": INTERRUPTED_MESSAGE})
        if started_views:
            store.delete(started_views[-1].start_marker)  # the view has not crashed Blender

    with exit_on_ctrl_c(on_interrupt):
        return run_serial(job, store, device, part, on_event, started_views.append)


def _format_event(event: Event) -> str:
    if event["event"] != "progress":
        return ("error: " if event["event"] == "error" else "") + event["text"]
    left = f", {format_duration(event['seconds_left'])} left" if event["seconds_left"] else ""
    return f"{event['done']}/{event['total']} views{left}"


def _parse_part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"must be I/N with I from 0 to N-1, not {text!r}")
    return int(match[1]), int(match[2])


def _parse_worker_count(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= int(text) <= _MAX_WORKERS:
        raise argparse.ArgumentTypeError(f"must be from 1 to {_MAX_WORKERS:,}, not {text!r}")
    return int(text)


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="blender -b -P farm/render.py --",
        description="Render a recipe to a dataset. Run it again to resume.",
    )
    parser.add_argument("recipe", type=Path, help="a TOML recipe")
    parser.add_argument("--out", required=True, metavar="DIR", help="the dataset's directory")
    parser.add_argument(
        "--workers",
        type=_parse_worker_count,
        metavar="N",
        help="Blender processes; by default one on a CPU, and up to 4 on each GPU",
    )
    parser.add_argument(
        "--part",
        type=_parse_part,
        default=(0, 1),
        metavar="I/N",
        help="render one of N parts, counted from 0",
    )
    parser.add_argument(
        "--device", type=str.lower, choices=get_args(Device), help="overrides the recipe's device"
    )
    parser.add_argument("--json", action="store_true", help="report as JSON lines, for programs")
    return parser
