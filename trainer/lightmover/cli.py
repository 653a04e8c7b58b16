"""The `lumitrain lightmover` commands. Each validates its arguments before it imports torch."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from trainer.data.config import DatasetChecks, validate_sizes
from trainer.lightmover.config import KIND, OFFICIAL_BACKBONES, PRESETS, Config
from trainer.loop.config import load_config
from trainer.loop.run_directory import RunDirectory
from trainer.options import ConfigFile, OutputRunPath, Overrides, Overwrite, Preset, RunPath, Steps
from trainer.outputs import validate_outputs, write_output
from trainer.pretrained import SAM, describe_model, resolve_optional_model

log = logging.getLogger(__name__)
app = typer.Typer(help="Move, recolor, dim, remove or insert a lamp.", no_args_is_help=True)

Data = Annotated[
    list[str],
    typer.Option(
        help="A dataset's directory or URL, or a directory of real pairs. May be repeated."
    ),
]
Model = Annotated[
    str | None, typer.Option(help="The new location of the run's pretrained Wan, if it has moved.")
]
BOX_METAVAR = "X0,Y0,X1,Y1"


@app.command()
def train(
    data: Data,
    out: OutputRunPath,
    preset: Preset = "tiny",
    steps: Steps = None,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Train a model. The presets are tiny (a CPU), lora (one GPU) and paper (16 GPUs)."""
    from trainer.data.locations import validate_locations

    config = load_config(PRESETS, preset, config_file, overrides, steps).resolve_model_paths()
    RunDirectory.validate_resume(out, KIND, config, {"datasets": validate_locations(data)})

    from trainer.lightmover import training

    training.train_lightmover(config, data, out)


