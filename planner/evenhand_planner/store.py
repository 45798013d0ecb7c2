"""What the planner must not lose in a crash: generators of unfinished jobs, and grants not yet delivered."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

from evenhand_core.service.state import Database

_SCHEMA = """
CREATE TABLE generators (
    job TEXT, community TEXT, content BLOB, epsilon_spent REAL, PRIMARY KEY (job, community)
);
CREATE TABLE undelivered_grants (
    community TEXT, job TEXT, cents INTEGER, budget_cents INTEGER, PRIMARY KEY (community, job)
)
"""


def _from_format_1(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE untold RENAME TO undelivered_grants")
    database.execute("ALTER TABLE undelivered_grants ADD COLUMN budget_cents INTEGER DEFAULT 0")
    database.execute("ALTER TABLE generators ADD COLUMN epsilon_spent REAL")


class PlanStore:
    def __init__(self, state: Path) -> None:
        self._database = Database(state / "plans.sqlite", _SCHEMA, [_from_format_1])

    def add_generator(self, job: str, community: str, content: bytes, epsilon_spent: float) -> None:
        self._database.run(
            "INSERT INTO generators VALUES (?, ?, ?, ?)", job, community, content, epsilon_spent
        )

    def generators(self, job: str) -> dict[str, bytes]:
        """The generators that have come for a job, by community."""
        return dict(self._database.run("SELECT community, content FROM generators WHERE job = ?", job))

    def most_epsilon_spent(self, job: str) -> float | None:
        """The largest ledger total that came with a job's generators."""
        [(most,)] = self._database.run("SELECT max(epsilon_spent) FROM generators WHERE job = ?", job)
        return None if most is None else float(most)

    def jobs_with_generators(self) -> list[str]:
        return [job for (job,) in self._database.run("SELECT DISTINCT job FROM generators")]

    def erase_generators(self, job: str) -> None:
        self._database.run("DELETE FROM generators WHERE job = ?", job)

    def add_grants(self, job: str, cents: Mapping[str, int], budget_cents: int) -> None:
        """Keep each community's grant until it confirms that it has it."""
        with self._database.transaction() as database:
            rows = [(community, job, amount, budget_cents) for community, amount in cents.items()]
            database.executemany("REPLACE INTO undelivered_grants VALUES (?, ?, ?, ?)", rows)

    def next_grant(self, community: str) -> tuple[str, int, int] | None:
        """The job, cents and budget's cents of a community's oldest undelivered grant."""
        query = "SELECT job, cents, budget_cents FROM undelivered_grants WHERE community = ? ORDER BY rowid"
        return next(iter(self._database.run(query, community)), None)

    def mark_delivered(self, job: str, community: str) -> None:
        self._database.run("DELETE FROM undelivered_grants WHERE community = ? AND job = ?", community, job)

    def all_delivered(self, job: str) -> bool:
        return not self._database.run("SELECT 1 FROM undelivered_grants WHERE job = ? LIMIT 1", job)
