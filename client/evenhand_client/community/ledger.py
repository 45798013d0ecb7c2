"""What a community has released, and the privacy that it cost."""

import json
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import safetensors.numpy

from evenhand_client.community.keys import ReleaseKeys, series_of
from evenhand_client.ledger import PrivacyLedger
from evenhand_core.documents import Document
from evenhand_core.planning.noisy import Noisy
from evenhand_core.planning.question import Question

_ALIASES = "CREATE TABLE aliases (key TEXT PRIMARY KEY, release TEXT)"
# A release without privacy has no epsilon. One from format 1 has no table, and is found through an alias.
# `recipe` names the version of the training that made `generator`, and the totals that it was made with.
_SCHEMA = f"""
CREATE TABLE releases (
    key TEXT PRIMARY KEY, time TEXT, question TEXT, epsilon REAL, generator BLOB,
    released_table BLOB, recipe TEXT
);
{_ALIASES}
"""


def _add_tables(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE releases ADD COLUMN released_table BLOB")
    database.execute("ALTER TABLE releases ADD COLUMN recipe TEXT")
    database.execute(_ALIASES)


@dataclass(frozen=True)
class StoredRelease:
    epsilon: float
    measured: Mapping[str, Noisy]


class LedgerEntry(Document):
    """What a community's page says of one release."""

    time: str
    epsilon: float | None
    """None for a release without privacy."""
    columns: tuple[str, ...]


class Ledger(PrivacyLedger):
    """One row holds both a release and its cost, so neither can be saved without the other."""

    def __init__(self, state: Path) -> None:
        super().__init__(state, _SCHEMA, [_add_tables])

    def has(self, key: str) -> bool:
        return bool(self._database.run("SELECT 1 FROM releases WHERE key = ?", key))

    def unpaid(self, keys: ReleaseKeys, question: Question) -> dict[str, float]:
        """Give the key and the ε of each release that a question needs and the ledger lacks."""
        if not keys.attributes and self.format_1_generator(keys.totals):
            return {}
        return {key: epsilon for key, epsilon in costs_of(keys, question).items() if not self.has(key)}

    def record(self, key: str, question: Question, epsilon: float, measured: Mapping[str, Noisy]) -> None:
        """Save a new release with its cost."""
        self._database.run(
            "INSERT INTO releases (key, time, question, epsilon, released_table) VALUES (?, ?, ?, ?, ?)",
            key,
            datetime.now(UTC).isoformat(timespec="seconds"),
            json.dumps(question.plain()),
            None if question.no_privacy else epsilon,
            safetensors.numpy.save({name: it.stacked() for name, it in measured.items()}),
        )

    def series(self, key: str) -> list[StoredRelease]:
        """List the releases that differ from `key` in ε alone, oldest first, and end with it if it is stored.

        Later ones are left out, so that a repeated question always gets the same answer.
        """
        rows = self._database.run(
            "SELECT epsilon, released_table FROM releases WHERE instr(key, ?1) = 1 "
            "AND rowid <= coalesce((SELECT rowid FROM releases WHERE key = ?2), rowid) ORDER BY rowid",
            series_of(key),
            key,
        )
        return [
            StoredRelease(
                epsilon or 0,
                {name: Noisy.unstacked(it) for name, it in safetensors.numpy.load(table).items()},
            )
            for epsilon, table in rows
        ]

    def generator(self, keys: ReleaseKeys, recipe: int, train: Callable[[], bytes]) -> bytes:
        """Give the generator of stored releases. Unless `recipe` made the stored one, train it anew."""
        if not keys.attributes and (old := self.format_1_generator(keys.totals)):
            return old
        key, wanted = keys.attributes or keys.totals, f"{recipe} on {keys.totals}"
        [(generator, made_by)] = self._database.run(
            "SELECT generator, recipe FROM releases WHERE key = ?", key
        )
        if made_by != wanted:
            generator = train()
            self._database.run(
                "UPDATE releases SET generator = ?, recipe = ? WHERE key = ?", generator, wanted, key
            )
        return bytes(generator)

    def history(self) -> list[LedgerEntry]:
        """List every release, oldest first."""
        rows = self._database.run("SELECT time, epsilon, question FROM releases ORDER BY rowid")
        return [
            LedgerEntry(time=time, epsilon=epsilon, columns=Question.model_validate_json(question).columns)
            for time, epsilon, question in rows
        ]

    def format_1_questions(self) -> dict[str, Question]:
        """The question of each release from format 1, by its old key."""
        rows = self._database.run("SELECT key, question FROM releases WHERE released_table IS NULL")
        return {key: Question.model_validate_json(question) for key, question in rows}

    def format_1_generator(self, key: str) -> bytes | None:
        """The generator from format 1 that `key` is an alias of, if any."""
        query = "SELECT generator FROM releases WHERE key = (SELECT release FROM aliases WHERE key = ?)"
        return next((bytes(generator) for (generator,) in self._database.run(query, key)), None)

    def add_alias(self, key: str, old_key: str) -> None:
        self._database.run("INSERT OR IGNORE INTO aliases VALUES (?, ?)", key, old_key)


def costs_of(keys: ReleaseKeys, question: Question) -> dict[str, float]:
    """Give the ε of each release that a question needs, by its key. Without privacy it is 0."""
    costs = {keys.totals: question.epsilon, keys.attributes: question.attribute_epsilon or 0}
    return {key: 0 if question.no_privacy else epsilon for key, epsilon in costs.items() if key}
