"""Written dates as days since 1970. A time is a fraction of a day, in UTC if it names a zone."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evenhand_core.tables.arrays import Arrow, matches, select, to_numpy
from evenhand_core.tables.notation import Notation, Readings

DAY_FIRST, MONTH_FIRST = "day", "month"

_EPOCH = date(1970, 1, 1)
_CENTURY_DAYS = 36_525  # Between any day from 1901 to 1999 and the same day a century later.
_LATEST_SHORT_YEAR = date.today().year + 5
_FULL_YEAR = r"^[^:]*[0-9]{4}"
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
_YEAR = r"(?P<year>(?:1[89]|20)\d\d)"
_MONTH_FORMS = [
    re.compile(_YEAR + r"(?:-(?=\d\d)|[/.]|-?m)(?P<month>\d\d?)"),
    re.compile(r"(?P<month>\d\d?)[-/.]" + _YEAR),
    re.compile(r"(?P<month>[a-z]+)\.?(?:[-/ ]|, | ?['’])?(?P<year>(?:1[89]|20)?\d\d)"),
    re.compile(_YEAR + r"[-/ ]?(?P<month>[a-z]+)"),
]
_QUARTER_FORMS = [
    re.compile(_YEAR + r"[-/ ]?q(?P<quarter>[1-4])"),
    re.compile(r"q(?P<quarter>[1-4])[-/ ]?" + _YEAR),
]
_RANGE = re.compile(r"(\d{4})-(\d\d)-(\d\d)/\d{4}-\d\d-\d\d")
_DAY_THEN_NAME = re.compile(
    r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ /-]?(?P<name>[a-z]+)[ ,./-]*(?P<year>\d{4}|\d\d)"
)
_NAME_THEN_DAY = re.compile(
    r"(?P<name>[a-z]+)\.?[ -](?P<day>\d\d?)(?:st|nd|rd|th)?,?[ -](?P<year>\d{4}|\d\d)"
)


def read_date(cell: str) -> Readings:
    """The value of a tidy, lower-case cell with the day first and with the month first.

    A month, a quarter or a week is its first day. A two-digit year is the latest that is at most five
    years ahead.
    """
    time = _TIME.search(cell)
    readings = {}
    for order, (year, month, day) in _orders(cell[: time.start()] if time else cell).items():
        century = 0 if len(year) == 4 else 2000 if 2000 + int(year) <= _LATEST_SHORT_YEAR else 1900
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
    fields = _year_month_day(text)
    return {DAY_FIRST: fields, MONTH_FIRST: fields} if fields else {}


def _year_month_day(text: str) -> tuple[str, str, str] | None:
    """The parts of a date whose form leaves no doubt about their order."""
    if parts := _YEAR_FIRST.fullmatch(text):
        return parts[1], parts[3], parts[4]
    if parts := _RANGE.fullmatch(text):
        return parts[1], parts[2], parts[3]
    for form in (_DAY_THEN_NAME, _NAME_THEN_DAY):
        if (parts := form.fullmatch(text)) and parts["name"] in _MONTHS:
            return parts["year"], _MONTHS[parts["name"]], parts["day"]
    for form in _MONTH_FORMS:
        if (parts := form.fullmatch(text)) and (parts["month"].isdecimal() or parts["month"] in _MONTHS):
            return parts["year"], _MONTHS.get(parts["month"], parts["month"]), "1"
    for form in _QUARTER_FORMS:
        if parts := form.fullmatch(text):
            return parts["year"], str(3 * int(parts["quarter"]) - 2), "1"
    return None


def in_nearest_century(
    cells: Arrow, days: NDArray[np.float64], known: Sequence[float]
) -> NDArray[np.float64]:
    """Move each date whose cell has a two-digit year to the century that is nearest to the `known` dates."""
    low, high = min(known), max(known)
    first, turn, last = ((date(year, 1, 1) - _EPOCH).days for year in (1901, 2001, 2069))

    def distance(dates: NDArray[np.float64]) -> NDArray[np.float64]:
        # New rows are more often later than the known ones than earlier.
        return np.asarray(4 * np.maximum(low - dates, 0) + np.maximum(dates - high, 0))

    other = np.where(days < turn, days + _CENTURY_DAYS, days - _CENTURY_DAYS)
    nearer = (distance(other) < distance(days)) & (other >= first) & (other <= max(last, high))
    return np.where(nearer & ~matches(cells, _FULL_YEAR), other, days) if nearer.any() else days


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
    read=read_date,
    read_plain=_read_plain,
    example="2024-01-31",
    choices="the day first and the month first",
    options={DAY_FIRST: "--day-first", MONTH_FIRST: "--month-first"},
)
