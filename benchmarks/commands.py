"""Times `lumifarm` commands and `lightdata` functions, on one view and at 10x the paper's size.

python -m benchmarks.commands [--shots 4000] [--pixels 3240]

The large dataset repeats one low-resolution rendered shot, so it measures the cost per view. The
cost per pixel is measured separately, on noisy frames.
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import typer

from lightdata import Dataset, exposure, kelvin_to_rgb, relight, tone_map
from lightdata.filesystem import temporary_directory
from lightdata.reader import decode_exr
from tests.support.synthetic import encode_exr

from .command_timing import time_command
from .large_dataset import replicate_shot

_RECIPE_TEMPLATE = 'shots = {}\ncameras = {}\nframes = {}\nresolution = 32\nquality = "draft"\n'
_COMMANDS = (
    "render recipe.toml --out data",
    "verify data",
    "report data",
    "sheet data --out sheet.jpg",
    "export data --limit 500 --out pairs",
    "blend data s000000_v00_f000 --out frame.blend",
    "plan recipe.toml",
)


def _time_calls(calls: dict[str, Callable[[], object]], repeat_count: int = 1) -> None:
    for name, call in calls.items():
        start_time = time.process_time()
        for _ in range(repeat_count):
            call()
        print(f"{(time.process_time() - start_time) / repeat_count * 1000:10.2f} CPU ms  {name}")


def _time_dataset_commands(directory: Path, shots: int, cameras: int, frames: int) -> None:
    print(f"\n{shots * cameras:,} views of {frames} frames")
    directory.mkdir()
    (directory / "recipe.toml").write_text(_RECIPE_TEMPLATE.format(1, cameras, frames))
    time_command(directory, _COMMANDS[0], "(renders one shot; CPU of the driver)")
    replicate_shot(directory / "data", shots)
    (directory / "recipe.toml").write_text(_RECIPE_TEMPLATE.format(shots, cameras, frames))
    for command in _COMMANDS:
        time_command(directory, command)
    dataset = Dataset(directory / "data")
    calls = {"Dataset()": lambda: Dataset(directory / "data")}
    _time_calls(calls | {"all pairs()": lambda: sum(1 for _ in dataset.pairs())})
    _time_calls({"frame(key).mask()": lambda: dataset.frame("s000000_v00_f000").mask()}, 20)


def _time_image_functions(size: int) -> None:
    print(f"\n{size} px")
    image = np.random.default_rng(0).lognormal(-2, 0.3, (size, size, 3)).astype(np.float32)
    encoded = encode_exr(image)
    calls: dict[str, Callable[[], object]] = {
        "decoding a pass": lambda: decode_exr(encoded).astype(np.float32),
        "relight": lambda: relight(image, image, 0.5, 2.0, (1.0, 0.8, 0.6)),
        "exposure": lambda: exposure(image),
        "tone_map": lambda: tone_map(image, 1.0),
        "kelvin_to_rgb": lambda: kelvin_to_rgb(2700),
    }
    _time_calls(calls, repeat_count=3)


def main(shots: int = 4000, pixels: int = 3240) -> None:
    with temporary_directory() as root:
        for command in ("", "render", "report", "fixtures fetch"):
            time_command(root, f"{command} --help")
        _time_dataset_commands(root / "small", 1, 1, 2)
        _time_dataset_commands(root / "large", shots, 10, 9)
    for size in (192, pixels):
        _time_image_functions(size)


if __name__ == "__main__":
    typer.run(main)
