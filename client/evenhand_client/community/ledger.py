"""What a community has released, and the privacy that it cost."""

import json
import sqlite3
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import safetensors.numpy

from evenhand_client.community.privacy import ReleasedTable
from evenhand_client.ledger import PrivacyLedger
from evenhand_core.planning.job import Question

_ALIASES = "CREATE TABLE aliases (key TEXT PRIMARY KEY, release TEXT)"
# A release without privacy has no epsilon. One from format 1 has no table, and is found through an alias.
# `recipe` is the version of the training that made `generator` from the table.
_SCHEMA = f"""
CREATE TABLE releases (
    key TEXT PRIMARY KEY, time TEXT, question TEXT, epsilon REAL, generator BLOB,
    released_table BLOB, recipe INTEGER
);
{_ALIASES}
"""
_BY_KEY = "key = coalesce((SELECT release FROM aliases WHERE key = ?1), ?1)"


def _add_tables(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE releases ADD COLUMN released_table BLOB")
    database.execute("ALTER TABLE releases ADD COLUMN recipe INTEGER")
    database.execute(_ALIASES)


class Ledger(PrivacyLedger):
    """One row holds both a release and its cost, so neither can be saved without the other."""

    def __init__(self, state: Path) -> None:
        super().__init__(state, _SCHEMA, [_add_tables])

    def has(self, key: str) -> bool:
        return bool(self._database.run(f"SELECT 1 FROM releases WHERE {_BY_KEY}", key))

    def require_room(self, question: Question, cap: float) -> None:
        """Refuse a new release that would take the sum of ε past `cap`."""
        if not question.no_privacy:
            self.require_room_for(question.epsilon, cap)

    def record(self, key: str, question: Question, table: ReleasedTable) -> None:
        """Save a new release with its cost."""
        self._database.run(
            "INSERT INTO releases (key, time, question, epsilon, released_table) VALUES (?, ?, ?, ?, ?)",
            key,
            datetime.now(UTC).isoformat(timespec="seconds"),
            json.dumps(question.plain()),
            None if question.no_privacy else question.epsilon,
            safetensors.numpy.save({"counts": table.counts, "knots": table.knots}),
        )

    def generator(self, key: str, recipe: int, train: Callable[[ReleasedTable], bytes]) -> bytes:
        """Give a release's generator. Unless `recipe` made the stored one, train it on the stored table."""
        [(generator, table, made_by)] = self._database.run(
            f"SELECT generator, released_table, recipe FROM releases WHERE {_BY_KEY}", key
        )
        if table is not None and made_by != recipe:
            generator = train(ReleasedTable(**safetensors.numpy.load(table)))
            self._database.run(
                "UPDATE releases SET generator = ?, recipe = ? WHERE key = ?", generator, recipe, key
            )
        return bytes(generator)

    def format_1_questions(self) -> dict[str, Question]:
        """The question of each release from format 1, by its old key."""
        rows = self._database.run("SELECT key, question FROM releases WHERE released_table IS NULL")
        return {key: Question.model_validate_json(question) for key, question in rows}

    def is_alias(self, key: str) -> bool:
        return bool(self._database.run("SELECT 1 FROM aliases WHERE key = ?", key))

    def add_alias(self, key: str, old_key: str) -> None:
        self._database.run("INSERT OR IGNORE INTO aliases VALUES (?, ?)", key, old_key)
