"""The script that a child Blender runs. `client.build_blender_command` gives its arguments.

It imports Lumifarm only inside functions, after `load_packages`.
"""

import ctypes
import faulthandler
import importlib
import importlib.util
import json
import os
import signal
import sys
import traceback
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_ORPHAN_GRACE_SECONDS = 10


def load_packages(directories: dict[str, str]) -> None:
    """Import each package from its directory, without changing `sys.path`."""
    for name, directory in directories.items():
        spec = importlib.util.spec_from_file_location(name, Path(directory, "__init__.py"))
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def serve_requests() -> None:
    """Answer the requests on standard input, until the parent closes it."""
    from lightdata.errors import LumifarmError, format_error_line

    client = importlib.import_module("blender_addon.process.client")
    protocol = importlib.import_module("blender_addon.process.protocol")
    protocol.open_reply_stream()
    for request in filter(None, map(protocol.decode_message, sys.stdin.buffer)):
        if timeout := request["timeout"]:
            # Ends a hung orphan on any system, even while it holds the interpreter lock.
            faulthandler.dump_traceback_later(timeout + _ORPHAN_GRACE_SECONDS, exit=True, file=2)
        try:
            value = client.find_function(request["function"])(*request["arguments"])
            protocol.send_reply("result", value=value)
        except Exception as error:
            traceback.print_exc()
            sys.stderr.flush()
            types = [cls.__name__ for cls in type(error).__mro__]
            prefix = "" if isinstance(error, LumifarmError) else f"{types[0]}: "
            text = format_error_line(f"{prefix}{error}").removesuffix(":")
            protocol.send_reply("error", text=text, exception_types=types)
        faulthandler.cancel_dump_traceback_later()


def main() -> None:
    try:
        if sys.platform == "linux":  # exit with the parent, even during a render
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
        directories, *preloaded_modules = sys.argv[sys.argv.index("--") + 1 :]
        for name in preloaded_modules:
            importlib.import_module(name)
        load_packages(json.loads(directories))
        serve_requests()
    except Exception:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)  # Blender can crash or hang during a normal shutdown


if __name__ == "__main__":
    main()
