"""Starting a child Blender and calling functions in it."""

import contextlib
import importlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self

from lightdata.errors import LumifarmError
from lightdata.filesystem import temporary_directory

from ..core.file_lock import try_lock_file
from ..gpu.errors import CAPTURE_PREFIX
from .protocol import Message, decode_message, encode_message

_LOG_FILE = "blender.log"
LOCK_FILE = "owner.lock"
_MAX_LOG_BYTES = 16_384
_EXIT_TIMEOUT_SECONDS = 10


class BlenderError(LumifarmError):
    """A request raised an exception in the child (`exception_types`), or the child exited."""

    def __init__(
        self,
        message: str,
        log: str = "",
        exception_types: Sequence[str] = (),
        exit_status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.log, self.exception_types, self.exit_status = log, exception_types, exit_status


class BlenderProcess:
    """Runs requests in one child Blender, so that a crash or a hang fails only one request.

    The child starts with the first request, and again after it has exited. It is the Blender
    program if this process is one, and otherwise a Python interpreter with the bpy module.
    """

    def __init__(
        self,
        *,
        cores: Sequence[int] = (),
        variables: Mapping[str, str] | None = None,
        preload_bpy: bool = True,
        new_process_group: bool = False,
    ) -> None:
        """`cores` is the child's CPU affinity, and `variables` are added to its environment.

        With `new_process_group`, `abort` also kills the child's own children.
        """
        self._cores, self._variables, self._preload_bpy = cores, variables or {}, preload_bpy
        self._has_process_group = new_process_group and sys.platform != "win32"
        self._child: subprocess.Popen[bytes] | None = None
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int | None:
        """None before the first request and after `close`."""
        return self._child.pid if self._child else None

    def call(self, function: str, *arguments: Any, timeout: float = 300) -> Any:
        """Return `function(*arguments)`, or raise BlenderError. See `send_request`."""
        self.send_request(function, *arguments, timeout=timeout)
        deadline = time.monotonic() + timeout
        try:
            while message := self.receive_message(max(deadline - time.monotonic(), 0)):
                if message["type"] == "result":
                    return message["value"]
        except BlenderError:
            raise
        except BaseException:  # the reply would be taken for that of the next request
            self.close()
            raise
        self.close()
        raise BlenderError(f"Blender did not finish in {timeout:g} s")

    def send_request(self, function: str, *arguments: Any, timeout: float | None = None) -> None:
        """`function` is "module:name", relative to this add-on's package.

        Arguments and the result are passed as JSON. The child exits shortly after `timeout`.
        """
        request = encode_message("request", function=function, arguments=arguments, timeout=timeout)
        if self._child is None:
            self._start_child()
        self._log.truncate(0)
        self._requests.put(request)

    def receive_message(self, timeout: float | None) -> Message | None:
        """The next progress, log or result message; None after `timeout`. Raises BlenderError."""
        try:
            message = self._replies.get(timeout=timeout)
        except Empty:
            return None
        if message is None:
            assert self._child
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(_EXIT_TIMEOUT_SECONDS)
            status, log = self._child.returncode, self.read_log()
            self.close()
            raise BlenderError(f"Blender crashed (exit status {status})", log, exit_status=status)
        if message["type"] == "error":
            raise BlenderError(message["text"], self.read_log(), message["exception_types"])
        return message

    def read_log(self) -> str:
        """The end of the current request's output, including that of an unfinished GPU render."""
        log = b""
        for path in (self._directory / _LOG_FILE, *self._directory.glob(f"{CAPTURE_PREFIX}*")):
            with contextlib.suppress(OSError), path.open("rb") as file:
                file.seek(max(path.stat().st_size - _MAX_LOG_BYTES, 0))
                log += file.read(_MAX_LOG_BYTES)
        return log.decode(errors="replace")

    def abort(self) -> None:
        """Kill the child, which fails the running request. Any thread may call this."""
        if child := self._child:
            if self._has_process_group and child.returncode is None:
                with contextlib.suppress(OSError):
                    os.killpg(child.pid, signal.SIGKILL)
            child.kill()

    def close(self) -> None:
        """Kill the child and remove its temporary files."""
        self.abort()
        if child := self._child:
            self._child = None
            child.wait()
        self._cleanup.close()

    def _start_child(self) -> None:
        self._directory = self._cleanup.enter_context(_create_locked_directory())
        self._log = self._cleanup.enter_context((self._directory / _LOG_FILE).open("ab", 0))
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._replies: SimpleQueue[Message | None] = SimpleQueue()
        self._cleanup.callback(self._requests.put, None)
        started: Future[subprocess.Popen[bytes]] = Future()
        arguments = started, self._requests, self._replies
        threading.Thread(target=self._exchange_messages, args=arguments, daemon=True).start()
        self._child = started.result()

    def _exchange_messages(
        self,
        started: "Future[subprocess.Popen[bytes]]",
        requests: SimpleQueue[bytes | None],
        replies: SimpleQueue[Message | None],
    ) -> None:
        """Runs in a thread, since either pipe can block forever on a hung child.

        It also starts the child, because Linux kills the child when the starting thread exits.
        """
        try:
            child = self._spawn_child()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(child)
        assert child.stdin and child.stdout
        messages = filter(None, map(decode_message, child.stdout))
        with contextlib.suppress(OSError, StopIteration), child.stdin, child.stdout:
            while request := requests.get():
                child.stdin.write(request)
                child.stdin.flush()
                while (message := next(messages))["type"] not in ("result", "error"):
                    replies.put(message)
                replies.put(message)
        replies.put(None)
        child.wait()

    def _spawn_child(self) -> subprocess.Popen[bytes]:
        if self._cores:  # of this thread; the child inherits it before it sizes its thread pool
            os.sched_setaffinity(0, self._cores)
        environment = {**os.environ, **self._variables, "OPENBLAS_NUM_THREADS": "1"}
        # A killed child cannot remove its temporary files, so they go where `close` can.
        environment |= dict.fromkeys(("TMPDIR", "TEMP"), str(self._directory))
        environment.pop("OCIO", None)  # assets and datasets are always Rec.709
        return subprocess.Popen(
            build_blender_command(self._preload_bpy),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("LUMIFARM_DEBUG") else self._log,
            env=environment,
            process_group=0 if self._has_process_group else None,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def get_package_directory(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


def build_blender_command(preload_bpy: bool) -> list[str]:
    """The command that runs `server.py` with this process's copies of Lumifarm's packages."""
    package = Path(__file__).parent.parent
    directories = {name: str(get_package_directory(name)) for name in ("lightdata", "scenes")}
    # The package imports itself only relatively, so the child can always use this name for it.
    directories["blender_addon"] = str(package)
    program = sys.modules["bpy"].app.binary_path if "bpy" in sys.modules else ""
    flags = ["--background", "--factory-startup", "--disable-autoexec", "--python-exit-code", "1"]
    interpreter = [program, *flags, "--python"] if program else [sys.executable, "-P"]
    arguments = [json.dumps(directories), *["bpy"] * preload_bpy]
    return [*interpreter, str(package / "process" / "server.py"), "--", *arguments]


def find_function(function: str) -> Callable[..., Any]:
    """Resolve "module:name", relative to this add-on's package."""
    module, name = function.split(":")
    return getattr(importlib.import_module(f"..{module}", __package__), name)


@contextlib.contextmanager
def _create_locked_directory() -> Iterator[Path]:
    """A private temporary directory. If this process is killed, a later one removes it."""
    for path in Path(tempfile.gettempdir()).glob(f"lumifarm-*/{LOCK_FILE}"):
        with contextlib.suppress(OSError):
            if os.name != "posix" or path.parent.lstat().st_uid == os.getuid():
                with path.open("r+b") as file:
                    # The owner writes to the file only after it has taken the lock.
                    is_abandoned = path.stat().st_size > 0 and try_lock_file(file.fileno())
                if is_abandoned:
                    shutil.rmtree(path.parent, ignore_errors=True)
    with temporary_directory() as directory, (directory / LOCK_FILE).open("wb", 0) as lock:
        with contextlib.suppress(OSError):  # a file system without locks
            if try_lock_file(lock.fileno()):
                lock.write(b"locked")
        yield directory
