"""Results that some sites have yet to receive. A finished job does not wait for them."""

import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from evenhand_core.errors import StorageError
from evenhand_core.service.state import Database
from evenhand_proto.v1.sums_pb2 import Step

_SCHEMA = """
CREATE TABLE steps (run TEXT PRIMARY KEY, step BLOB);
CREATE TABLE owed (site TEXT, run TEXT, PRIMARY KEY (site, run))
"""


class Deliveries:
    """Keeps a run's last step, which carries its result, until each site has answered or declined it."""

    def __init__(self, state: Path) -> None:
        self._database, self._lock = Database(state / "deliveries.sqlite", _SCHEMA), threading.Lock()
        self._owed: dict[str, frozenset[str]] = {}  # Every poll looks here, so it is kept in memory too.
        for site, run in self._database.run("SELECT site, run FROM owed"):
            self._owed[site] = self.owed_to(site) | {run}

    def owed_to(self, site: str) -> frozenset[str]:
        """Return the runs whose result this site lacks."""
        return self._owed.get(site, frozenset())

    def step_of(self, run: str) -> list[Step]:
        """Return the run's last step, or none if it has just been settled."""
        rows = self._database.run("SELECT step FROM steps WHERE run = ?", run)
        return [Step.FromString(content) for (content,) in rows]

    def add(self, step: Step, sites: Collection[str]) -> None:
        run = step.id.run
        with self._lock:
            with self._database.transaction() as database:
                database.execute("REPLACE INTO steps VALUES (?, ?)", (run, step.SerializeToString()))
                database.executemany("REPLACE INTO owed VALUES (?, ?)", [(site, run) for site in sites])
            self._owed |= {site: self.owed_to(site) | {run} for site in sites}

    def settle(self, site: str, run: str) -> None:
        """Stop offering a result to a site. If that cannot be saved, it is offered again after a restart."""
        if run not in self.owed_to(site):
            return
        with self._lock, suppress(StorageError):
            self._owed[site] -= {run}
            with self._database.transaction() as database:
                database.execute("DELETE FROM owed WHERE site = ? AND run = ?", (site, run))
                database.execute("DELETE FROM steps WHERE run NOT IN (SELECT run FROM owed)")
