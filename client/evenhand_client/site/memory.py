"""What a site must not forget: the file of each run, and what it already sent."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from evenhand_core.errors import CannotResumeError
from evenhand_core.service.state import Database
from evenhand_proto.v1.sums_pb2 import Binding, Envelope

_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (run TEXT PRIMARY KEY, data BLOB, number INTEGER, envelope BLOB, words BLOB)
"""


def _from_format_1(database: sqlite3.Connection) -> None:
    """Drop the cohorts, which consents now name, and the shares, whose protocol nobody speaks any more."""
    database.execute("DROP TABLE cohorts")
    database.execute("UPDATE runs SET envelope = NULL, words = NULL")


class Memory:
    """Steps come in order, so only each run's latest share can be asked for again."""

    def __init__(self, state: Path) -> None:
        self._database = Database(state / "site.sqlite", _SCHEMA, [_from_format_1])

    def runs_with_shares(self) -> list[str]:
        return [run for (run,) in self._database.run("SELECT run FROM runs WHERE envelope IS NOT NULL")]

    def erase_shares(self, runs: Iterable[str]) -> None:
        """Erase the last share of each run. Its step's number stays, so that none is answered again."""
        with self._database.transaction() as database:
            query = "UPDATE runs SET envelope = NULL, words = NULL WHERE run = ?"
            database.executemany(query, [(run,) for run in runs])

    def file_of(self, run: str) -> str | None:
        """Return the digest of the file from which this run has been answered, if it has."""
        return next(
            (data for (data,) in self._database.run("SELECT data FROM runs WHERE run = ?", run)), None
        )

    def sent(self, binding: Binding) -> tuple[Envelope, memoryview] | None:
        """Return the share that this step already got. A step never gets a second answer, nor skips one."""
        run, number = binding.step.run, binding.step.number
        [(latest,)] = self._database.run("SELECT coalesce(max(number), -1) FROM runs WHERE run = ?", run)
        if number == latest + 1:
            return None
        if number > latest:
            raise CannotResumeError("This site has no record of the step before, as after a restored backup.")
        [(envelope, words)] = self._database.run("SELECT envelope, words FROM runs WHERE run = ?", run)
        if envelope is None:
            raise CannotResumeError("This site was told that the run had ended.")
        before = Binding.FromString(Envelope.FromString(envelope).binding)
        before.smallest_cohort = binding.smallest_cohort
        if before != binding:
            raise CannotResumeError("This site has already answered another question for that step.")
        return Envelope.FromString(envelope), memoryview(words)

    def save(self, binding: Binding, data: str, envelope: Envelope, words: memoryview) -> None:
        row = (binding.step.run, data, binding.step.number, envelope.SerializeToString(), words)
        self._database.run("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", *row)
