"""Scoring the generated light against the requested one, over concepts, illuminants and seeds."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.table import Table

from lightdata.redaction import describe_location
from lightdata.schema import to_json
from trainer.imaging.grid import create_image_grid
from trainer.imaging.io import encode_photo
from trainer.imaging.resizing import resize_array
from trainer.loop.checkpoint import Run
from trainer.lumictrl.config import Config
from trainer.lumictrl.foreground import create_foreground_segmenter, get_surface_mask
from trainer.lumictrl.generation import ImageGenerator
from trainer.lumictrl.illuminants import Illuminant
from trainer.lumictrl.metrics import (
    IlluminantEstimate,
    Score,
    average_scores,
    compute_warmth,
    create_white_balance,
    estimate_illuminant,
    score_estimates,
)
from trainer.lumictrl.prompts import format_prompt
from trainer.lumictrl.reference import Reference
from trainer.lumictrl.scene import WHITE
from trainer.outputs import create_unique_key, validate_outputs, write_output

MAX_EXAMPLE_ROWS = 3  # rows of the trained model in the grid, below one of the untrained
GRID_CELL_SIZE_RANGE = 96, 256  # the minimum and maximum side of a grid cell, in pixels

MeasureFunction = Callable[[np.ndarray], IlluminantEstimate]


@dataclass(frozen=True)
class IlluminantScores:
    """The scores of one illuminant. The field names are the keys of `eval.json`."""

    kelvin: int
    wanted_warmth: float
    trained: Score
    untrained: Score  # the base model, prompted with plain words
    do_nothing: Score  # the baseline: an image under white light


@dataclass(frozen=True)
class Evaluation:
    estimator: str
    pictures_per_cell: int
    rows: list[IlluminantScores]  # over all runs
    runs: dict[str, list[IlluminantScores]]
    format: int = 1


def evaluate_runs(
    runs: list[tuple[Run, Config]],
    illuminants: list[Illuminant],
    prompts: list[str],
    estimator: str,
    output_directory: Path,
    overwrite: bool = False,
) -> Evaluation:
    """Write `eval.json` and `sheet.png`. `{concept}` in a prompt becomes each run's concept."""
    json_path, sheet_path = output_directory / "eval.json", output_directory / "sheet.png"
    validate_outputs([json_path, sheet_path], overwrite)
    output_directory.expanduser().mkdir(parents=True, exist_ok=True)
    by_run: dict[str, list[IlluminantScores]] = {}
    grid_rows, labels = [], []
    for run, config in runs:
        name = format_prompt(run.inputs["concept"], "{}")
        texts = [prompt.replace("{concept}", name) for prompt in prompts]
        measure = _create_measure_function(Reference.load(run), config, estimator)
        # Each model is dropped before the next is loaded, to fit a smaller GPU.
        trained, trained_images = _score_model(
            ImageGenerator.from_run(run, config), texts, illuminants, measure
        )
        untrained, untrained_images = _score_model(
            ImageGenerator.from_base_model(config), texts, illuminants, measure
        )
        by_run[create_unique_key(describe_location(run.path), by_run)] = [
            IlluminantScores(
                illuminant.kelvin,
                compute_warmth(illuminant.gains),
                trained_score,
                untrained_score,
                score_estimates([IlluminantEstimate(WHITE)], illuminant.gains),
            )
            for illuminant, trained_score, untrained_score in zip(
                illuminants, trained, untrained, strict=True
            )
        ]
        grid_rows += [untrained_images[0], *trained_images]
        labels += [f"{name}, untrained", *[f"{name}, trained"] * len(trained_images)]
    image_count = len(prompts) * sum(config.sampling.seeds for _, config in runs)
    rows = [
        _average_rows(same_illuminant) for same_illuminant in zip(*by_run.values(), strict=True)
    ]
    result = Evaluation(estimator, image_count, rows, by_run)
    write_output(json_path, to_json(result, indent=2), overwrite)
    columns = [f"{illuminant.kelvin}K" for illuminant in illuminants]
    sheet = create_image_grid(grid_rows, columns, labels)
    write_output(sheet_path, encode_photo(sheet, ".png"), overwrite)
    return result


def _create_measure_function(
    reference: Reference, config: Config, estimator: str
) -> MeasureFunction:
    balance = create_white_balance(estimator, reference.color)
    find_foreground = (
        get_surface_mask
        if reference.mask is None
        else create_foreground_segmenter(config, reference.mask)
    )
    return lambda image: estimate_illuminant(image, find_foreground(image), balance)


def _score_model(
    generator: ImageGenerator,
    prompts: list[str],
    illuminants: list[Illuminant],
    measure: MeasureFunction,
) -> tuple[list[Score], list[list[np.ndarray]]]:
    """Return the score of each illuminant, and the first rows of images."""
    estimates: list[list[IlluminantEstimate]] = []
    example_rows: list[list[np.ndarray]] = []
    for prompt, seed in itertools.product(prompts, range(generator.config.sampling.seeds)):
        row = generator.generate_images(prompt, illuminants, seed)
        estimates.append([measure(image) for image in row])
        if len(example_rows) < MAX_EXAMPLE_ROWS:
            side = int(np.clip(len(row[0]), *GRID_CELL_SIZE_RANGE))
            example_rows.append([resize_array(image, (side, side)) for image in row])
    columns = zip(illuminants, zip(*estimates, strict=True), strict=True)
    scores = [score_estimates(column, illuminant.gains) for illuminant, column in columns]
    return scores, example_rows


def _average_rows(rows: tuple[IlluminantScores, ...]) -> IlluminantScores:
    trained = average_scores([row.trained for row in rows])
    untrained = average_scores([row.untrained for row in rows])
    do_nothing = average_scores([row.do_nothing for row in rows])
    return IlluminantScores(rows[0].kelvin, rows[0].wanted_warmth, trained, untrained, do_nothing)


def create_score_table(result: Evaluation) -> Table:
    score_table = Table(
        "light",
        "angular error",
        "bias",
        "MSE",
        "SSIM",
        "warmth",
        title="Trained/untrained/doing nothing; warmth is trained/expected",
        caption=f"Images per cell: {result.pictures_per_cell}. The estimator is not the paper's, "
        "so the figures are not comparable with its own.",
        box=None,
        padding=(0, 1, 0, 0),
    )
    for row in result.rows:
        warmth_cell = f"{row.trained.warmth:+.2f}/{row.wanted_warmth:+.2f}"
        score_table.add_row(f"{row.kelvin}K", *_format_cells(row), warmth_cell)
    score_table.add_row("mean", *_format_cells(_average_rows(tuple(result.rows))))
    return score_table


def _format_cells(row: IlluminantScores) -> list[str]:
    scores = (row.trained, row.untrained, row.do_nothing)
    return [
        "/".join(f"{getattr(model_score, name):.{digits}f}" for model_score in scores)
        for name, digits in (("angular_error", 1), ("bias", 1), ("mse", 0), ("ssim", 2))
    ]
