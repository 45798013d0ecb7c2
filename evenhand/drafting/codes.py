"""Columns of digits that are codes and no quantities, such as postcodes and diagnoses."""

import re

import numpy as np

from evenhand.drafting.identifiers import words_of
from evenhand.drafting.listing import COMMON, has_even_steps
from evenhand.drafting.pooled import Pooled
from evenhand_core.tables.arrays import matches

_NAMED_SO = re.compile(
    r"(^| )(code|cd|id|zip|zipcode|postcode|postal|plz|fips|puma|tract|naics|nace|sic|icd|drg|cpt|dx|diag"
    r"|diagnosis) ?\d*$"
)
_LEADING_ZERO = r"^\s*0[0-9]+\s*$"
_LETTER_THEN_DIGIT = r"^\s*[A-Za-z][0-9]{1,5}[0-9A-Za-z.]*\s*$"


def holds_codes(column: Pooled) -> bool:
    """Say whether a column that mostly reads as numbers is one of categories."""
    cells = [it.cells for it in column.columns.values()]
    if sum(matches(it, _LETTER_THEN_DIGIT).sum() for it in cells) >= 2 or _NAMED_SO.search(
        words_of(column.name)
    ):
        return True
    if not column.is_all_numbers or column.most_cells > sum(it.rows for it in column.tables) / 2:
        return False
    is_padded = any(matches(it, _LEADING_ZERO).any() for it in cells)
    values, (rows, _) = column.distinct_numbers
    if (values % 1).any() or values[0] < 0 or rows[rows >= COMMON].sum() < rows.sum() / 2:
        return False  # Amounts are padded too, but seldom repeat.
    if is_padded:
        told_apart = len(column.values) > len(values)  # As 0117 and 117 are.
        return told_apart or len(values) < 2 or values[-1] >= 100 or not has_even_steps(values.tolist())
    # Scattered numbers of one width, and none of the round ones that prices and limits are.
    one_width = values[0] >= 1000 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    is_round = np.isin(values % 10, [0, 5, 9]).mean() > 0.6
    return bool(
        one_width
        and len(values) > 12
        and rows.min() >= 2
        and not is_round
        and not has_even_steps(values.tolist())
    )