@app.command()
def samples(
    data: Data,
    out: Annotated[Path, typer.Option(help="The image to write.")],
    preset: Preset = "tiny",
    count: Annotated[int, typer.Option(min=1, max=32, help="The number of samples.")] = 8,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an image grid of training samples, exactly as the model receives them."""
    from trainer.data.locations import validate_locations
    from trainer.imaging.io import encode_photo, validate_output_path

    config = load_config(PRESETS, preset, config_file, overrides)
    validate_output_path(out)
    validate_outputs([out], overwrite)
    validate_locations(data)

    from trainer.lightmover.preview import create_sample_grid
    from trainer.lightmover.training import open_samples

    dataset = open_samples(config, data)
    for message in dataset.warnings:
        log.warning(message)
    write_output(
        out, encode_photo(create_sample_grid(config, dataset, count), out.suffix), overwrite
    )
    log.info(f"Wrote {out}")


@app.command()
def edit(
    run: RunPath,
    image: Annotated[Path, typer.Option(help="The photo, of any size.")],
    out: Annotated[Path, typer.Option(help="The image to write.")],
    source: Annotated[str | None, typer.Option(metavar=BOX_METAVAR, help="The lamp's box.")] = None,
    target: Annotated[
        str | None, typer.Option(metavar=BOX_METAVAR, help="The lamp's new box.")
    ] = None,
    color: Annotated[
        str | None, typer.Option("--color", "--colour", help="Such as orange, #ff8800 or 2700K.")
    ] = None,
    ev: Annotated[float | None, typer.Option(help="Stops: -1 halves the lamp's light.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the lamp.")] = False,
    insert: Annotated[Path | None, typer.Option(help="An image of a lamp to insert.")] = None,
    mask: Annotated[Path | None, typer.Option(help="The lamp's mask, white on black.")] = None,
    sam: Annotated[
        str, typer.Option(help="The model that segments the lamp if there is no mask, or 'none'.")
    ] = SAM,
    model: Model = None,
    steps: Annotated[int | None, typer.Option(min=1, max=1000, help="Sampling steps.")] = None,
    size: Annotated[int | None, typer.Option(min=1, max=4096, help="The working size.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Edit one lamp in a photo. Boxes are in pixels of the upright photo, from its top left."""
    from trainer.imaging.boxes import parse_box
    from trainer.imaging.io import encode_photo, read_photo, validate_output_path
    from trainer.imaging.masks import read_mask, restrict_mask
    from trainer.lightmover.edits import create_controls, find_untrained_tasks, validate_stops

    validate_output_path(out, image, insert, mask)
    validate_outputs([out], overwrite)
    run_directory = RunDirectory.open_trained(run, KIND)
    config = run_directory.parse_config(Config).resolve_model_paths(model)
    validate_stops(ev, config.data.max_stops)
    validate_sizes("--size", [size] if size else [], config.backbone.token_pixels)
    photo = read_photo(image)
    source_box, target_box = (
        None if box is None else parse_box(box, photo.size) for box in (source, target)
    )
    controls = create_controls(
        photo.size, source_box, target_box, color, ev, remove, insert is not None
    )
    inserted = read_photo(insert) if insert else None
    cutout_source = inserted or photo
    lamp_mask = (
        restrict_mask(read_mask(mask, cutout_source.size), controls.source) if mask else None
    )
    for task in find_untrained_tasks(controls, run_directory.inputs["tasks"]):
        log.warning(f"{run} was not trained on the task {task}")

    has_alpha = inserted is not None and inserted.alpha is not None
    if lamp_mask is None and not has_alpha and (sam_model := resolve_optional_model(sam)):
        log.info(
            f"Segmenting the lamp with {describe_model(sam_model)}; --mask or --sam none skips this"
        )
        from trainer.imaging.segmentation import segment_object, suggest_sam_alternative

        with suggest_sam_alternative("pass --mask, or --sam none to use the entire box"):
            sam_mask = segment_object(
                cutout_source.pixels, box=source_box or (0, 0, *cutout_source.size), model=sam_model
            )
            lamp_mask = restrict_mask(sam_mask, controls.source)

    from trainer.lightmover.pipeline import LightMoverPipeline

    result = LightMoverPipeline.from_run(run, model)(
        photo,
        source=source_box,
        target=target_box,
        color=color,
        ev=ev,
        remove=remove,
        insert=inserted,
        mask=lamp_mask,
        num_inference_steps=steps,
        size=size,
        seed=seed,
        output_type="np",
    )
    write_output(out, encode_photo(result.images[0], out.suffix, photo.alpha), overwrite)
    log.info(f"Wrote {out}")


@app.command("eval")
def evaluate(
    run: RunPath,
    data: Annotated[str, typer.Option(help="A dataset with test shots, or a benchmark directory.")],
    out: Annotated[
        Path | None, typer.Option(help="The output directory. Default: under RUN/eval.")
    ] = None,
    pairs: Annotated[int | None, typer.Option(min=1, help="The number of pairs per task.")] = None,
    shuffled: Annotated[
        bool, typer.Option("--shuffled", help="Also score with the controls of other pairs.")
    ] = False,
    dino: Annotated[str, typer.Option(help="A backbone, or 'none'.")] = OFFICIAL_BACKBONES["dino"],
    clip: Annotated[str, typer.Option(help="A backbone, or 'none'.")] = OFFICIAL_BACKBONES["clip"],
    model: Model = None,
    allow_incomplete: Annotated[
        bool, typer.Option("--allow-incomplete", help="Skip views whose files are missing.")
    ] = False,
    allow_noisy: Annotated[
        bool, typer.Option("--allow-noisy", help="Accept views that were not denoised.")
    ] = False,
    allow_shared_assets: Annotated[
        bool,
        typer.Option("--allow-shared-assets", help="Accept test assets that the run trained on."),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Score a run by task, against a baseline that copies the input."""
    from trainer.data.locations import validate_eval_location
    from trainer.imaging.io import validate_output_path

    RunDirectory.open_trained(run, KIND).parse_config(Config).resolve_model_paths(model)
    validate_eval_location(data)
    if out:
        validate_output_path(out / "sheet.png")
    backbones = {"dino": resolve_optional_model(dino), "clip": resolve_optional_model(clip)}

    from trainer.lightmover import evaluation

    checks = DatasetChecks(allow_incomplete, allow_noisy)
    options = evaluation.EvalOptions(
        backbones, pairs, shuffled, model, checks, allow_shared_assets, overwrite
    )
    evaluation.print_results(evaluation.evaluate_run(run, data, out, options))
