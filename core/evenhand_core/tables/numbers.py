"""Written numbers: 1,234.5 or 1.234,5 or 1 234,5, with currency, percent and accountants' signs."""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand_core.tables.arrays import Arrow, matches, select, to_numpy
from evenhand_core.tables.bounds import bound_in
from evenhand_core.tables.durations import read_duration
from evenhand_core.tables.notation import Notation, Readings

PLAIN = r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?$"
COULD_BE_THOUSANDS = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"
_CURRENCY = re.compile(r"^([(+-]?) ?(?:us\$|[$€£¥₹]|usd|eur|gbp|chf) ?| ?(?:[$€£¥₹]|usd|eur|gbp|chf)(\)?)$")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}}"
    return re.compile(rf"(?=.?\d)({grouped}|\d*)(?:{decimal}(\d+))?(e[+-]?\d+)?", re.ASCII)


_GRAMMARS = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}


def read_number(cell: str) -> Readings:
    """The value of a tidy, lower-case cell under each decimal mark.

    12% is 0.12, a top or bottom code is its bound, and a duration is its seconds.
    """
    if readings := _read_amount(cell):
        return readings
    if bound := bound_in(cell):
        return _read_amount(bound)
    seconds = read_duration(cell)
    return {} if seconds is None else dict.fromkeys(_GRAMMARS, seconds)


def _read_amount(cell: str) -> Readings:
    text = _CURRENCY.sub(r"\1\2", cell.replace("−", "-").replace("–", "-").removesuffix("."))
    sign, divisor = 1, 1
    if text.startswith("(") and text.endswith(")"):
        sign, text = -1, text[1:-1]
    elif text.startswith("-") or text.endswith("-"):
        sign, text = -1, text[1:] if text[0] == "-" else text[:-1]
    else:
        text = text.removeprefix("+")
    if text.endswith("%"):
        divisor, text = 100, text[:-1]
    readings = {}
    for mark, grammar in _GRAMMARS.items():
        if parts := grammar.fullmatch(text.strip()):
            whole = re.sub(r"\D", "", parts[1])
            value = sign * float(f"0{whole}.{parts[2] or 0}{parts[3] or ''}") / divisor
            if math.isfinite(value):
                readings[mark] = value
    if len(set(readings.values())) > 1 and "," in text and cell.lstrip("(-").startswith(("$", "£")):
        del readings[","]
    return readings


def _read_plain(cells: Arrow) -> tuple[NDArray[np.float64], set[str]]:
    plain = matches(cells, PLAIN)
    pointed = plain & to_numpy(pc.match_substring(cells, "."))
    proves_point = bool(pointed.any()) and not matches(select(cells, pointed), COULD_BE_THOUSANDS).all()
    if not proves_point:
        plain = plain & ~pointed
    values = np.full(len(cells), np.nan)
    values[plain] = to_numpy(select(cells, plain).cast(pa.float64()))
    values[np.isinf(values)] = np.nan
    return values, {"."} if proves_point else set()


NUMBER = Notation(
    noun="number",
    read=read_number,
    read_plain=_read_plain,
    example="1234.5",
    choices="decimal points and decimal commas",
    options={".": "--decimal .", ",": "--decimal ,"},
)
