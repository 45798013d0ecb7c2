"""The coordinator's memory of each question and its sum.

A method is a deterministic function of the sums it is given. So to resume, the coordinator runs it again
from the start, and the journal answers until it runs out. Sums are kept only for that, so they are erased
when their job ends or their run is replaced.
"""

import json
import secrets
import sqlite3
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from evenhand_core.errors import CannotResumeError
from evenhand_core.service.state import Database
from evenhand_core.shares import digest
from evenhand_core.training import Floats
from evenhand_proto.v1.sums_pb2 import Step

_RUNS = "CREATE TABLE runs (job TEXT PRIMARY KEY, conditions BLOB, run TEXT)"
_SCHEMA = f"""
CREATE TABLE steps (
    job TEXT, run TEXT, number INTEGER, question BLOB, total BLOB, PRIMARY KEY (run, number)
);
CREATE TABLE losses (job TEXT PRIMARY KEY, sites TEXT);
{_RUNS}
"""


def _from_format_1(database: sqlite3.Connection) -> None:
    """Drop the sums, which answer the questions of an earlier protocol. Their jobs start afresh."""
    database.execute("DELETE FROM steps")
    database.execute(_RUNS)


class Journal:
    def __init__(self, state: Path) -> None:
        self._database = Database(state / "journal.sqlite", _SCHEMA, [_from_format_1])

    def run_of(self, job: str, conditions: bytes) -> str:
        """Return the job's run. Under other conditions than last time, a new run replaces the old one."""
        query = "SELECT run FROM runs WHERE job = ? AND conditions = ?"
        if rows := self._database.run(query, job, conditions):
            return str(rows[0][0])
        run = f"{job}-{secrets.token_hex(4)}"
        with self._database.transaction() as database:
            database.execute("DELETE FROM steps WHERE job = ?", (job,))
            database.execute("REPLACE INTO runs VALUES (?, ?, ?)", (job, conditions, run))
        return run

    def runs(self) -> set[str]:
        return {run for (run,) in self._database.run("SELECT run FROM runs")}

    def abandon(self, job: str) -> None:
        """Have the job's next run be a new one."""
        self._database.run("UPDATE runs SET conditions = NULL WHERE job = ?", job)

    def recall(self, step: Step) -> Floats | None:
        """Return the step's sum, if it has one."""
        query = "SELECT question, total FROM steps WHERE run = ? AND number = ?"
        for question, total in self._database.run(query, step.id.run, step.id.number):
            if question != digest(step.question):
                raise CannotResumeError("Another processor type or library version gives other arithmetic.")
            return np.frombuffer(total, "<f8")
        return None

    def record(self, job: str, step: Step, total: Floats) -> None:
        row = (job, step.id.run, step.id.number, digest(step.question), total.astype("<f8").data)
        self._database.run("REPLACE INTO steps VALUES (?, ?, ?, ?, ?)", *row)

    def lost(self, job: str) -> tuple[str, ...]:
        """The sites that a job is going on without."""
        rows = self._database.run("SELECT sites FROM losses WHERE job = ?", job)
        return tuple(json.loads(rows[0][0])) if rows else ()

    def set_lost(self, job: str, sites: Collection[str]) -> None:
        self._database.run("REPLACE INTO losses VALUES (?, ?)", job, json.dumps(sorted(sites)))

    def forget(self, has_ended: Callable[[str], bool]) -> None:
        """Erase all that is kept of the jobs that have ended."""
        jobs = self._database.run(
            "SELECT job FROM runs UNION SELECT job FROM steps UNION SELECT job FROM losses"
        )
        ended = [(job,) for (job,) in jobs if has_ended(job)]
        with self._database.transaction() as database:
            for table in ("steps", "runs", "losses"):
                database.executemany(f"DELETE FROM {table} WHERE job = ?", ended)
