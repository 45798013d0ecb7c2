"""Top and bottom codes, such as "> 89" or "1939 or earlier". Each is read as the number that it names."""

import re

import numpy as np
from numpy.typing import NDArray

_BEFORE = (
    r"[<>]=?|=[<>]|[≤≥⩽⩾≦≧]|(?:under|over|above|below|before|after|up to|at least|at most|"
    r"(?:less|fewer|more|greater|older|younger) than(?: or equal to)?)(?= )"
)
_AFTER = (
    r"\+|plus|(?:years? )?(?:or|and|&) "
    r"(?:more|less|fewer|over|under|above|below|up|higher|lower|greater|older|younger|earlier|later|before|after)"
)
_BOUND = re.compile(rf"(?:{_BEFORE}) ?(.+)|(.*[\d%]) ?(?:{_AFTER})")
_YEARS = (1800, 2100)


def bound_in(cell: str) -> str | None:
    """The number's text in a tidy, lower-case top or bottom code, or None for any other cell."""
    match = _BOUND.fullmatch(cell)
    return match and (match[1] or match[2])


def open_ends(
    values: NDArray[np.float64], dashed: NDArray[np.bool_], counts: NDArray[np.intp]
) -> NDArray[np.bool_] | None:
    """Find the cells in which a final dash means "and beyond", as in "1939-", and is no accountant's minus.

    Each argument has an entry for each distinct cell of a column, and `values` takes the dash for a minus.
    The result is None if the column does not show which is meant.
    """
    sizes, others = -values[dashed], values[~dashed & ~np.isnan(values)]
    if _are_years(sizes).all() and _are_years(others).sum() >= 0.9 * len(others):
        return dashed
    if np.ptp(sizes) == 0 and counts[dashed].sum() > 1 and len(others) > 2 and others.min() >= 0:
        if sizes[0] <= others.min():
            return dashed
        if sizes[0] >= others.max():
            return None
    return np.zeros_like(dashed)


def _are_years(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray((values >= _YEARS[0]) & (values <= _YEARS[1]) & (values % 1 == 0))
