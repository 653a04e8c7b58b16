"""`lumifarm fixtures`: prepares, fetches and ranks lamps."""

import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lightdata.errors import LumifarmError

from .dependencies import require_modules

if TYPE_CHECKING:
    from blender_addon.library.batch import Outcome, Source
    from lightdata.records import MoverKind

app = typer.Typer(help="Turn lamp models into fixtures.", no_args_is_help=True)

Query = Annotated[str, typer.Option(help='What the lamps should look like: "brass wall sconce".')]
ClipModel = Annotated[
    str,
    typer.Option("--model", help="An open_clip model: a directory or a Hugging Face repository."),
]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace files in --out that Lumifarm did not write."),
]
_CLIP_MODEL = "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"


class Collection(StrEnum):
    SKETCHFAB = "sketchfab"
    GITHUB = "github"


@app.command()
def prepare(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="glTF, GLB, OBJ, FBX, USD or .blend models; directories or patterns of them; "
            "prepared directories; or builtin:NAME.",
        ),
    ],
    out: Annotated[
        Path, typer.Option(help="The directory that gets a directory for each fixture.")
    ],
    props: Annotated[
        bool, typer.Option("--props", help="Prepare props, which emit no light.")
    ] = False,
    picture_size: Annotated[
        int, typer.Option(min=0, max=1024, help="Preview size in pixels; 0 for no previews.")
    ] = 256,
    timeout: Annotated[
        float, typer.Option(min=1, help="Timeout for preparing one model, in seconds.")
    ] = 300,
    overwrite: Overwrite = False,
) -> None:
    """Prepare models for use in recipes.

    Lamps are oriented upright, scaled to meters, and given a mount and a white light of unit
    power.

    Run it again to resume, or after editing a fixture.toml.
    """
    require_modules("bpy")
    from blender_addon.library.batch import CONTACT_SHEET_FILE, prepare_files
    from lightdata.formatting import format_count

    _validate_picture_size(picture_size)
    out = out.expanduser()
    kind: MoverKind = "prop" if props else "fixture"
    sources = dict.fromkeys(
        source for entry in files for source in _match_sources(entry, kind, out)
    )
    outcomes = prepare_files(sources, out, kind, _print_outcome, picture_size, timeout, overwrite)
    directories = {directory for outcome in outcomes for directory in outcome.folders}
    if not directories:
        raise LumifarmError("no model could be prepared")
    skipped_count = sum(bool(outcome.reason) for outcome in outcomes)
    print(f"{format_count(len(directories), kind)} in {out}, {skipped_count} skipped")
    if picture_size and (out / CONTACT_SHEET_FILE).exists():
        print(f"Review {out / CONTACT_SHEET_FILE}; edit a fixture.toml to correct a wrong guess.")


@app.command()
def fetch(
    out: Annotated[
        Path, typer.Option(help="The directory that gets a directory for each fixture.")
    ],
    query: Query = "light",
    count: Annotated[int, typer.Option(min=1, max=10_000, help="The number of fixtures.")] = 100,
    non_commercial: Annotated[
        bool, typer.Option("--non-commercial", help="Also take CC BY-NC and CC BY-NC-SA models.")
    ] = False,
    source: Annotated[
        Collection, typer.Option(case_sensitive=False, help="The part of Objaverse-XL to search.")
    ] = Collection.SKETCHFAB,
    shortlist: Annotated[
        int | None,
        typer.Option(min=1, help="How many models to rank; by default 20 x count, or 500."),
    ] = None,
    model: ClipModel = _CLIP_MODEL,
    objaverse_dir: Annotated[
        Path, typer.Option(help="Where the objaverse package keeps its downloads.")
    ] = Path("~/.objaverse"),
    picture_size: Annotated[
        int, typer.Option(min=0, max=1024, help="Preview size in pixels; 0 for no previews.")
    ] = 256,
    timeout: Annotated[
        float, typer.Option(min=1, help="Timeout for preparing one model, in seconds.")
    ] = 300,
    download_timeout: Annotated[
        float, typer.Option(min=1, max=3600, help="Timeout for a server's response, in seconds.")
    ] = 30,
    overwrite: Overwrite = False,
) -> None:
    """Download and prepare Objaverse-XL's best lamps for a query.

    Run it again to resume, or after deleting the directories of lamps that you want replaced.
    """
    _validate_retrieval(query)
    _validate_picture_size(picture_size)
    from farm.retrieval import fetch as fetching
    from lightdata.formatting import format_count

    request = fetching.FetchRequest(
        query=query.strip(),
        count=count,
        output_directory=out.expanduser(),
        clip_model=model,
        source=source.value,
        non_commercial=non_commercial,
        shortlist_size=shortlist or max(20 * count, 500),
        objaverse_directory=objaverse_dir.expanduser().absolute(),
        picture_size=picture_size,
        download_timeout=download_timeout,
        prepare_timeout=timeout,
        overwrite=overwrite,
    )
    fixture_count = fetching.fetch_fixtures(request, lambda line: print(line, flush=True))
    if fixture_count < count:
        raise LumifarmError(
            f"found only {fixture_count} of {count} fixtures; run again to retry skipped models, "
            "or try another --query or --source, or a longer --shortlist"
        )
    print(
        f"{format_count(fixture_count, 'fixture')} for {request.query!r} "
        f"in {request.output_directory}"
    )


