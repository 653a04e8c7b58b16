"""Render a small dataset, train the tiny preset on it, and score it on held-out shots.

    python -m benchmarks.lightmover_learning --out DIR

It needs the farm and train extras. Run it again to resume. It fails if a task misses its goal,
or still meets it with shuffled controls.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

RECIPE = Path(__file__).with_suffix(".toml")
GOALS = {"color": 3.0, "intensity": 3.0, "move": 1.0, "remove": 1.0}  # dB over copying the input


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    output_directory = parser.parse_args().out
    data, run, eval_directory = (
        output_directory / "data",
        output_directory / "run",
        output_directory / "eval",
    )
    eval_options: list[str | Path] = ["--out", eval_directory]
    eval_options += ["--shuffled", "--dino", "none", "--clip", "none"]
    commands: list[list[str | Path]] = [
        ["farm", "render", RECIPE, "--out", data],
        ["trainer", "lightmover", "train", "--preset", "tiny", "--data", data, "--out", run],
        ["trainer", "lightmover", "eval", "--run", run, "--data", data, *eval_options],
    ]
    for command in commands:
        if exit_code := subprocess.call([sys.executable, "-m", *command]):
            sys.exit(exit_code)

    means = json.loads((eval_directory / "results.json").read_text())["means"]
    goals_met = []
    for task, goal in GOALS.items():
        gain, shuffled, global_gain = (
            means[task][name] - means[task]["psnr_copy"]
            for name in ("psnr", "psnr_shuffled", "psnr_global_gain")
        )
        print(
            f"{task:10} {gain:+.2f} dB over copying (goal {goal:+.0f}), "
            f"{shuffled:+.2f} with shuffled controls, {global_gain:+.2f} by the best global gain"
        )
        goals_met.append(shuffled < goal <= gain)
    sys.exit(not all(goals_met))


if __name__ == "__main__":
    main()
