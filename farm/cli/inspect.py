"""The commands that inspect and export a dataset: `sheet`, `report` and `export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lightdata.errors import LumifarmError
from lightdata.redaction import redact_location

app = typer.Typer()

Location = Annotated[
    str, typer.Argument(metavar="DIR", help="A dataset's directory or fsspec URL.")
]
StoreTimeout = Annotated[
    float | None,
    typer.Option(min=0, help="Seconds to wait for a response from the store; by default 60."),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that Lumifarm did not write.")
]
AllowIncomplete = Annotated[
    bool, typer.Option("--allow-incomplete", help="Skip views whose shard or shot file is missing.")
]


class ExportFormat(StrEnum):
    LIGHTMOVE = "lightmove"


class Split(StrEnum):
    TEST = "test"
    TRAIN = "train"
    ALL = "all"


@app.command()
def report(
    location: Location,
    output: Annotated[
        str | None,
        typer.Option("--out", metavar="DIR2", help="The output directory; by default DIR/report."),
    ] = None,
    view_count: Annotated[
        int | None,
        typer.Option(
            "--views", min=0, help="Number of views to preview; by default up to 400 frames."
        ),
    ] = None,
    extra_keys: Annotated[
        list[str] | None,
        typer.Option(
            "--show", metavar="KEY", help="Also preview this shot or view. May be repeated."
        ),
    ] = None,
    preview_size: Annotated[
        int, typer.Option("--size", min=16, max=2048, help="Maximum preview width, in pixels.")
    ] = 384,
    overwrite: Overwrite = False,
    store_timeout: StoreTimeout = None,
) -> None:
    """Write a static HTML page that shows a dataset and relights its frames."""
    from farm.report.build import write_report
    from lightdata.formatting import format_status

    from .progress import ProgressDisplay

    output_directory = None if output is None else _parse_output_path(output)
    with ProgressDisplay() as display:
        page_path, status, previews = write_report(
            location,
            output_directory,
            view_count,
            extra_keys or (),
            preview_size,
            display.update,
            overwrite=overwrite,
            store_timeout=store_timeout,
        )
    print(f"{format_status(status)[0]}; {len(previews)} previewed")
    print(f"open {page_path.absolute()}")


@app.command()
def export(
    location: Location,
    output: Annotated[
        str,
        typer.Option(
            "--out", metavar="DIR2", help="A new or empty directory, or an earlier export."
        ),
    ],
    export_format: Annotated[
        ExportFormat, typer.Option("--format", case_sensitive=False, help="The layout to write.")
    ] = ExportFormat.LIGHTMOVE,
    split: Annotated[
        Split | None,
        typer.Option(case_sensitive=False, help="By default test, or all if test has no pairs."),
    ] = None,
    max_pairs: Annotated[
        int | None,
        typer.Option("--limit", min=1, help="Maximum number of pairs, sampled across shots."),
    ] = None,
    overwrite: Overwrite = False,
    allow_incomplete: AllowIncomplete = False,
    store_timeout: StoreTimeout = None,
) -> None:
    """Write pairs of frames in the LightMover benchmark's layout."""
    from farm.export.lightmove import count_unfinished_views, export_lightmove
    from lightdata.formatting import format_count
    from lightdata.reader import Dataset

    from .progress import ProgressDisplay

    output_directory = _parse_output_path(output)
    dataset = Dataset(location, allow_incomplete=allow_incomplete, timeout=store_timeout)
    with ProgressDisplay() as display:
        pair_count, exported_split = export_lightmove(
            dataset, output_directory, split, max_pairs, display.update, overwrite
        )
    pairs = format_count(pair_count, f"{export_format} pair")
    print(f"wrote {pairs} from {exported_split} shots to {output}")
    if split is None and exported_split == Split.TEST:
        print("--split all adds the training shots")
    if unfinished_count := count_unfinished_views(dataset):
        print(f"the dataset has {format_count(unfinished_count, 'unfinished view')}")


@app.command()
def sheet(
    location: Location,
    output: Annotated[str, typer.Option("--out", metavar="F.jpg", help="The image to write.")],
    view_count: Annotated[
        int, typer.Option("--views", min=1, max=40, help="Number of views, one per row.")
    ] = 3,
    overwrite: Overwrite = False,
    allow_incomplete: AllowIncomplete = False,
    store_timeout: StoreTimeout = None,
) -> None:
    """Draw the passes and relit frames of a few views."""
    from farm.export.contact_sheet import write_contact_sheet

    write_contact_sheet(
        location,
        _parse_output_path(output),
        view_count,
        overwrite=overwrite,
        allow_incomplete=allow_incomplete,
        store_timeout=store_timeout,
    )
    print(f"wrote {output}")


def _parse_output_path(output: str) -> Path:
    path = output.strip().removeprefix("file://")
    if not path or "://" in path:
        raise LumifarmError(f"--out must be a local path, not {redact_location(output)!r}")
    return Path(path).expanduser()
