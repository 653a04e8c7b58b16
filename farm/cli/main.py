"""The `lumifarm` command. Each command imports its own modules, to keep `--help` fast."""

import contextlib
import io
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from lightdata.errors import LumifarmError
from lightdata.redaction import redact_message
from lightdata.version import VERSION

from . import cache, fixtures, inspect
from .dependencies import load_blender
from .inspect import Location, Overwrite, StoreTimeout

if TYPE_CHECKING:
    from lightdata.status import DatasetStatus

# Plain help, since loading rich to draw boxes would nearly double its time.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(fixtures.app, name="fixtures")
app.add_typer(cache.app, name="cache")
app.add_typer(inspect.app)

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE", help="A TOML recipe.")]


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"lumifarm {VERSION}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Render relighting datasets with Blender."""


@app.command()
def render(
    recipe: RecipeFile,
    out: Annotated[str, typer.Option(metavar="DIR", help="The dataset's directory or fsspec URL.")],
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="By default, chosen by cores, memory and resolution."),
    ] = None,
    workers_per_gpu: Annotated[
        int | None,
        typer.Option(min=1, max=64, help="By default, up to 4, as memory and cores allow."),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Maximum CPU threads per worker.")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(metavar="RAY", help="A Ray cluster: auto, HOST:PORT or ray://HOST:PORT."),
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="auto, cpu, gpu or a backend; overrides the recipe's.")
    ] = None,
    hang_timeout: Annotated[
        float, typer.Option(min=1, help="Seconds that Blender may report no progress.")
    ] = 900,
    store_timeout: Annotated[
        float, typer.Option(min=0, help="Seconds that the output may be unreachable.")
    ] = 300,
) -> None:
    """Render a recipe to a dataset. Run it again to resume."""
    load_blender()
    from blender_addon.core.recipe import Recipe, read_recipe
    from blender_addon.pipeline.job import require_usable_result
    from blender_addon.pipeline.pool import PoolOptions
    from blender_addon.pipeline.worker import Timeouts
    from lightdata.formatting import INTERRUPTED_MESSAGE
    from lightdata.schema import from_plain

    from .progress import ProgressDisplay
    from .render import render_recipe

    override = None if device is None else from_plain(Recipe, {"device": device}, "--device").device
    parsed_recipe, timeouts = read_recipe(recipe), Timeouts(hang_timeout, store_timeout)
    options = PoolOptions(
        override or parsed_recipe.device, workers, threads, workers_per_gpu, timeouts=timeouts
    )
    try:
        # Ray prints warnings to standard output.
        with contextlib.redirect_stdout(sys.stderr), ProgressDisplay() as display:
            base = recipe.absolute().parent
            status = render_recipe(parsed_recipe, base, out, options, address, display)
    except KeyboardInterrupt:
        _exit_with_error(INTERRUPTED_MESSAGE, 130)
    _print_status(status)
    require_usable_result(out, status)


@app.command()
def verify(location: Location, store_timeout: StoreTimeout = None) -> None:
    """Check every byte of a dataset.

    Exits with 0 only if it is complete and intact.
    """
    from lightdata.storage.base import open_store
    from lightdata.verify import verify_dataset

    from .progress import ProgressDisplay

    store = open_store(location, store_timeout)
    location = store.location
    with ProgressDisplay() as display:
        status = verify_dataset(store, display.update)
    _print_status(status)
    if status.unfinished:
        _exit_with_error(
            f"{location} is incomplete or damaged; `lumifarm render` renders only those views"
        )
    if unexpected_files := status.unexpected_files:
        more = f" and {len(unexpected_files) - 1} more" if len(unexpected_files) > 1 else ""
        _exit_with_error(
            f"{location} has shards that belong to no view; move away {unexpected_files[0]}{more}"
        )
    print("complete and intact")


@app.command()
def plan(recipe: RecipeFile) -> None:
    """Count a recipe's frames, and estimate its disk and time."""
    load_blender()
    from blender_addon.core.recipe import read_recipe
    from blender_addon.pipeline.estimate import estimate_job
    from blender_addon.pipeline.pool import count_local_workers
    from blender_addon.process.signals import exit_on_ctrl_c

    with exit_on_ctrl_c(lambda: _print_notice("error: interrupted")):
        estimate = estimate_job(
            read_recipe(recipe), recipe.absolute().parent, _print_notice, count_local_workers
        )
    print(*estimate.format_lines(), sep="\n")


@app.command()
def blend(
    location: Location,
    key: Annotated[str, typer.Argument(help="A frame or plate, such as s000000_v00_f000.")],
    out: Annotated[Path, typer.Option(metavar="F.blend", help="The file to write.")],
    recipe: Annotated[
        Path | None, typer.Option(help="The dataset's recipe, if it or its assets have moved.")
    ] = None,
    overwrite: Overwrite = False,
    store_timeout: StoreTimeout = None,
) -> None:
    """Write one frame as a plain Blender file. It renders to ambient + direct."""
    load_blender()
    from blender_addon.pipeline.blend_export import write_blend

    write_blend(location, key, out, recipe, _print_notice, overwrite, store_timeout)
    print(f"wrote {out}")


def main() -> None:
    # Exit through the same cleanup as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    os.environ.pop("OCIO", None)  # commands load Blender here, and datasets are always Rec.709
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name need not be in its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except LumifarmError as error:
        _exit_with_error(str(error))
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        _exit_with_error(f"{prefix}{error.strerror or error}")


def _print_status(status: "DatasetStatus") -> None:
    from lightdata.formatting import format_status

    print(*format_status(status), sep="\n", flush=True)


def _print_notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _exit_with_error(message: str, exit_status: int = 1) -> NoReturn:
    for url in (argument for argument in sys.argv if "://" in argument):
        message = redact_message(message, url.removeprefix("--out="))
    _print_notice(f"error: {message}")
    sys.exit(exit_status)
