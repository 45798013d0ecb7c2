"""The privacy that a data holder has spent, which sites and communities keep in the same way."""

from collections.abc import Sequence
from pathlib import Path

from evenhand_core.errors import RefusedError
from evenhand_core.service.state import Database, Migration

LEDGER = "ledger.sqlite"


class PrivacyLedger:
    """A database whose `releases` table has a row, with its `epsilon`, for all that was ever charged."""

    def __init__(self, state: Path, schema: str, migrations: Sequence[Migration] = ()) -> None:
        self._database = Database(state / LEDGER, schema, migrations)

    @property
    def spent(self) -> float:
        """The sum of ε over all releases, whichever file they came from: its people may be the same."""
        return round(float(self._database.run("SELECT total(epsilon) FROM releases")[0][0]), 9)

    def require_room_for(self, epsilon: float, cap: float) -> None:
        """Refuse a new release that would take the sum of ε past `cap`."""
        if round(self.spent + epsilon, 9) > cap:
            raise RefusedError(
                f"A new release at ε = {epsilon:g} would pass its privacy cap. "
                "Its owner can raise max_epsilon in policy.toml."
            )
