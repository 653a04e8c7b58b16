"""Advisory file locks, which the operating system releases when their process exits."""

import errno
import sys


def try_lock_file(descriptor: int) -> bool:
    """Take an exclusive lock until `descriptor` is closed. Return False if it is already held."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True
