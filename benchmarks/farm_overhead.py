"""The cost of the worker pool: one recipe through `farm/render.py`, then through `lumifarm render`.

python -m benchmarks.farm_overhead [--minutes 10] [--workers N]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from lightdata import Dataset

_SERIAL = [sys.executable, str(Path(__file__).parent.parent / "farm" / "render.py"), "--"]
_FARM = [sys.executable, "-m", "farm", "render"]
_CAMERAS = 4


def _time_render(
    command: list[str], directory: Path, name: str, shots: int, resolution: int
) -> float:
    recipe = directory / "recipe.toml"
    settings = {"shots": shots, "cameras": _CAMERAS, "frames": 4, "resolution": resolution}
    lines = [f"{key} = {value}" for key, value in settings.items()]
    recipe.write_text("\n".join([*lines, 'quality = "draft"', 'device = "cpu"']))
    started = time.monotonic()
    subprocess.run([*command, str(recipe), "--out", str(directory / name)], check=True)
    return time.monotonic() - started


def main(minutes: float = 10, workers: int = 0, resolution: int = 128) -> None:
    """Each of the two runs takes about `minutes`. `workers` 0 selects the default."""
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        _time_render(_SERIAL, directory, "trial", 1, resolution)  # also fills the asset cache
        seconds_per_shot = sum(view.record.seconds for view in Dataset(directory / "trial"))
        shots = max(round(60 * minutes / seconds_per_shot), 1)
        serial_seconds = _time_render(_SERIAL, directory, "serial", shots, resolution)
        command = [*_FARM, *(["--workers", str(workers)] if workers else [])]
        pool_seconds = _time_render(command, directory, "farm", shots, resolution)
        hashes = [
            [view.record.sha256 for view in Dataset(directory / n)] for n in ("serial", "farm")
        ]
    print(
        f"{shots * _CAMERAS} views: farm/render.py {serial_seconds:.1f} s, "
        f"lumifarm render {pool_seconds:.1f} s ({pool_seconds / serial_seconds - 1:+.1%}); "
        f"shards {'equal' if hashes[0] == hashes[1] else 'DIFFER'}"
    )


if __name__ == "__main__":
    typer.run(main)
