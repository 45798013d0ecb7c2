"""A service's state folder: one process at a time, and SQLite for what must survive a crash."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evenhand_core.errors import InputError

STATE_FORMAT = 1


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Create a private folder and hold it. The system drops the lock if the process dies."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another Evenhand process is using {folder}. Wait for it, or stop it."
            ) from None
        yield


class Database:
    """One connection for all threads. A transaction is on disk when its block ends."""

    def __init__(self, path: Path, schema: str) -> None:
        path.touch(0o600)
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(path, check_same_thread=False)
        try:
            (found,) = self._connection.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} is damaged ({error}). Restore it from a backup.") from None
        if found > STATE_FORMAT:
            raise InputError(f"{path} has format {found}, from a later Evenhand. Upgrade to open it.")
        self._connection.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
            f"BEGIN; {schema}; PRAGMA user_version = {STATE_FORMAT}; COMMIT;"
        )

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection

    def run(self, statement: str, *values: object) -> list[Any]:
        with self.transaction() as connection:
            return connection.execute(statement, values).fetchall()
