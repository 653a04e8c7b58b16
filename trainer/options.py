"""Command-line options shared by all models."""

from pathlib import Path
from typing import Annotated

import typer

Preset = Annotated[str, typer.Option("--preset", help="The settings to start from.")]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings that override the preset.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as train.batch_size=4."),
]
Steps = Annotated[int | None, typer.Option("--steps", help="Train until this step.")]
OutputRunPath = Annotated[
    Path, typer.Option("--out", help="The run directory. Run again to resume.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that Lumifarm did not write.")
]
RunPath = Annotated[Path, typer.Option("--run", help="A directory that `train` wrote.")]
