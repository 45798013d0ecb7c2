"""The privacy that a data holder has spent, which sites and communities keep in the same way."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from evenhand_core.errors import RefusedError, StorageError
from evenhand_core.files import writing_to
from evenhand_core.service.logs import AUDIT_LOG
from evenhand_core.service.state import Database, Migration

LEDGER = "ledger.sqlite"
_LOGGED_TOTAL = re.compile(rb'"epsilon_spent": ([0-9.e+-]+)[,}]')


class PrivacyLedger:
    """A database whose `releases` table has a row, with its `epsilon`, for all that was ever charged.

    The audit log beside it is a second witness, through the `epsilon_spent` of its events. A ledger that
    shows less has been lost or replaced by an older copy, and allows no release.
    """

    def __init__(self, state: Path, schema: str, migrations: Sequence[Migration] = ()) -> None:
        self._state = state
        if not (state / LEDGER).exists():
            self._require_as_logged(lambda: 0)
        self._database = Database(state / LEDGER, schema, migrations)
        self._require_as_logged(lambda: self.spent)

    @property
    def spent(self) -> float:
        """The sum of ε over all releases, whichever file they came from: its people may be the same."""
        return round(float(self._database.run("SELECT total(epsilon) FROM releases")[0][0]), 9)

    def require_room_for(self, epsilon: float, cap: float) -> None:
        """Refuse a new release that would take the sum of ε past `cap`."""
        self._database.require_intact()
        self._require_as_logged(lambda: self.spent)
        if round(self.spent + epsilon, 9) > cap:
            raise RefusedError(
                f"A new release at ε = {epsilon:g} would pass its privacy cap. "
                "Its owner can raise max_epsilon in policy.toml."
            )

    def _require_as_logged(self, spent: Callable[[], float]) -> None:
        """The log is read first, since a running service writes it last."""
        log = self._state / AUDIT_LOG
        with writing_to(self._state):
            totals = _LOGGED_TOTAL.findall(log.read_bytes() if log.exists() else b"")
        if (logged := max(map(float, totals), default=0)) > spent() + 1e-6:
            raise StorageError(
                f"{self._state.absolute() / LEDGER} is missing or out of date: {AUDIT_LOG} shows more "
                "privacy spent. Restore the latest ledger from a backup.",
                private=f"They show ε = {spent():g} and {logged:g}.",
            )
