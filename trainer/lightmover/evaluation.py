"""`lumitrain lightmover eval`: score a run on held-out data, and write the results."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from lightdata.errors import LumifarmError
from lightdata.redaction import describe_location, redact_location
from lightdata.schema import to_json, to_plain
from trainer.data.config import TASKS, DataConfig, DatasetChecks
from trainer.data.held_out import HeldOut, validate_held_out
from trainer.data.photo_pairs import PHOTO_TASKS
from trainer.data.sources import open_sources
from trainer.imaging.io import encode_photo
from trainer.imaging.tensors import to_array
from trainer.lightmover.config import KIND, OFFICIAL_BACKBONES, Config
from trainer.lightmover.eval_cases import (
    EvalCase,
    iter_photo_cases,
    iter_rendered_cases,
    reject_training_data,
    select_photo_pairs,
)
from trainer.lightmover.metrics import Similarity, compute_psnr
from trainer.lightmover.pipeline import LightMoverPipeline
from trainer.lightmover.scoring import Scores, edit_cases, shuffle_controls
from trainer.loop.run_directory import RunDirectory
from trainer.outputs import validate_outputs, write_output
from trainer.pretrained import describe_model

log = logging.getLogger(__name__)

MAX_PAIR_SIZE = 1024
EXAMPLES_PER_TASK = 2
COLUMNS = {
    "psnr": "PSNR",
    "psnr_copy": "copy",
    "psnr_global_gain": "global gain",
    "psnr_shuffled": "shuffled",
    "psnr_shuffled_within_task": "shuffled in task",
    "dino": "DINO",
    "dino_copy": "copy",
    "clip": "CLIP",
    "clip_copy": "copy",
}
HELD_OUT_DESCRIPTIONS = {
    "assets": "assets (the run trained on none of the test rooms and movers)",
    "shots": "shots only (the run trained on test assets)",
    "unknown": "unknown (the assets of the run or of the test data are not recorded)",
}


@dataclass(frozen=True)
class EvalOptions:
    backbones: dict[str, str | None]  # by "dino" and "clip"; None skips one
    pairs: int | None = None  # per task, instead of the fixed counts
    shuffle: bool = False
    pretrained: str | None = None  # the new location of the run's pretrained Wan
    checks: DatasetChecks = field(default_factory=DatasetChecks)
    allow_shared_assets: bool = False
    overwrite: bool = False


def evaluate_run(
    run_path: Path, data: str, output_directory: Path | None, options: EvalOptions
) -> dict[str, Any]:
    """Write results.json, sheet.png and, for photos, the predictions. Return the results."""
    run = RunDirectory.open_trained(run_path, KIND)
    config = run.parse_config(Config)
    # The suffix keeps a partial evaluation from overwriting a full one.
    suffix = f"-pairs-{options.pairs}" if options.pairs else ""
    data_name = describe_location(data if "://" in data else Path(data).expanduser().resolve())
    output_directory = (
        output_directory or run.path / "eval" / f"{data_name}-step-{run.step}{suffix}"
    )
    # The run's data filters are not applied, so that all runs are scored on the same pairs.
    data_config = DataConfig(
        white=config.data.white, cache_mb=config.data.cache_mb, **asdict(options.checks)
    )
    sources = open_sources([data], "test", data_config)
    reject_training_data(sources, set(run.inputs["fingerprints"]))
    results_path, sheet_path = output_directory / "results.json", output_directory / "sheet.png"
    prediction_paths = {
        (task, pair.name): output_directory / task / f"{pair.name}_result.png"
        for task in PHOTO_TASKS
        for pair in select_photo_pairs(sources.photo_pairs, task, options.pairs)
    }
    validate_outputs([results_path, sheet_path, *prediction_paths.values()], options.overwrite)

    def iter_cases() -> Iterator[EvalCase]:
        for rendered in sources.rendered:
            size = min(rendered.resolution, MAX_PAIR_SIZE)
            yield from iter_rendered_cases(
                [rendered], TASKS, size, config.data.max_stops, options.pairs
            )
        yield from iter_photo_cases(sources.photo_pairs, options.pairs)

    if sources.rendered and not next(iter_cases(), None):
        raise LumifarmError(
            f"{redact_location(data)} has no usable test views yet; render more of it"
        )
    held_out = HeldOut()
    if sources.rendered:
        (rendered,) = sources.rendered
        held_out = validate_held_out(
            rendered.dataset, list(rendered.assets), run.inputs, options.allow_shared_assets
        )
    pipeline = LightMoverPipeline.from_run(run.path, options.pretrained)
    similarities = list(_load_similarities(options.backbones))
    scores, controls = Scores(), []
    for case, result in edit_cases(pipeline, iter_cases()):
        if case.task not in scores.by_case:
            log.info(f"Scoring {case.task}")
        scores.add_case(case, result, similarities, EXAMPLES_PER_TASK)
        controls.append((case.task, case.request.controls))
        if sources.photo_pairs:
            prediction = encode_photo(to_array(result), ".png")
            write_output(prediction_paths[case.task, case.name], prediction, options.overwrite)
    for name, within_task in [("psnr_shuffled", False), ("psnr_shuffled_within_task", True)]:
        shuffled_cases = (
            shuffle_controls(iter_cases(), controls, within_task) if options.shuffle else ()
        )
        for case, result in edit_cases(pipeline, shuffled_cases):
            scores.by_case[case.task][case.name][name] = compute_psnr(result, case.truth)

    results = {
        "format": 1,
        "step": run.step,
        "data": data_name,
        "test_views": sum(len(rendered.dataset) for rendered in sources.rendered),
        "held_out": to_plain(held_out),
        "max_stops": config.data.max_stops,
        "backbones": {
            similarity.kind: describe_model(similarity.backbone) for similarity in similarities
        },
        "untrained_tasks": [task for task in scores.by_case if task not in run.inputs["tasks"]],
        "means": scores.compute_means(),
        "pairs": scores.by_case,
    }
    write_output(results_path, to_json(results, indent=2), options.overwrite)
    write_output(sheet_path, encode_photo(scores.create_example_grid(), ".png"), options.overwrite)
    log.info(f"Wrote {output_directory}")
    return results


def print_results(results: dict[str, Any]) -> None:
    metric_names = [name for name in COLUMNS if name in next(iter(results["means"].values()))]
    table = Table("task", "pairs", *(COLUMNS[name] for name in metric_names), box=None)
    for task, means in results["means"].items():
        cells = (f"{means[name]:.2f}" for name in metric_names)
        table.add_row(task, str(len(results["pairs"][task])), *cells)
    console = Console(markup=False, highlight=False, width=160)
    console.print(table)
    console.print(f"Held out: {HELD_OUT_DESCRIPTIONS[results['held_out']['level']]}")
    if untrained := results["untrained_tasks"]:
        console.print(f"The run was not trained on: {', '.join(untrained)}")
    for kind, official in OFFICIAL_BACKBONES.items():
        backbone = results["backbones"].get(kind)
        caveat = f" (not comparable with {official})" if backbone not in (None, official) else ""
        console.print(f"{kind.upper()}: {backbone or 'not measured'}{caveat}")


def _load_similarities(backbones: dict[str, str | None]) -> Iterator[Similarity]:
    for kind, backbone in backbones.items():
        if backbone is None:
            continue
        try:
            yield Similarity(kind, backbone)
        except LumifarmError as error:
            if backbone != OFFICIAL_BACKBONES[kind]:
                raise
            log.warning(f"{kind.upper()} is skipped; --{kind} names another backbone. {error}")
