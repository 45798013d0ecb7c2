"""Lengths of time, written as pandas, Python or ISO 8601 write them, and read as seconds."""

import re

DAY_SECONDS = 86_400
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_DAYS_AND_CLOCK = re.compile(
    r"(?:(?P<days>[+-]?\d{1,9}) days?,? ?)?(?:(?P<sign>[+-]?)(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d):"
    r"(?P<seconds>[0-5]\d(?:\.\d+)?))?"
)
_ISO = re.compile(
    r"p(?:(?P<days>-?\d{1,9})d)?t(?=\d)(?:(?P<hours>\d{1,9})h)?(?:(?P<minutes>\d{1,9})m)?"
    r"(?:(?P<seconds>\d{1,12}(?:\.\d+)?)s)?"
)


def read_duration(cell: str) -> float | None:
    """The seconds in a tidy, lower-case cell such as "2 days 03:00:00", or None if it is no duration."""
    if not cell or not (match := _DAYS_AND_CLOCK.fullmatch(cell) or _ISO.fullmatch(cell)):
        return None
    parts = match.groupdict("0")
    clock = int(parts["hours"]) * 3600 + int(parts["minutes"]) * 60 + float(parts["seconds"])
    return int(parts["days"]) * DAY_SECONDS + (-clock if parts.get("sign") == "-" else clock)


def write_duration(ticks: int, per_second: int) -> str:
    """Spell a duration as pandas does in a CSV file, in the same way whatever the length of a tick."""
    seconds, nanoseconds = divmod(ticks * (10**9 // per_second), 10**9)
    days, seconds = divmod(seconds, DAY_SECONDS)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    fraction = f".{nanoseconds:09}".removesuffix("000") if nanoseconds else ""
    return f"{days} days {'+' if days < 0 else ''}{clock}{fraction}"
