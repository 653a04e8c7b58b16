"""`lumifarm cache`: shows and prunes the cache."""

import math
from typing import Annotated

import typer

from lightdata.errors import LumifarmError

app = typer.Typer(help="Show or prune the cache.", no_args_is_help=True)


@app.command("show")
def show_cache() -> None:
    """Show the cache's directory, size and limit."""
    from blender_addon.library import eviction
    from lightdata.filesystem import get_cache_directory

    root, limit = get_cache_directory(), eviction.get_cache_limit()
    entries = eviction.list_entries(root)
    sizes = dict.fromkeys(eviction.ENTRY_PATTERNS, 0)
    for entry in entries:
        sizes[entry.category] += entry.byte_count
    print(f"{root}: {_format_size(sum(sizes.values()))} of {_format_size(limit)}")
    sizes |= {
        "in use by running jobs": sum(entry.byte_count for entry in entries if entry.is_leased),
        "left by killed jobs": sum(
            map(eviction.measure_size, eviction.list_abandoned_directories(root))
        ),
        "GPU kernels (never pruned)": eviction.measure_size(root / "kernels"),
    }
    for label, byte_count in sizes.items():
        print(f"  {label:<28}{_format_size(byte_count):>10}")


@app.command("prune")
def prune_cache(
    limit_gb: Annotated[
        float | None,
        typer.Option(min=0, help="The size to prune to; by default LUMIFARM_CACHE_LIMIT_GB."),
    ] = None,
) -> None:
    """Remove killed jobs' files, and the least recently used entries above the limit.

    Entries that a running job uses are kept.
    """
    from blender_addon.library import eviction
    from lightdata.filesystem import get_cache_directory

    if limit_gb is not None and not math.isfinite(limit_gb):
        raise LumifarmError(f"--limit-gb must be finite, not {limit_gb}")
    root = get_cache_directory()
    limit = None if limit_gb is None else round(limit_gb * eviction.BYTES_PER_GB)
    removed_bytes = eviction.prune_cache(root, limit)
    remaining_bytes = sum(entry.byte_count for entry in eviction.list_entries(root))
    print(f"removed {_format_size(removed_bytes)}; {root} has {_format_size(remaining_bytes)}")


def _format_size(byte_count: int) -> str:
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.1f} MB"
