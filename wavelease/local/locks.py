"""File locks. The kernel frees one when its holder dies, so a lock also says who is alive."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Some locks lie where agents can write.
_FLAGS = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW


def try_lock(path: Path) -> int | None:
    """The descriptor that holds the lock, or None if another has it."""
    fd = os.open(path, _FLAGS, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return None
    return fd


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def lock(path: Path) -> int:
    """Waits for the lock. Returns the descriptor that holds it."""
    fd = os.open(path, _FLAGS, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
    except BaseException:
        os.close(fd)
        raise
    return fd


@contextmanager
def locked(path: Path) -> Iterator[None]:
    fd = lock(path)
    try:
        yield
    finally:
        os.close(fd)
