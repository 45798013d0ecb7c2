"""A service's state folder: one process at a time, and SQLite for what must survive a crash."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from evenhand_core.errors import InputError, StorageError
from evenhand_core.files import staged, writing_to
from evenhand_core.locks import try_lock

LOCK = "lock"
Migration = Callable[[sqlite3.Connection], object]
"""Lifts a database's format by one. It runs in a transaction, so it uses `execute`, not `executescript`."""

# A rollback journal, since a write-ahead log would keep the latest rows outside the database's own file.
_SETTINGS = "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DISK_FAULTS = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Create a private folder and hold it. The system drops the lock if the process dies."""
    with writing_to(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / LOCK).open("w")
    with lock:
        if not try_lock(lock):
            raise InputError(f"Another Evenhand process is using {folder}. Wait for it, or stop it.")
        yield


class Database:
    """One SQLite file, for any thread. When a transaction's block ends, the file alone holds all of it.

    What is deleted is overwritten. Each transaction opens the file anew, so a full disk or a damaged file
    raises `StorageError` for as long as the fault lasts, and no longer.

    Each database numbers its own formats from 1. `migrations[0]` lifts format 1 to 2, and so on, and
    `schema` creates the latest format in a new file.
    """

    def __init__(self, path: Path, schema: str, migrations: Sequence[Migration] = ()) -> None:
        self.path, self._latest = path.absolute(), len(migrations) + 1
        self._lock = threading.RLock()
        # The first release kept a write-ahead log, which SQLite would discard beside a new file.
        if not (path.exists() or path.with_name(f"{path.name}-wal").exists()):
            self._create(schema)
        self.require_intact()
        with self._connected() as connection:
            if _format(connection) < self._latest:
                self._migrate(connection, migrations)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as connection, connection:
            yield connection

    def run(self, statement: str, *values: object) -> list[Any]:
        with self.transaction() as connection:
            return connection.execute(statement, values).fetchall()

    def require_intact(self) -> None:
        """Read the whole file, and refuse it if SQLite finds any damage."""
        if self.run("PRAGMA integrity_check(1)") != [("ok",)]:
            raise self._damaged("it fails SQLite's integrity check")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explaining_faults():
            if not (self.path.exists() and self.path.stat().st_size):  # SQLite would take it as new.
                raise self._damaged("it is empty or missing")
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True)) as connection:
                if not (found := _format(connection)):
                    raise self._damaged("it has no tables, as in a copy made without its -wal file")
                if found > self._latest:
                    raise InputError(
                        f"{self.path} has format {found}, from a later Evenhand. Upgrade to open it."
                    )
                connection.executescript(_SETTINGS)
                yield connection

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            with writing_to(self.path.parent):
                yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # The higher bits only refine it.
            if code in _DAMAGE:
                raise self._damaged(str(error)) from None
            if code in _DISK_FAULTS:
                raise StorageError(f"Cannot write {self.path.name} in {self.path.parent}: {error}.") from None
            raise

    def _damaged(self, cause: str) -> StorageError:
        return StorageError(f"{self.path} is damaged: {cause}. Restore it from a backup.")

    def _create(self, schema: str) -> None:
        """Make the file whole or not at all, so that one without tables is always a damaged one."""
        with self._explaining_faults(), staged(self.path) as draft:
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as connection:
                connection.executescript(f"BEGIN; {schema}; PRAGMA user_version = {self._latest}; COMMIT")

    def _migrate(self, connection: sqlite3.Connection, migrations: Sequence[Migration]) -> None:
        """Apply every migration that is due, or none if one fails."""
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            due = migrations[_format(connection) - 1 :]  # Read again: another process may have migrated.
            connection.set_authorizer(_forbid_commit)
            try:
                for migration in due:
                    migration(connection)
            finally:
                connection.set_authorizer(None)
            connection.execute(f"PRAGMA user_version = {self._latest}")
        connection.execute("VACUUM")  # Format 1 could leave deleted rows in free pages.


def _format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _forbid_commit(action: int, *_: object) -> int:
    """Make `executescript` fail in a migration, since it would commit the half that is done."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else sqlite3.SQLITE_OK
