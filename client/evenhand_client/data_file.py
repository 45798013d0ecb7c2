"""A data holder's file, which its owner may replace at any moment, and not always in one move."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evenhand_core.errors import StorageError

REST_SECONDS = 2


class Version(NamedTuple):
    """What the file system shows of a file's content without reading it."""

    inode: int
    size: int
    changed_ns: int

    @property
    def is_at_rest(self) -> bool:
        """Whether the last write is too old to be part of a copy, or to share its time with the next."""
        return abs(time.time() - self.changed_ns / 1e9) >= REST_SECONDS


class DataFile:
    def __init__(self, path: Path) -> None:
        self.path, self._place = path, f"its file in {path.absolute().parent}"

    def version(self) -> Version:
        try:
            self.path.open("rb").close()  # A network file system refreshes what it shows only then.
            status = self.path.stat()
        except OSError as error:
            raise StorageError(f"Cannot read {self._place}: {error.strerror}.") from None
        return Version(status.st_ino, status.st_size, status.st_ctime_ns)

    def require_at_rest(self) -> None:
        if not self.version().is_at_rest:
            raise self.being_written()

    @contextmanager
    def unchanged(self) -> Iterator[Version]:
        """Refuse what the block reads, and any error that it meets, if the file is written meanwhile."""
        before = self.version()
        try:
            yield before
        finally:
            if self.version() != before:
                raise self.being_written()

    def being_written(self) -> StorageError:
        return StorageError(f"Something is writing to {self._place}.")
