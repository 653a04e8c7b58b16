"""python -m benchmarks.gpu render --json F

Every GPU check and timing in one command, on one card.
"""

import argparse

from .rendering.gpu_suite import add_render_options, run_render_suite


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    render = parts.add_parser("render", help="frames per card-hour, GPU tests and a real room")
    add_render_options(render)
    render.set_defaults(run_part=run_render_suite)
    options = parser.parse_args()
    return options.run_part(options)


if __name__ == "__main__":
    raise SystemExit(main())
