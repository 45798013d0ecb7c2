"""File locks, which the system drops when their process dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from evenhand_core.errors import InputError

try:
    import fcntl
except ImportError:
    raise InputError(
        "This needs Linux's processes and file locks. On Windows, run Evenhand in WSL 2 or with Docker."
    ) from None


def try_lock(file: IO[str]) -> bool:
    """Lock an open file until it is closed, or return False if another process holds it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def turn(path: Path) -> Iterator[None]:
    """Wait until no other process holds the lock file at `path`, and hold it for the block."""
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
