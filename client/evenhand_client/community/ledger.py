"""What a community has released, and the privacy that it cost."""

import hashlib
import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from evenhand_core.errors import RefusedError
from evenhand_core.planning.job import Question
from evenhand_core.service.state import Database
from evenhand_core.tables import fold

LEDGER = "ledger.sqlite"
# A release without privacy has no epsilon.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS releases (
    key TEXT PRIMARY KEY, time TEXT, question TEXT, epsilon REAL, generator BLOB
)
"""


class Ledger:
    """One row holds both a release and its cost, so neither can be saved without the other."""

    def __init__(self, state: Path) -> None:
        self._database = Database(state / LEDGER, _SCHEMA)

    @property
    def spent(self) -> float:
        """The sum of ε over all releases, whichever file they came from: its residents may be the same."""
        return round(float(self._database.run("SELECT total(epsilon) FROM releases")[0][0]), 9)

    def stored(self, contents: str, question: Question) -> bytes | None:
        """The release for this question on the file with the fingerprint `contents`, if there is one."""
        rows = self._database.run("SELECT generator FROM releases WHERE key = ?", _key(contents, question))
        return rows[0][0] if rows else None

    def require_room(self, question: Question, cap: float) -> None:
        if not question.no_privacy and round(self.spent + question.epsilon, 9) > cap:
            raise RefusedError(
                f"A new release at ε = {question.epsilon:g} would pass its privacy cap. "
                "Its owner can raise max_epsilon in policy.toml."
            )

    def release(
        self, contents: str, question: Question, cap: float, make: Callable[[], bytes]
    ) -> tuple[bytes, bool]:
        """The generator, and whether it was reused. Nothing new is returned before it is on disk."""
        if stored := self.stored(contents, question):
            return stored, True
        self.require_room(question, cap)
        generator = make()
        self._database.run(
            "INSERT INTO releases VALUES (?, ?, ?, ?, ?)",
            _key(contents, question),
            datetime.now(UTC).isoformat(timespec="seconds"),
            json.dumps(question.plain()),
            None if question.no_privacy else question.epsilon,
            generator,
        )
        return generator, False


def _key(contents: str, question: Question) -> str:
    """Questions that differ only in spelling, or in the order of advantaged values, are one question."""
    names = ("income", "household_size", "sensitive", "weight")
    fields = question.plain() | {name: fold(getattr(question, name) or "") for name in names}
    fields |= {
        "advantaged": sorted(set(map(fold, question.advantaged))),
        "groups": list(map(fold, question.groups)),
    }
    return hashlib.sha256(json.dumps([contents, fields], sort_keys=True).encode()).hexdigest()
