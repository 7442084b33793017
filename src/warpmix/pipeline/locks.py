"""Locks that the operating system holds, and so frees however their process ends."""

import errno
import fcntl
import os
from pathlib import Path


def hold_lock(path: Path, *, wait: bool) -> bool:
    """Lock `path` for the life of this process. False if another holds it and we don't wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(
            os.open(path, os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)
        )
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK):  # Some cluster file systems have no locks.
            raise
    return True