@app.command()
def rank(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Models, directories or patterns, as for `prepare`."
        ),
    ],
    query: Query = "light",
    count: Annotated[
        int | None, typer.Option(min=1, help="List only this many of the best matches.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also copy them to this directory.")] = None,
    model: ClipModel = _CLIP_MODEL,
    picture_size: Annotated[
        int, typer.Option(min=16, max=1024, help="Preview size in pixels.")
    ] = 256,
    timeout: Annotated[
        float, typer.Option(min=1, help="Timeout for preparing one model, in seconds.")
    ] = 300,
    overwrite: Overwrite = False,
) -> None:
    """List your own lamps by how well they match a query."""
    _validate_retrieval(query)
    from blender_addon.library import batch
    from blender_addon.library.leases import get_process_lease
    from farm.retrieval.paths import get_preview_cache_directory
    from farm.retrieval.text import sanitize_text
    from lightdata.filesystem import get_cache_directory

    previews = get_preview_cache_directory(files, picture_size)
    get_process_lease(get_cache_directory()).add_path(previews)
    out = out and out.expanduser()
    if out:
        batch.claim_contact_sheet(out, overwrite)
    sources = dict.fromkeys(
        source for entry in files for source in _match_sources(entry, "fixture", out or previews)
    )
    from farm.retrieval.previews import FixtureCopier, rank_previews
    from farm.retrieval.similarity import ClipScorer

    def print_progress(outcome: "Outcome") -> None:
        if not outcome.reused:
            state = f"skipped, {outcome.reason}" if outcome.reason else "previewed"
            print(
                sanitize_text(f"{outcome.source.model}: {state}", 1000), file=sys.stderr, flush=True
            )

    similarity = ClipScorer(model, query.strip())
    outcomes = batch.prepare_files(
        sources, previews, "fixture", print_progress, picture_size, timeout, overwrite=True
    )
    ranked = rank_previews(outcomes, similarity)[:count]
    if not ranked:
        raise LumifarmError("no model could be prepared")
    with FixtureCopier(out, overwrite) if out else nullcontext() as copier:
        for lamp in ranked:
            directory = copier.copy_fixture(lamp.directory) if copier else lamp.directory
            print(f"{lamp.score:.3f}\t{directory.name}\t{sanitize_text(lamp.source.model, 1000)}")
    if out:
        batch.prepare_files([], out, picture_size=picture_size)  # the contact sheet


def _validate_picture_size(picture_size: int) -> None:
    if 0 < picture_size < 16:
        raise LumifarmError(f"--picture-size must be 0 or at least 16, not {picture_size}")


def _validate_retrieval(query: str) -> None:
    if not any(map(str.isalpha, query)) or len(query) > 300:
        raise LumifarmError("--query must contain a word, and at most 300 characters")
    require_modules("bpy", "objaverse", "open_clip")


def _print_outcome(outcome: "Outcome") -> None:
    from blender_addon.library import read_fixture

    if outcome.reason:
        print(f"skipped {outcome.source.model}: {outcome.reason}", flush=True)
    for directory in outcome.folders:
        record = read_fixture(directory)
        size = " x ".join(f"{length:.2f}" for length in record.size)
        state = " (unchanged)" if outcome.reused else ""
        print(f"{directory.name}: {record.mount}, {size} m{state}", flush=True)
        for warning in record.notices:
            print(f"  {warning}", flush=True)


def _match_sources(entry: str, kind: str, out: Path) -> "list[Source]":
    from blender_addon.core.naming import BUILTIN_PREFIX
    from blender_addon.library.batch import Source
    from blender_addon.library.patterns import match_builtins, match_files
    from scenes.catalog import list_names

    if builtins := match_builtins(entry, list_names(kind), "FILE"):
        return [Source(BUILTIN_PREFIX + name) for name in builtins]
    try:
        paths = match_files(entry, Path(), "FILE")
    except LumifarmError:
        if not Path(entry).is_file():
            raise
        paths = [Path(entry)]  # a shell pattern also matches textures, which are skipped later
    # An output directory inside the input directory is not input.
    outside = [path for path in paths if not path.resolve().is_relative_to(out.resolve())]
    return [Source(str(path)) for path in outside or paths]
