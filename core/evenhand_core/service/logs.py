"""Structured logs, one JSON object a line, and the audit log that a data holder keeps."""

import json
import os
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

from evenhand_core.errors import EvenhandError


def log(event: str, **fields: object) -> None:
    sys.stderr.write(_line(event, fields))


def audit(state: Path, event: str, **fields: object) -> None:
    """Append to `audit.jsonl`. Call it before sending, so that nothing leaves unrecorded."""
    with (state / "audit.jsonl").open("a", encoding="utf-8") as file:
        file.write(_line(event, fields))
        file.flush()
        os.fsync(file.fileno())


def shareable(error: Exception) -> EvenhandError:
    """What may be logged or sent of an error. A library's own message could quote a record."""
    if isinstance(error, EvenhandError):
        return error
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    where = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return EvenhandError(f"Unexpected {type(error).__name__} at {where}.")


def _line(event: str, fields: dict[str, object]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": time, "event": event, **fields}, default=str) + "\n"
