"""A service's state folder: one process at a time, and SQLite for what must survive a crash."""

import fcntl
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evenhand_core.errors import InputError

Migration = Callable[[sqlite3.Connection], object]
"""Lifts a database's format by one. It runs in a transaction, so it uses `execute`, not `executescript`."""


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
    """One connection for all threads. A transaction is on disk when its block ends.

    Each database numbers its own formats from 1. `migrations[0]` lifts format 1 to 2, and so on, and
    `schema` creates the latest format in a new file.
    """

    def __init__(self, path: Path, schema: str, migrations: Sequence[Migration] = ()) -> None:
        path.touch(0o600)
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(path, check_same_thread=False)
        try:
            self._open(path, schema, migrations)
        except BaseException:
            self._connection.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection

    def run(self, statement: str, *values: object) -> list[Any]:
        with self.transaction() as connection:
            return connection.execute(statement, values).fetchall()

    @contextmanager
    def erasure(self) -> Iterator[sqlite3.Connection]:
        """Run a transaction, and then empty the write-ahead log, which would keep the old bytes."""
        with self._lock:
            with self.transaction() as connection:
                yield connection
            self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def erase(self, statement: str, *values: object) -> None:
        """Run one statement as an `erasure`."""
        with self.erasure() as connection:
            connection.execute(statement, values)

    def _open(self, path: Path, schema: str, migrations: Sequence[Migration]) -> None:
        latest = len(migrations) + 1
        try:
            found = self._format()
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} is damaged ({error}). Restore it from a backup.") from None
        if found > latest:
            raise InputError(f"{path} has format {found}, from a later Evenhand. Upgrade to open it.")
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
        )
        if not found:
            self._create(schema, latest)
        elif found < latest:
            self._migrate(migrations)
            self.erase("VACUUM")  # Format 1 could leave deleted rows in free pages.

    def _create(self, schema: str, latest: int) -> None:
        try:
            self._connection.executescript(
                f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {latest}; COMMIT"
            )
        except sqlite3.OperationalError:
            self._connection.rollback()
            if self._format() != latest:  # Or else another process has just created it.
                raise

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        """Apply every migration that is due, or none if one fails."""
        with self.transaction() as connection:
            connection.execute("BEGIN IMMEDIATE")
            due = migrations[self._format() - 1 :]  # Read again: another process may have migrated.
            connection.set_authorizer(_forbid_commit)
            try:
                for migration in due:
                    migration(connection)
            finally:
                connection.set_authorizer(None)
            connection.execute(f"PRAGMA user_version = {len(migrations) + 1}")

    def _format(self) -> int:
        """The file's format, or 0 if it is new."""
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])


def _forbid_commit(action: int, *_: object) -> int:
    """Make `executescript` fail in a migration, since it would commit the half that is done."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else sqlite3.SQLITE_OK
