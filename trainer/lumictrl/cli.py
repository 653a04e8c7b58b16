"""The `lumitrain lumictrl` commands."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from lightdata.errors import LumifarmError
from trainer.loop.config import load_config
from trainer.loop.run_directory import RunDirectory
from trainer.lumictrl.config import KIND, PRESETS, Config
from trainer.options import ConfigFile, OutputRunPath, Overrides, Overwrite, Preset, RunPath, Steps
from trainer.outputs import validate_outputs, write_output

if TYPE_CHECKING:
    from trainer.loop.checkpoint import Run

log = logging.getLogger(__name__)
app = typer.Typer(help="Learn illuminant prompts, and generate with them.", no_args_is_help=True)

Model = Annotated[str | None, Option(help="The base model: a hub name or a diffusers directory.")]
Illuminants = Annotated[
    list[str] | None,
    Option(
        help="tungsten, fluorescent, daylight, cloudy, shade, 2850K to 7500K, or all. Repeatable.",
        show_default="all",
    ),
]
Estimator = Annotated[
    str | None,
    Option(
        show_default="the preset's",
        help="known-colour, grey-world, shades-of-grey, or MODULE:FUNCTION.",
    ),
]
INFERENCE_SETTING_PREFIXES = ("sampling.", "model.")


def _add_model_override(overrides: list[str] | None, model: str | None) -> list[str]:
    return [*(overrides or ()), *([f"model.base={model}"] if model else ())]


def _open_run(path: Path, overrides: list[str] | None, model: str | None) -> tuple["Run", Config]:
    """Open a trained run, and return it with its settings after the overrides."""
    run_directory = RunDirectory.open_trained(path, KIND)
    for override in overrides or ():
        if not override.strip().lower().startswith(INFERENCE_SETTING_PREFIXES):
            raise LumifarmError(
                f"after training, --set takes sampling.* or model.*, not {override}"
            )
    config = load_config(
        {"run": run_directory.parse_config(Config)},
        "run",
        None,
        _add_model_override(overrides, model),
    )
    for message in run_directory.record.notices:
        log.warning(message)
    from trainer.loop.checkpoint import Run
    from trainer.lumictrl.weights import resolve_base_model

    run = Run(run_directory.path, run_directory.record)
    return run, resolve_base_model(config, run)


@app.command()
def train(
    out: OutputRunPath,
    preset: Preset = "paper",
    image: Annotated[Path | None, Option(help="A photo of the concept in white light.")] = None,
    mask: Annotated[Path | None, Option(help="The concept's mask, white on black.")] = None,
    box: Annotated[str | None, Option(help="The concept's box X0,Y0,X1,Y1, for SAM.")] = None,
    point: Annotated[str | None, Option(help="A point X,Y on the concept, for SAM.")] = None,
    concept: Annotated[
        str | None, Option(help="The concept's noun.", show_default="object")
    ] = None,
    data: Annotated[
        list[str] | None,
        Option(help="A dataset's directory or URL, instead of a photo. Repeatable."),
    ] = None,
    model: Model = None,
    steps: Steps = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Learn illuminant tokens from a photo or shards. Presets: paper, tiny (a CPU)."""
    settings = load_config(PRESETS, preset, config, _add_model_override(overrides, model), steps)
    if bool(image) == bool(data):
        raise LumifarmError("give either --image or --data")
    if data and (mask or box or point or concept):
        raise LumifarmError("--mask, --box, --point and --concept go with --image, not --data")
    from trainer.data.locations import validate_locations
    from trainer.lumictrl.photo_input import read_photo_input

    RunDirectory.validate_resume(out, KIND, settings.resolve_model_paths())
    photo = read_photo_input(image, concept, mask, box, point) if image else None
    validate_locations(data or ())
    from trainer.lumictrl.training import train_on_photo, train_on_shards

    if photo:
        train_on_photo(photo, out, settings)
    elif data:
        train_on_shards(data, out, settings)


