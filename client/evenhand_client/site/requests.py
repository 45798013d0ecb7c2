"""The requests that a site could not answer without its owner, kept in its state for the owner to read."""

import shlex
from pathlib import Path

from evenhand_client.site.consent import Request
from evenhand_core.service.logs import audit, log
from evenhand_core.service.sums import request_file

MOST_REQUESTS = 100


class Inbox:
    def __init__(self, kit: Path, state: Path, data: Path) -> None:
        self._kit, self._state, self._data = kit, state, data
        self._latest: tuple[str, Request] | None = None

    def keep(self, run: str, request: Request) -> None:
        """Save a request and log the command that consents to it, once however often it is repeated."""
        path = self._state / request_file(run)
        if self._latest == (run, request) and path.exists():
            return
        request.write(path)
        self._latest = (run, request)
        for old in sorted(path.parent.glob("*.json"), key=lambda it: it.stat().st_mtime_ns)[:-MOST_REQUESTS]:
            old.unlink()
        audit(self._state, "lacked consent", run=run, cohort=request.job.sites)
        words = ["evenhand", "consent", path.absolute(), "--kit", self._kit.absolute()]
        log("needs consent", run=run, command=shlex.join(map(str, [*words, "--data", self._data.absolute()])))
