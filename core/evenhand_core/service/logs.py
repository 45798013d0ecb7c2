"""Structured logs, one JSON object a line, and the audit log that a data holder keeps."""

import json
import os
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from evenhand_core.errors import EvenhandError
from evenhand_core.files import writing_to

AUDIT_LOG = "audit.jsonl"


def log(event: str, **fields: object) -> None:
    with suppress(OSError):  # A log on a full disk must not end its service.
        sys.stderr.write(_line(event, fields))


def audit(state: Path, event: str, **fields: object) -> None:
    """Append a whole line to `audit.jsonl`, or none. Call it first, so that nothing leaves unrecorded."""
    line = _line(event, fields).encode()
    with writing_to(state), (state / AUDIT_LOG).open("a+b", buffering=0) as file:
        end = file.tell()
        if end and os.pread(file.fileno(), 1, end - 1) != b"\n":  # A power cut tore the last line.
            line = b"\n" + line
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(end)
            raise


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
