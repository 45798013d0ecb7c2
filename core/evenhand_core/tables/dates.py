"""Written dates as days since 1970. A time is a fraction of a day, in UTC if it names a zone."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evenhand_core.tables.arrays import Arrow, matches, select, to_numpy
from evenhand_core.tables.notation import Notation, Readings

DAY_FIRST, MONTH_FIRST = "day", "month"

_EPOCH = date(1970, 1, 1)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?)?$"
_TIME = re.compile(
    r"(?:t|,? )([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?"
    r" ?(?:z|utc|([+-])(\d\d):?(\d\d)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_YEAR_AND_MONTH = re.compile(r"((?:19|20)\d\d)-(\d\d)")
_DAY_THEN_NAME = re.compile(
    r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ /-]?(?P<name>[a-z]+)[ ,./-]*(?P<year>\d{4}|\d\d)"
)
_NAME_THEN_DAY = re.compile(r"(?P<name>[a-z]+)\.?[ -](?P<day>\d\d?)(?:st|nd|rd|th)?,?[ -](?P<year>\d{4})")


def read_date(cell: str) -> Readings:
    """The value of a tidy, lower-case cell with the day first and with the month first."""
    time = _TIME.search(cell)
    readings = {}
    for order, (year, month, day) in _orders(cell[: time.start()] if time else cell).items():
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        with suppress(ValueError):
            days = (date(century + int(year), int(month), int(day)) - _EPOCH).days
            readings[order] = (days * 86_400 + (_seconds(time) if time else 0)) / 86_400
    return readings


def _orders(text: str) -> dict[str, tuple[str, str, str]]:
    if parts := _YEAR_LAST.fullmatch(text):
        first, mark, second, year = parts.groups()
        if mark == ".":  # Nobody who writes dots puts the month first.
            return {DAY_FIRST: (year, second, first)}
        return {DAY_FIRST: (year, second, first), MONTH_FIRST: (year, first, second)}
    if parts := _YEAR_FIRST.fullmatch(text):
        fields = (parts[1], parts[3], parts[4])
    elif parts := _YEAR_AND_MONTH.fullmatch(text):
        fields = (parts[1], parts[2], "1")
    elif (parts := _DAY_THEN_NAME.fullmatch(text) or _NAME_THEN_DAY.fullmatch(text)) and parts[
        "name"
    ] in _MONTHS:
        fields = (parts["year"], _MONTHS[parts["name"]], parts["day"])
    else:
        return {}
    return {DAY_FIRST: fields, MONTH_FIRST: fields}


def _seconds(time: re.Match[str]) -> float:
    hour, minute, second, half, sign, zone_hour, zone_minute = time.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    zone = int(f"{sign}1") * (int(zone_hour or 0) * 60 + int(zone_minute or 0))
    return (hours * 60 + int(minute) - zone) * 60 + float(second or 0)


def _read_plain(cells: Arrow) -> tuple[NDArray[np.float64], set[str]]:
    plain = matches(cells, _ISO)
    values = np.full(len(cells), np.nan)
    with suppress(pa.ArrowInvalid):  # A 30 February: reading one by one will name it.
        values[plain] = to_numpy(select(cells, plain).cast(pa.timestamp("us")).cast(pa.int64())) / 86_400e6
    return values, set()


DATE = Notation(
    noun="date",
    conventions=(DAY_FIRST, MONTH_FIRST),
    read=read_date,
    read_plain=_read_plain,
    example="2024-01-31",
    choices="the day first and the month first",
    remedy="--day-first or --month-first",
)
