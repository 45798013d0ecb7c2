"""The coordinator's memory of each question and its sum.

A method is a deterministic function of the sums it is given. So to resume, the coordinator runs it again
from the start, and the journal answers until it runs out.
"""

import json
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from evenhand_core.errors import EvenhandError
from evenhand_core.service.state import Database
from evenhand_core.shares import digest
from evenhand_core.training import Floats
from evenhand_proto.v1.sums_pb2 import Step

_SCHEMA = """
CREATE TABLE IF NOT EXISTS steps (
    job TEXT, run TEXT, number INTEGER, question BLOB, total BLOB, PRIMARY KEY (run, number)
);
CREATE TABLE IF NOT EXISTS losses (job TEXT PRIMARY KEY, sites TEXT)
"""


class Journal:
    def __init__(self, state: Path) -> None:
        self._database = Database(state / "journal.sqlite", _SCHEMA)

    def total(self, job: str, step: Step, ask: Callable[[], Floats]) -> Floats:
        key, asked = (step.id.run, step.id.number), digest(step.question)
        self._database.run("INSERT OR IGNORE INTO steps VALUES (?, ?, ?, ?, NULL)", job, *key, asked)
        [(question, saved)] = self._database.run(
            "SELECT question, total FROM steps WHERE run = ? AND number = ?", *key
        )
        if question != asked:
            raise EvenhandError(
                "The job cannot resume here: another processor or library version gives other arithmetic. "
                "Submit it again to start afresh."
            )
        if saved is not None:
            return np.frombuffer(saved, "<f8")
        total = ask()
        self._database.run(
            "UPDATE steps SET total = ? WHERE run = ? AND number = ?", total.astype("<f8").data, *key
        )
        return total

    def lost(self, job: str) -> tuple[str, ...]:
        """The sites that a job is going on without."""
        rows = self._database.run("SELECT sites FROM losses WHERE job = ?", job)
        return tuple(json.loads(rows[0][0])) if rows else ()

    def set_lost(self, job: str, sites: Collection[str]) -> None:
        self._database.run("REPLACE INTO losses VALUES (?, ?)", job, json.dumps(sorted(sites)))

    def forget(self, has_ended: Callable[[str], bool]) -> None:
        for (job,) in self._database.run("SELECT DISTINCT job FROM steps"):
            if has_ended(job):
                self._database.run("DELETE FROM steps WHERE job = ?", job)
