"""Train and score the tiny LumiCtrl preset: from a photo, with its ablations, and from shards.

    python -m benchmarks.lumictrl_learning --out DIR [--image F --mask F --concept WORD] [--data D]

Finished runs in DIR are reused.
"""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from trainer.loop.checkpoint import Run
from trainer.loop.config import load_config
from trainer.lumictrl.config import PRESETS, Config
from trainer.lumictrl.evaluation import evaluate_runs
from trainer.lumictrl.illuminants import ILLUMINANTS, Illuminant
from trainer.lumictrl.metrics import KNOWN_COLOR
from trainer.lumictrl.photo_input import PhotoInput, read_photo_input
from trainer.lumictrl.training import train_on_photo, train_on_shards
from trainer.lumictrl.weights import resolve_base_model

UNSEEN_ILLUMINANTS = [Illuminant(kelvin) for kelvin in (3050, 3550, 4200, 5000, 5700, 6750, 7250)]
ABLATIONS = {
    "no-controlnet": "method.edge_guidance=false",
    "weight-0.2": "method.foreground_weight=0.2",
    "weight-1.0": "method.foreground_weight=1.0",
}
# between adjacent illuminants, warmth must fall by this fraction of the true step
MIN_SLOPE = 0.25


def score_run(run: Run, illuminants: list[Illuminant]) -> dict[str, Any]:
    sorted_illuminants = sorted(illuminants, key=lambda illuminant: illuminant.kelvin)
    runs = [(run, resolve_base_model(run.parse_config(Config), run))]
    rows = evaluate_runs(
        runs, sorted_illuminants, ["a photo of a {concept}"], KNOWN_COLOR, run.path / "eval"
    ).rows
    warm = [row for row in rows if Illuminant(row.kelvin) in ILLUMINANTS[:4]]
    errors = {
        name: float(np.mean([getattr(row, name).angular_error for row in warm]))
        for name in ("trained", "untrained", "do_nothing")
    }
    warmth = {row.kelvin: row.trained.warmth for row in rows}
    slopes = np.diff(list(warmth.values())) / np.diff([row.wanted_warmth for row in rows])
    return {
        "error_2850_to_4500": errors,
        "halved": errors["trained"] <= errors["untrained"] / 2,
        "warmth": warmth,
        "least_slope": float(slopes.min()),
        "monotonic": bool(slopes.min() >= MIN_SLOPE),
    }


def score_photo(photo: PhotoInput, output_directory: Path, tiny_config: Config) -> dict[str, Any]:
    """Score the photo's run, and ablations that share its base model and its mask."""
    run = train_on_photo(photo, output_directory / "photo", tiny_config)
    results = {"photo": score_run(run, [*ILLUMINANTS, *UNSEEN_ILLUMINANTS])}
    if photo.mask is None:
        photo = replace(photo, mask=run.load_tensors("mask")["mask"].numpy())
    for name, override in ABLATIONS.items():
        config = load_config(
            {"tiny": resolve_base_model(tiny_config, run)}, "tiny", None, [override]
        )
        results[name] = score_run(
            train_on_photo(photo, output_directory / name, config), list(ILLUMINANTS)
        )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--image", type=Path)
    parser.add_argument("--mask", type=Path)
    parser.add_argument("--box", help="for SAM, instead of --mask")
    parser.add_argument("--concept")
    parser.add_argument("--data")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="such as train.seed=1")
    arguments = parser.parse_args()
    if not (arguments.image or arguments.data):
        parser.error("give --image, --data or both")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("trainer").setLevel(logging.INFO)
    tiny_config, results = load_config(PRESETS, "tiny", None, arguments.set), {}
    if arguments.data:
        rooms_run = train_on_shards([arguments.data], arguments.out / "rooms", tiny_config)
        results["rooms"] = score_run(rooms_run, [*ILLUMINANTS, *UNSEEN_ILLUMINANTS])
    if arguments.image:
        photo = read_photo_input(arguments.image, arguments.concept, arguments.mask, arguments.box)
        results |= score_photo(photo, arguments.out, tiny_config)
    text = json.dumps(results, indent=2)
    (arguments.out / "results.json").write_text(text)
    print(text)
    if missed := [
        f"{name} is not {goal}"
        for name, result in results.items()
        for goal in ("halved", "monotonic")
        if name not in ABLATIONS and not result[goal]
    ]:
        raise SystemExit("; ".join(missed))


if __name__ == "__main__":
    main()
