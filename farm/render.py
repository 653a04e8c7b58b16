"""blender -b -P farm/render.py -- RECIPE --out DIR [--workers N] [--part I/N]

Renders a recipe in a stock Blender. It needs only Lumifarm's own files.
"""

import runpy
import signal
import sys
import traceback
from pathlib import Path

MIN_BLENDER_VERSION = (4, 2)
_PACKAGES = ("lightdata", "scenes", "blender_addon")


def main() -> int:
    import bpy

    if bpy.app.version < MIN_BLENDER_VERSION:
        print(f"error: use Blender 4.2 or later, not {bpy.app.version_string}", file=sys.stderr)
        return 1
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Blender's handler only ends a render
    # An installed Lumifarm extension brings its own copies, which must not mix with these.
    for name in [name for name in sys.modules if name.partition(".")[0] in _PACKAGES]:
        del sys.modules[name]
    # Not through sys.path: in an installed copy, that would also expose another Python's NumPy.
    root = Path(__file__).resolve().parent.parent
    server = runpy.run_path(str(root / "blender_addon" / "process" / "server.py"))
    server["load_packages"]({name: str(root / name) for name in _PACKAGES})
    from blender_addon.pipeline import cli

    return cli.main(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:  # Blender would print it and exit with 0
        traceback.print_exc()
        sys.exit(1)
