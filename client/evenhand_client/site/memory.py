"""What a site must not forget: the file of each run, and what it already sent."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from evenhand_core.errors import RefusedError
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
        with self._database.erasure() as database:
            query = "UPDATE runs SET envelope = NULL, words = NULL WHERE run = ?"
            database.executemany(query, [(run,) for run in runs])

    def require_same_data(self, run: str, data: str) -> None:
        if self._database.run("SELECT 1 FROM runs WHERE run = ? AND data != ?", run, data):
            raise RefusedError(
                "This site's file, or how its policy reads it, changed during the run. Restore it, or cancel."
            )

    def sent(self, binding: Binding) -> tuple[Envelope, memoryview] | None:
        """The share that this step already got. A step never gets a second answer."""
        query = "SELECT envelope, words FROM runs WHERE run = ? AND number >= ?"
        for envelope, words in self._database.run(query, binding.step.run, binding.step.number):
            if envelope is None:
                raise RefusedError("This site was told that the run had ended. Cancel the job.")
            before = Binding.FromString(Envelope.FromString(envelope).binding)
            before.smallest_cohort = binding.smallest_cohort
            if before != binding:
                raise RefusedError("This site has already answered another question for that step.")
            return Envelope.FromString(envelope), memoryview(words)
        return None

    def save(self, binding: Binding, data: str, envelope: Envelope, words: memoryview) -> None:
        row = (binding.step.run, data, binding.step.number, envelope.SerializeToString(), words)
        self._database.run("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", *row)
