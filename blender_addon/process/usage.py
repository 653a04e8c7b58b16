"""CPU and memory statistics of this machine and its processes, without psutil."""

import contextlib
import ctypes
import math
import os
import shutil
import sys
import tempfile
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_LOW_MEMORY_FRACTION = 0.1
_MIN_FREE_DISK_BYTES = 16 << 20


def list_allowed_cores() -> list[int]:
    """This thread's CPU affinity; empty where the system has none."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def count_available_cpus() -> int:
    """Within the CPU affinity and the container's quota."""
    count = len(list_allowed_cores()) or os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # "max" means no limit
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        count = min(count, math.ceil(quota / period))
    return count


def get_available_memory() -> int:
    """In bytes, within the limit of a container or a batch job."""
    available, _ = _read_system_memory()
    for path in _list_memory_limit_files():
        with contextlib.suppress(OSError, ValueError):
            available = min(available, int(path.read_text()))
    return available


def _list_memory_limit_files() -> list[Path]:
    """Of this process's cgroups and their ancestors, in cgroup v2 and v1."""
    paths = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for directory in (group, *group.parents):
            if not controllers:
                paths.append(_CGROUP / directory / "memory.max")
            elif "memory" in controllers.split(","):
                paths.append(_CGROUP / "memory" / directory / "memory.limit_in_bytes")
    return paths


def is_memory_low() -> bool:
    available, total = _read_system_memory()
    return available < _LOW_MEMORY_FRACTION * total


def read_process_usage(pid: int | None) -> tuple[int, int] | None:
    """A process's CPU time in clock ticks and its resident bytes. None except on Linux."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return int(fields[11]) + int(fields[12]), int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
    except (OSError, IndexError):
        return None


def _read_system_memory() -> tuple[int, int]:
    """Available and total bytes."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[2], status[1]
    try:
        rows = map(str.split, Path("/proc/meminfo").read_text().splitlines())
        sizes = {row[0]: int(row[1]) << 10 for row in rows}
        return sizes["MemAvailable:"], sizes["MemTotal:"]
    except (OSError, KeyError):  # macOS reports only the total
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return total // 2, total


def get_full_disk_message() -> str:
    """An error message if the disk of the temporary directory is full, and otherwise ""."""
    with contextlib.suppress(OSError):
        directory = tempfile.gettempdir()
        if shutil.disk_usage(directory).free < _MIN_FREE_DISK_BYTES:
            return f"the disk of the temporary directory {directory} is full; free it or set TMPDIR"
    return ""
