"""What a site must not forget of each run: its file, its seed, and the last share that it sent."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from evenhand_core.errors import CannotResumeError
from evenhand_core.service.state import Database

_SCHEMA = """
CREATE TABLE answered (
    run TEXT PRIMARY KEY, file_digest TEXT, trustee TEXT, seed BLOB, number INTEGER, share_digest BLOB
)
"""


def _from_format_1(database: sqlite3.Connection) -> None:
    """Drop the cohorts, which consents now name, and the shares, whose protocol nobody speaks any more."""
    database.execute(_SCHEMA)
    database.execute("INSERT INTO answered (run, file_digest, number) SELECT run, data, number FROM runs")
    database.execute("DROP TABLE cohorts")
    database.execute("DROP TABLE runs")


class Answered(NamedTuple):
    """A run as of the latest step that the site answered."""

    run: str
    file_digest: str
    trustee: str
    """The fingerprint of the key that the seed is sealed to."""
    seed: bytes
    number: int
    share_digest: bytes


def require_next(last: Answered | None, number: int, trustee: str) -> None:
    """Refuse any step but the next one or the latest. Steps come in order, and only a retry repeats one."""
    latest = last.number if last else -1
    if number > latest + 1:
        raise CannotResumeError("This site has no record of the step before, as after a restored backup.")
    if last and not last.seed:
        raise CannotResumeError("This site was told that the run had ended.")
    if number < latest:
        raise CannotResumeError("This site has already answered a later step.")
    if last and last.trustee != trustee:
        raise CannotResumeError("This site has confirmed another trustee since the run began.")


class Memory:
    def __init__(self, state: Path) -> None:
        self._database = Database(state / "site.sqlite", _SCHEMA, [_from_format_1])

    def runs_with_seeds(self) -> list[str]:
        return [run for (run,) in self._database.run("SELECT run FROM answered WHERE seed IS NOT NULL")]

    def erase_seeds(self, runs: Iterable[str]) -> None:
        """Erase each run's seed. Its step's number stays, so that none is answered again."""
        with self._database.transaction() as database:
            database.executemany("UPDATE answered SET seed = NULL WHERE run = ?", [(run,) for run in runs])

    def last_of(self, run: str) -> Answered | None:
        rows = self._database.run("SELECT * FROM answered WHERE run = ?", run)
        return Answered(*rows[0]) if rows else None

    def save(self, now: Answered, last: Answered | None) -> None:
        """Record a share before it leaves. A step never gets two different ones, as they have one mask."""
        if last and last.number == now.number and last != now:
            raise CannotResumeError("This site has already given another answer for that step.")
        self._database.run("REPLACE INTO answered VALUES (?, ?, ?, ?, ?, ?)", *now)
