"""Times one `lumifarm` command in a subprocess."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def time_command(working_directory: Path, arguments: str, note: str = "") -> None:
    """CPU time covers only the processes that the command waits for, which excludes Ray actors."""
    command, start_time = [sys.executable, "-m", "farm", *shlex.split(arguments)], time.monotonic()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(command, cwd=working_directory, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        log.seek(0)
        assert status == 0, log.read().decode()
    timing = f"{usage.ru_utime + usage.ru_stime:6.2f} CPU s {time.monotonic() - start_time:6.2f} s"
    print(f"{timing} {usage.ru_maxrss / 1024:5.0f} MB  {arguments} {note}", flush=True)
