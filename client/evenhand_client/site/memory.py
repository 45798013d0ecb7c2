"""What a site must not forget: the cohorts it joined, the file of each run, and what it already sent."""

import json
from pathlib import Path

from evenhand_core.errors import RefusedError
from evenhand_core.service.state import Database
from evenhand_proto.v1.sums_pb2 import Binding, Envelope

_SCHEMA = """
CREATE TABLE IF NOT EXISTS cohorts (sites TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS runs (run TEXT PRIMARY KEY, data BLOB, number INTEGER, envelope BLOB, words BLOB)
"""


class Memory:
    """Steps come in order, so only each run's latest share can be asked for again."""

    def __init__(self, state: Path) -> None:
        self._database = Database(state / "site.sqlite", _SCHEMA)

    def cohorts(self) -> list[frozenset[str]]:
        return [frozenset(json.loads(sites)) for (sites,) in self._database.run("SELECT sites FROM cohorts")]

    def require_same_data(self, run: str, data: bytes) -> None:
        if self._database.run("SELECT 1 FROM runs WHERE run = ? AND data != ?", run, data):
            raise RefusedError(
                "This site's file, or how its policy reads it, changed during the run. Restore it, or cancel."
            )

    def sent(self, binding: Binding) -> tuple[Envelope, memoryview] | None:
        """The share that this step already got. A step never gets a second answer."""
        query = "SELECT envelope, words FROM runs WHERE run = ? AND number >= ?"
        for envelope, words in self._database.run(query, binding.step.run, binding.step.number):
            before = Binding.FromString(Envelope.FromString(envelope).binding)
            before.smallest_cohort = binding.smallest_cohort
            if before != binding:
                raise RefusedError("This site has already answered another question for that step.")
            return Envelope.FromString(envelope), memoryview(words)
        return None

    def save(
        self, binding: Binding, cohort: frozenset[str], data: bytes, envelope: Envelope, words: memoryview
    ) -> None:
        with self._database.transaction() as database:
            database.execute("INSERT OR IGNORE INTO cohorts VALUES (?)", (json.dumps(sorted(cohort)),))
            row = (binding.step.run, data, binding.step.number, envelope.SerializeToString(), words)
            database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", row)
