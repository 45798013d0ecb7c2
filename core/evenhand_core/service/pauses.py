"""How long a job waits for a fault of storage, such as a full disk, to pass."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from evenhand_core.errors import StorageError
from evenhand_core.service.logs import audit

RETRY_SECONDS = 1
FAULT_SECONDS = 30
"""After this the job stops, so that the next one can run."""
SUBMIT_AGAIN = "Once that is settled, submit the job again to resume it."


def audit_pause(state: Path, fault: StorageError, **place: object) -> None:
    """Put a data holder's fault in its audit log, unless that is on the disk at fault."""
    with suppress(StorageError):
        audit(state, "paused", **place, sent=str(fault))


class Pauses:
    """The faults that participants report while a hub waits for them. Each is repeated until it passes."""

    def __init__(self) -> None:
        self._causes: dict[str, str] = {}
        self._since: dict[str, float] = {}

    def hear(self, name: str, cause: str) -> bool:
        """Note a participant's fault, and return whether it has lasted too long."""
        self._causes[name] = cause[:1000]
        return time.monotonic() - self._since.setdefault(name, time.monotonic()) >= FAULT_SECONDS

    def forget(self, name: str) -> None:
        self._causes.pop(name, None)
        self._since.pop(name, None)

    def describe(self, names: Collection[str]) -> str:
        """Name the first few faults among these participants, if there are any."""
        paused = sorted(name for name in self._causes if name in names)
        return " ".join(f"Paused at {name}: {self._causes[name]}" for name in paused[:5])
