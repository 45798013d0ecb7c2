"""A sign of life for services that open no port: the time on the lock file in the state folder."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from evenhand_core.errors import UnreachableError
from evenhand_core.service.state import LOCK

_BEAT_SECONDS, _STALE_SECONDS = 5, 60


def beat(state: Path) -> NoReturn:
    """Renew the time for ever. That needs no free space."""
    while True:
        with suppress(OSError):
            os.utime(state / LOCK)
        time.sleep(_BEAT_SECONDS)


def require_heartbeat(state: Path) -> None:
    """Raise unless the folder's service has run, and reached its disk, within the last minute."""
    with suppress(OSError):
        if time.time() - (state / LOCK).stat().st_mtime < _STALE_SECONDS:
            return
    raise UnreachableError(f"No service has shown a sign of life in {state} for {_STALE_SECONDS} s.")
