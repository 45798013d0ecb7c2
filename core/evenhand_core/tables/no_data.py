"""Numbers that surveys and databases write in place of a value, such as −666666666 or 999."""

import re

import numpy as np
from numpy.typing import NDArray

_CODE = re.compile(r"-?(?:([1-9])\1+|9+[5-8])|-3276[78]|-214748364[78]")
_NEVER_AN_AMOUNT = re.compile(r"-(?:([1-9])\1{2,}|9+[7-9])|9{6,}[7-9]|-3276[78]|-214748364[78]")


def never_amounts(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the codes that stand for no amount of money in any file. Each value is judged by itself.

    They are a minus and three or more equal digits, −97 to −99, −997 and so on, nines from 9999997 up, and
    the least integers of 16 and 32 bits.
    """
    candidates = np.unique(values[(values < 0) | (values > 9e6)]).tolist()
    return np.isin(values, [value for value in candidates if _NEVER_AN_AMOUNT.fullmatch(_digits(value))])


def may_be_codes(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the negative amounts that some files use as codes: −1 to −9, −11, −22 and so on, and vast ones."""
    return np.isin(values, [*range(-9, 0), *range(-99, 0, 11)]) | (values <= -100_000)


def repeated_codes(values: NDArray[np.float64]) -> list[float]:
    """Find the values of a column that repeat, look like a code, and lie apart from all its other values."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    repeated = distinct[counts > 1].tolist()
    suspects = [value for value in repeated if _CODE.fullmatch(_digits(value))]
    others = np.setdiff1d(distinct, suspects)
    if len(others) < 2:
        return []
    low, high = others[0], others[-1]
    reach = 2 * (high - low)
    return [value for value in suspects if value < 0 <= low or not low - reach <= value <= high + reach]


def _digits(value: float) -> str:
    """A value's digits. Those after the point count only in a row of nines, such as −999.9."""
    text = f"{value:.15g}"
    return text.replace(".", "") if re.fullmatch(r"-?9{2,}\.9+", text) else text