@app.command()
def generate(
    run: RunPath,
    out: Annotated[Path, Option(help="The image to write.")],
    prompt: Annotated[str | None, Option(help="The prompt, without the illuminant.")] = None,
    illuminant: Illuminants = None,
    seed: Annotated[int, Option(min=0, max=2**63 - 1)] = 0,
    model: Model = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Generate an image under one illuminant, or under several side by side."""
    from trainer.imaging.grid import create_image_grid
    from trainer.imaging.io import encode_photo, validate_output_path
    from trainer.lumictrl.illuminants import parse_illuminants
    from trainer.lumictrl.prompts import CONCEPT_TOKEN, format_prompt, insert_concept_token

    illuminants = parse_illuminants(illuminant or ["all"])
    validate_output_path(out)
    validate_outputs([out], overwrite)
    trained_run, settings = _open_run(run, overrides, model)
    from trainer.lumictrl.generation import ImageGenerator

    concept = trained_run.inputs["concept"]
    prompt = prompt or format_prompt(concept)
    if CONCEPT_TOKEN not in insert_concept_token(prompt, concept) and concept:
        log.warning(f"The prompt has neither {concept!r} nor [v], so it omits the learned concept.")
    row = ImageGenerator.from_run(trained_run, settings).generate_images(prompt, illuminants, seed)
    names = [light.name for light in illuminants]
    pixels = row[0] if len(illuminants) == 1 else create_image_grid([row], names)
    write_output(out, encode_photo(pixels, out.suffix), overwrite)
    log.info(f"Wrote {out}")


@app.command("eval")
def evaluate(
    run: Annotated[list[Path], Option(help="A trained run. Give one for each concept.")],
    out: Annotated[
        Path | None, Option(help="The output directory.", show_default="RUN/eval")
    ] = None,
    prompt: Annotated[
        list[str] | None, Option(help="Repeatable.", show_default="a photo of a {concept}")
    ] = None,
    illuminant: Illuminants = None,
    seeds: Annotated[int | None, Option(min=1, help="Images per prompt and illuminant.")] = None,
    estimator: Estimator = None,
    model: Model = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Score the generated light, against the untrained model and a white-light baseline."""
    from rich import print as rich_print

    from trainer.lumictrl.illuminants import parse_illuminants

    illuminants = parse_illuminants(illuminant or ["all"])
    all_overrides = [*(overrides or ()), *([f"sampling.seeds={seeds}"] if seeds else ())]
    runs = [_open_run(path, all_overrides, model) for path in dict.fromkeys(run)]
    from trainer.lumictrl import evaluation

    out = out or runs[0][0].path / "eval"
    estimator = estimator or runs[0][1].sampling.estimator
    prompts = prompt or ["a photo of a {concept}"]
    rich_print(
        evaluation.create_score_table(
            evaluation.evaluate_runs(runs, illuminants, prompts, estimator, out, overwrite)
        )
    )
    log.info(f"Wrote eval.json and sheet.png in {out}")


@app.command()
def probe(
    run: Annotated[Path | None, Option(help="Probe this run before and after training.")] = None,
    encoder: Annotated[
        list[str] | None,
        Option(help="A CLIP hub name or directory, or open_clip:ViT-H-14/TAG. Repeatable."),
    ] = None,
    model: Model = None,
    out: Annotated[
        Path | None, Option(help="The output directory.", show_default="RUN/probe")
    ] = None,
    objects: Annotated[
        int, Option(min=0, max=20, help="The number of objects in the plain-word test.")
    ] = 20,
    estimator: Annotated[
        str, Option(help="grey-world, shades-of-grey, or MODULE:FUNCTION.")
    ] = "shades-of-grey",
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Analyze the embeddings of illuminant words, and test whether the words change the light."""
    if not (run or encoder or model):
        raise LumifarmError("give --run, --encoder or --model")
    trained_run, settings = None, None
    if run:
        trained_run, settings = _open_run(run, overrides, model)
    elif model:
        settings = load_config(PRESETS, "paper", None, _add_model_override(overrides, model))
    from rich import print as rich_print

    from trainer.lumictrl.probe import create_tables, run_probe

    out = out or (trained_run.path if trained_run else Path()) / "probe"
    result = run_probe(encoder or (), settings, trained_run, objects, estimator, out, overwrite)
    rich_print(*create_tables(result))
    log.info(f"Wrote probe.json and pca.png in {out}")
