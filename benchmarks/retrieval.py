"""Times `lumifarm fixtures prepare`, `rank` and `fetch` against a loopback server.

python -m benchmarks.retrieval commands [--models 800000] [--lamps 1000] [--picture-size 16]
python -m benchmarks.retrieval clip     # the default CLIP's size, with random weights

The index is synthetic, the lamps have 168 triangles and `commands` uses a tiny CLIP, so it measures
only how the cost scales with the number of models.
"""

import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

import typer

from lightdata.filesystem import temporary_directory
from tests.support.retrieval_lamps import BLUE, GREEN, RED, build_lamp_glb

from .command_timing import time_command

app = typer.Typer(add_completion=False, help=__doc__)
_MODELS_PER_SHARD = 5000
_MODELS_PER_LAMP = 25
_WORDS = [f"{a}{b}{c}" for a in ("bra", "stu", "fé") for b in "lmnrv" for c in ("ox", "ine", "et")]


def _serve_models(model_count: int, directory: Path, connection: Connection) -> None:
    from tests.support.retrieval_service import MockObjaverseServer
    from tests.support.tiny_clip import save_tiny_clip

    save_tiny_clip(directory / "clip")
    server = MockObjaverseServer(shard_count=max(model_count // _MODELS_PER_SHARD, 1))
    rng = random.Random(0)
    for index in range(model_count):
        title, tags = " ".join(rng.choices(_WORDS, k=3)), rng.choices(_WORDS, k=8)
        metadata = {"tags": tags, "description": " ".join(rng.choices(_WORDS, k=40))}
        if index % _MODELS_PER_LAMP:
            server.add_sketchfab_model(title, **metadata)
        else:
            color = rng.choice((RED, GREEN, BLUE))
            server.add_sketchfab_model(
                f"{title} lamp", build_lamp_glb(color, {"n": index}), color, **metadata
            )
    server.publish_index()
    connection.send(server.url)
    connection.recv()


@contextmanager
def _start_server(model_count: int, directory: Path) -> Iterator[str]:
    """Serve from another process, since a command inherits its parent's peak memory figure."""
    parent_connection, child_connection = multiprocessing.Pipe()
    process = multiprocessing.Process(
        target=_serve_models, args=(model_count, directory, child_connection), daemon=True
    )
    process.start()
    child_connection.close()
    yield parent_connection.recv()
    process.terminate()


@app.command()
def commands(models: int = 800_000, lamps: int = 1000, picture_size: int = 16) -> None:
    """Time each command with an empty cache, and then with a warm one."""
    with temporary_directory() as directory, _start_server(models, directory) as url:
        size_option = f"--picture-size {picture_size}"
        os.environ.update(HF_ENDPOINT=url, no_proxy="*", LUMIFARM_CACHE=str(directory / "cache"))
        (directory / "local").mkdir()
        for index in range(lamps):
            (directory / "local" / f"lamp{index}.glb").write_bytes(
                build_lamp_glb(RED, {"n": index})
            )
        fetch_command = f"fixtures fetch --model clip --objaverse-dir objaverse {size_option}"
        time_command(directory, f"{fetch_command} --count 1 --out first", "(reads the index)")
        time_command(directory, f"{fetch_command} --count 1 --out second")
        for command in (
            f"{fetch_command} --count {lamps} --out fetched",
            f"fixtures prepare local {size_option} --out prepared",
            f"fixtures rank local --model clip {size_option} --out ranked",
        ):
            time_command(directory, command)
            time_command(directory, command, "(again)")


@app.command()
def clip(thumbnails: int = 256) -> None:
    """Time the scoring of thumbnails with a ViT-B/32."""
    import open_clip
    from open_clip.push_to_hf_hub import save_for_hf

    from farm.retrieval.similarity import ClipScorer
    from tests.support.retrieval_service import create_thumbnail

    with temporary_directory() as directory:
        name = "ViT-B-32"
        model, config = open_clip.create_model(name), open_clip.get_model_config(name)
        save_for_hf(
            model, open_clip.get_tokenizer(name), config, directory, safe_serialization=True
        )
        (directory / "thumbnail").write_bytes(create_thumbnail(RED))
        start_time = time.monotonic()
        scorer = ClipScorer(str(directory), "light")
        load_end_time = time.monotonic()
        scorer.score_images([directory / "thumbnail"] * thumbnails)
        thumbnail_ms = 1000 * (time.monotonic() - load_end_time) / thumbnails
        print(f"{load_end_time - start_time:.1f} s to load, {thumbnail_ms:.0f} ms per thumbnail")


if __name__ == "__main__":
    app()
