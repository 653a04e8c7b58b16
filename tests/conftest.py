import atexit
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from .support.gpu import hide_gpus

REPO = Path(__file__).resolve().parent.parent

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if config.option.markexpr != "gpu":
        hide_gpus()  # other tests compare results to the last bit, which holds only on a CPU


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Runs before `private_cache`, so that compiled kernels stay in the user's cache."""
    if item.get_closest_marker("gpu"):
        if item.config.option.markexpr != "gpu":
            pytest.skip("runs in `pytest -m gpu`, which test_gpu.py starts if there is a GPU")
        if not pytest.importorskip("blender_addon.blender.devices").find_gpus("auto"):
            pytest.skip("Cycles finds no GPU")


def pytest_sessionstart(session):
    @atexit.register  # early, so it runs after the other handlers
    def skip_blenders_shutdown():
        """It can hang for ever, as after a glTF export."""
        if "bpy" in sys.modules:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(session.exitstatus)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep prepared assets out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LUMIFARM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def assets():
    """Real rooms, lamps and photos, which are not part of the repository."""
    directory = Path(os.environ.get("LUMIFARM_ASSETS", REPO.parent / "shared" / "assets"))
    if not directory.is_dir():
        pytest.skip("set LUMIFARM_ASSETS to the directory of test assets")
    return directory


@pytest.fixture(scope="session")
def blender_program():
    program = shutil.which(os.environ.get("LUMIFARM_BLENDER", "blender"))
    if not program:
        pytest.skip("set LUMIFARM_BLENDER to a Blender program")
    return program


@pytest.fixture
def empty_blend():
    """bpy, with a fresh empty file open."""
    bpy = pytest.importorskip("bpy")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return bpy
