"""CPU seconds of every `lumitrain` command and public function, on small and on large inputs.

    python -m benchmarks.lumitrain [WORD]

WORD selects the rows whose name contains it. Models are `tiny`, so that the cost of the input
dominates. Commands run in this process, after their imports; the first rows give the start-up time.
"""

import contextlib
import io
import logging
import resource
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.large_dataset import replicate_shot
from lightdata.filesystem import temporary_directory
from tests.support.synthetic import write_dataset
from trainer.cli import app
from trainer.data.config import DataConfig
from trainer.data.pairs import PairDataset
from trainer.data.relighting import relight_pairs
from trainer.imaging.io import read_photo, write_photo
from trainer.imaging.masks import read_mask
from trainer.lightmover.pipeline import LightMoverPipeline

# Shots of ten views, directories of real pairs, and a photo's width and height.
SIZES = {"small": (4, 2, (640, 480)), "large": (4000, 2000, (4032, 3024))}
STARTUP_COMMANDS = {
    "start-up: --help": "-m trainer lightmover edit --help",
    "start-up: an invalid argument": "-m trainer lightmover train --data absent --out absent",
    "start-up: importing torch and diffusers": "-c 'import trainer.lightmover.task'",
}
BOXES = "--source 100,100,200,300 --target 300,100,400,300"
PSNR_ONLY = "--dino none --clip none"
TINY_RUN = "--preset tiny --steps 2 --set base.steps=2"
COMMANDS = {
    "lightmover train, 2 steps": "lightmover train --data data --out run --steps 2",
    "lightmover train, 2 more": "lightmover train --data data --out run --steps 4",
    "lightmover train, real pairs": "lightmover train --data two --out real --steps 2",
    "lightmover samples": "lightmover samples --data data --out samples.png",
    "lightmover eval": f"lightmover eval --run run --data data --pairs 20 {PSNR_ONLY}",
    "lightmover eval, a real pair": f"lightmover eval --run run --data two --pairs 1 {PSNR_ONLY}",
    "lightmover edit": f"lightmover edit --run run --image a.jpg {BOXES} --sam none --out b.jpg",
    "lumictrl train, a photo": f"lumictrl train {TINY_RUN} --image a.jpg --mask a.png --out photo",
    "lumictrl train, shards": f"lumictrl train {TINY_RUN} --data data --out rooms",
    "lumictrl generate": "lumictrl generate --run photo --out c.png",
    "lumictrl eval": "lumictrl eval --run photo --seeds 1",
    "lumictrl probe": "lumictrl probe --run photo --objects 1",
}


def write_inputs(shot_count: int, pair_count: int, size: tuple[int, int]) -> None:
    replicate_shot(write_dataset(Path("data"), shots=1, cameras=10, frames=9), shot_count)
    rng = np.random.default_rng(0)
    blobs = Image.fromarray(rng.integers(30, 220, (30, 40, 3), np.uint8)).resize(size)
    noise = rng.integers(0, 8, (*size[::-1], 3), np.uint8)
    Image.fromarray(np.asarray(blobs) + noise).save("a.jpg", quality=90)
    mask = Image.new("L", size)
    mask.paste(255, (100, 100, 200, 300))
    mask.save("a.png")
    files = {"a.jpg": ("src_input", "tar_input"), "a.png": ("src_mask_hr", "tar_box_mask")}
    for directory in (f"many/{number}" for number in range(pair_count)):
        Path(directory).mkdir(parents=True)
        for original, names in files.items():
            for name in names:
                Path(directory, name + Path(original).suffix).hardlink_to(original)
    for name in "01":
        shutil.copytree(f"many/{name}", f"two/{name}")


def create_function_cases() -> dict[str, Callable[[], object]]:
    config, pixels = DataConfig(sizes=(32,)), read_photo("a.jpg").pixels
    dataset = PairDataset(["data"], config, batch_size=1000)

    def load_and_edit() -> object:
        pipeline = LightMoverPipeline.from_run("run")
        return pipeline("a.jpg", source=(100, 100, 200, 300), ev=-1)

    return {
        "PairDataset, opening shards": lambda: PairDataset(["data"], config),
        "PairDataset, opening real pairs": lambda: PairDataset(["many"], config),
        "PairDataset and relight_pairs, 1,000": lambda: relight_pairs(
            [dataset[number] for number in range(1000)]
        ),
        "LightMoverPipeline, load and edit": load_and_edit,
        "read_photo": lambda: read_photo("a.jpg"),
        "read_mask": lambda: read_mask("a.png"),
        "write_photo, PNG": lambda: write_photo("b.png", pixels),
    }


def run_command(line: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app(shlex.split(line), standalone_mode=False)


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    def get_cpu_time() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = get_cpu_time()
    function()
    return get_cpu_time() - start


def main(name_filter: str = "") -> None:
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    for name, line in STARTUP_COMMANDS.items():
        if name_filter in name:
            start = partial(
                subprocess.run, [sys.executable, *shlex.split(line)], capture_output=True
            )
            print(f"{name:42} {measure_cpu_seconds(start):6.2f}")
    times: dict[str, list[float]] = {}
    for size in (SIZES["small"], *SIZES.values()):  # The first round only imports.
        with temporary_directory() as directory, contextlib.chdir(directory):
            write_inputs(*size)
            rows = {
                name: partial(run_command, line) for name, line in COMMANDS.items()
            } | create_function_cases()
            for name, function in rows.items():
                if name_filter in name or name.endswith(
                    ("2 steps", "a photo")
                ):  # later rows need these
                    times.setdefault(name, []).append(measure_cpu_seconds(function))
    print(f"{'':42} {'small':>6} {'large':>6}")
    for name, (_, small, large) in times.items():
        print(f"{name:42} {small:6.2f} {large:6.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
