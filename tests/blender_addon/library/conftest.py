import json
import os
from concurrent.futures import Executor, Future
from importlib.util import find_spec

import pytest

from blender_addon.process import client

_NEED_BPY = ("resolver", "cache_faults", "duplicates", "shared_output")
collect_ignore = [] if find_spec("bpy") else [f"test_{name}.py" for name in _NEED_BPY]


@pytest.fixture
def calls(monkeypatch):
    """Runs `BlenderProcess` calls in this process, which is faster, and lists their sources."""
    sources = []

    def call_in_process(_, function, *arguments, timeout):
        arguments = json.loads(json.dumps(arguments, default=os.fspath))
        sources.append(os.path.basename(arguments[1]))  # noqa: PTH119
        result = client.find_function(function)(*arguments)
        return json.loads(json.dumps(result, default=os.fspath))

    monkeypatch.setattr(client.BlenderProcess, "call", call_in_process)
    monkeypatch.setattr("blender_addon.library.preparation.ThreadPoolExecutor", InlineExecutor)
    return sources


class InlineExecutor(Executor):
    def __init__(self, _):
        pass

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    """An empty cache, for a test that damages or prunes it."""
    monkeypatch.setenv("LUMIFARM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
