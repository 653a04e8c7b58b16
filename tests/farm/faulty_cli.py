"""`lumifarm` with `FaultyRenderer`: python -m tests.farm.faulty_cli CONTROL_DIRECTORY ..."""

import sys
from functools import partial

from blender_addon.pipeline import pool
from farm.cli import main

from .fault_injection import FAULTY_RENDERER

if __name__ == "__main__":
    factory = FAULTY_RENDERER, sys.argv.pop(1)
    pool.PoolOptions = partial(pool.PoolOptions, renderer_factory=factory)
    main.main()
