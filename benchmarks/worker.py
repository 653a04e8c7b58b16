"""python -m benchmarks.worker memory|planning|estimate

What a render worker costs besides path tracing.
"""

import argparse
import dataclasses
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TextIO

import psutil

from blender_addon.blender.redirect_io import suppress_blender_stdout
from blender_addon.core.plan import Plan
from blender_addon.core.recipe import Recipe, read_recipe
from blender_addon.pipeline.job import prepare_job
from blender_addon.pipeline.renderer import DatasetRenderer
from lightdata.layout import ViewId, list_views
from lightdata.schema import to_toml

PAPER = Path(__file__).resolve().parent.parent / "scenes" / "paper.toml"


def _create_renderer(recipe: Recipe) -> DatasetRenderer:
    job = prepare_job(recipe, Path(), lambda message: None)
    return DatasetRenderer(job.manifest, job.get_asset_directory, "cpu")


def measure_memory(output: TextIO) -> None:
    """Resident memory over 200 tiny views of one room, which is never reloaded."""
    lamps = ("builtin:table_lamp", "builtin:bulb_lamp")
    recipe = Recipe(fixtures=lamps, shots=10, cameras=20, frames=2)
    renderer = _create_renderer(dataclasses.replace(recipe, resolution=16, quality="draft"))
    for index in range(recipe.shots):
        shot = renderer.sample_shot(index)
        for view in range(recipe.cameras):
            renderer.render_view(shot, ViewId(index, view))
        size = psutil.Process().memory_info().rss / 1e6
        print(f"{(index + 1) * recipe.cameras} views: {size:.0f} MB", file=output, flush=True)


def measure_planning(output: TextIO) -> None:
    """Every shot and view of ten times the paper's dataset, with its assets already prepared."""
    recipe = read_recipe(PAPER)
    recipe = dataclasses.replace(recipe, shots=10 * recipe.shots)
    prepare_job(recipe, PAPER.parent, lambda message: None)
    started = time.process_time()
    manifest = prepare_job(recipe, PAPER.parent, lambda message: None).manifest
    shots = list(map(Plan(manifest).get_shot_plan, range(manifest.shots)))
    views, seconds = list_views(manifest), time.process_time() - started
    print(f"{len(shots):,} shots, {len(views):,} views: {seconds:.2f} CPU seconds", file=output)


def measure_estimate(output: TextIO) -> None:
    """What `lumifarm plan` says, and then what `lumifarm render` takes."""
    settings = {"rooms": "builtin:office*", "fixtures": "builtin:*_lamp_3", "test_share": 0}
    settings |= {"shots": 4, "cameras": 1, "frames": 8, "resolution": 256}
    lumifarm = [sys.executable, "-m", "farm"]
    with tempfile.TemporaryDirectory() as directory:
        recipe, out = Path(directory, "recipe.toml"), Path(directory, "out")
        recipe.write_text(to_toml(settings))
        for command in (["plan", str(recipe)], ["render", str(recipe), "--out", str(out)]):
            started = time.monotonic()
            subprocess.run([*lumifarm, *command], stdout=output, check=True)
            print(f"{command[0]} took {time.monotonic() - started:.0f} s", file=output, flush=True)
        size = sum(shard.stat().st_size for shard in out.glob("shards/*.tar"))
    print(f"the shards hold {size / 1e6:.1f} MB", file=output)


if __name__ == "__main__":
    parts = {"memory": measure_memory, "planning": measure_planning, "estimate": measure_estimate}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    benchmark = parts[parser.parse_args().part]
    with suppress_blender_stdout() as stream:
        benchmark(stream)
