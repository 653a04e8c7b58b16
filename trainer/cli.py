"""The `lumitrain` command."""

import logging
import os
import sys
import warnings
from typing import Annotated

import typer

from lightdata.errors import LumifarmError
from lightdata.redaction import redact_message
from lightdata.version import VERSION
from trainer.lightmover.cli import app as lightmover
from trainer.lumictrl.cli import app as lumictrl

TRAIN_EXTRA_MODULES = frozenset(
    {
        *("accelerate", "cachetools", "cv2", "diffusers", "filelock", "huggingface_hub"),
        *("matplotlib", "open_clip", "peft", "safetensors", "skimage", "sklearn", "tensorboard"),
        *("torch", "torchvision", "transformers"),
    }
)


def _destroy_process_group(_result: object, **_options: object) -> None:
    """Destroy the process group. A rank that exits without this makes NCCL warn, and can abort."""
    if (distributed := sys.modules.get("torch.distributed")) and distributed.is_initialized():
        distributed.destroy_process_group()


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # importing rich would nearly double the time of --help
    pretty_exceptions_enable=False,
    result_callback=_destroy_process_group,
)
app.add_typer(lightmover, name="lightmover")
app.add_typer(lumictrl, name="lumictrl")


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"lumitrain {VERSION}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Train and use lighting-control models."""


def main() -> None:
    log = logging.getLogger("trainer")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    for library in ("TRANSFORMERS", "DIFFUSERS"):  # Their advice is meant for programmers.
        os.environ.setdefault(f"{library}_VERBOSITY", "error")
    warnings.filterwarnings("ignore", "The `local_dir_use_symlinks`")  # diffusers, on any download
    if not sys.stderr.isatty():  # Their progress bars would fill a log file.
        os.environ.setdefault("TQDM_DISABLE", "1")
    try:
        app(prog_name="lumitrain")
    except (LumifarmError, OSError) as error:
        message = redact_message(str(error))
        for url in (argument for argument in sys.argv if "://" in argument):
            message = redact_message(message, url)
        sys.exit(f"error: {message}")
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        if missing not in TRAIN_EXTRA_MODULES:
            raise
        sys.exit(f"error: {missing} is not installed; run: pip install 'lumifarm[train]'")
