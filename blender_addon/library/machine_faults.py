"""Distinguishes faults of the machine from defects of the asset that was being prepared."""

import errno
import os
import signal
import tempfile
from pathlib import Path

from ..assets.errors import MachineFaultError
from ..process.client import BlenderError

_ERROR_NAMES = ("ENOSPC", "EDQUOT", "EFBIG", "EIO", "EROFS", "ESTALE", "ENOMEM", "EMFILE", "ENFILE")
# Blender and its importers report the cause of a failure only as text.
_CAUSES_BY_MESSAGE = {
    **{
        os.strerror(number): os.strerror(number)
        for number, name in errno.errorcode.items()
        if name in _ERROR_NAMES
    },
    **dict.fromkeys(
        ("MemoryError", "bad_alloc", "alloc returns null", "Unable to allocate"), "out of memory"
    ),
}
_SIGNAL_NAMES = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGBUS", "SIGXCPU", "SIGXFSZ")
_CAUSES_BY_EXIT_STATUS = {
    1: "Blender could not start, or was terminated",
    **{
        -number: f"Blender was killed by {number.name}, possibly for lack of memory"
        for number in signal.Signals
        if number.name in _SIGNAL_NAMES
    },
}
_PROBE_BLOCK_BYTES = 1 << 20
_MAX_PROBE_BLOCK_COUNT = 256


def create_machine_fault(subject: str, cause: str) -> MachineFaultError:
    return MachineFaultError(
        f"cannot prepare {subject}: {cause}. This is a fault of the machine, not of the asset; "
        "check its memory and its disks (LUMIFARM_CACHE, TMPDIR), and run the command again"
    )


def raise_if_machine_fault(subject: str, failure: Exception | str) -> None:
    """Raise MachineFaultError if `failure`, an exception or a message, has such a cause."""
    if isinstance(failure, MachineFaultError):
        raise failure
    text = str(failure)
    if isinstance(failure, BlenderError):
        if MachineFaultError.__name__ in failure.exception_types:
            raise create_machine_fault(subject, text)
        text += failure.log
    for message, cause in _CAUSES_BY_MESSAGE.items():
        if message in text:
            raise create_machine_fault(subject, cause)
    if isinstance(failure, BlenderError) and failure.exit_status in _CAUSES_BY_EXIT_STATUS:
        raise create_machine_fault(subject, _CAUSES_BY_EXIT_STATUS[failure.exit_status])


def require_free_space(subject: str, directory: Path, byte_count: int) -> None:
    """Raise MachineFaultError unless `directory` accepts a file of about `byte_count` bytes.

    Importers ignore some failed writes. A real write also detects quotas and file size limits.
    """
    try:
        with tempfile.TemporaryFile(dir=directory) as file:
            for _ in range(min(byte_count // _PROBE_BLOCK_BYTES + 1, _MAX_PROBE_BLOCK_COUNT)):
                file.write(bytes(_PROBE_BLOCK_BYTES))
    except OSError as error:
        cause = f"cannot write to {directory}: {error.strerror}"
        raise create_machine_fault(subject, cause) from None
