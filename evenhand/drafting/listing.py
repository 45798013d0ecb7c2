"""Which of a column's values a job may list. The job is public, so only those that many people have."""

from collections import Counter
from itertools import combinations

import numpy as np

from evenhand.drafting.pooled import Holdings, Pooled
from evenhand_core.training import Ints
from evenhand_core.training.encoding import MAX_KNOTS

COMMON = 10
"""A value of fewer people could identify one, so it is never listed. Half as many do among under 1,000."""
MOST_CATEGORIES = 500
MOST_COMMON_VALUES = 128


def categories_of(column: Pooled, people: Ints | None, *, keep_rare: bool = False) -> tuple[str, ...]:
    """Return the values to list, as the files spell them. `people` numbers each row's person, if known."""
    counts = column.holdings.rows if people is None else _people_with(column.codes, people)
    codes = range(len(column.values)) if keep_rare else _common(counts, column.holdings)
    listed, spellings = sorted(column.values[code] for code in codes[:MOST_CATEGORIES]), column.spellings()
    return tuple(spellings[value] for value in listed)


def spelling_clash(column: Pooled) -> str:
    """Return a sentence if two sites seem to spell the column's values differently."""
    common = _common(column.holdings.rows, column.holdings)[:MOST_CATEGORIES]
    by_site = {
        name: {column.values[code] for code in set(common).intersection(held.tolist())}
        for name, held in column.holdings.by_site.items()
    }
    for (first, own), (second, theirs) in combinations(by_site.items(), 2):
        if min(len(own), len(theirs)) > 1 and own.isdisjoint(theirs):
            spellings = column.spellings()
            return (
                f"{first} and {second} share no value of {column.name!r}: one has {spellings[min(own)]!r}, "
                f"the other {spellings[min(theirs)]!r}."
            )
    return ""


def common_values_of(column: Pooled, people: Ints | None) -> tuple[float, ...]:
    """Return the values of a number that mostly repeats irregular ones, as tariffs do.

    Values in even steps, such as ages, are a quantity, and slots for them would add only noise.
    """
    if column.most_cells > 10 * MOST_COMMON_VALUES:
        return ()
    values, holdings = column.distinct_numbers
    counts = rows = holdings.rows
    if rows.sum() < 5000 or len(values) <= MAX_KNOTS or has_even_steps(values.tolist()):
        return ()
    if people is not None:
        codes = np.where(np.isnan(column.numbers), -1, np.searchsorted(values, column.numbers))
        counts = _people_with(codes, people)
    common = _common(counts, holdings)[:MOST_COMMON_VALUES]
    if not common or rows[common[1:]].sum() < 0.6 * (rows.sum() - rows[common[0]]):
        return ()
    return tuple(values[common].tolist())


def has_even_steps(rising: list[float]) -> bool:
    steps = Counter(np.diff(rising).round(6).tolist())
    return max(steps.values()) > steps.total() / 3


def _people_with(codes: Ints, people: Ints) -> Ints:
    """Count the people behind each code, given each row's code and person."""
    present, size = codes >= 0, int(codes.max(initial=0)) + 1
    return np.bincount(
        np.unique_counts(people[present].astype(np.int64) * size + codes[present]).values % size
    )


def _common(counts: Ints, holdings: Holdings) -> list[int]:
    """Return the codes that may stand in a public file, commonest first. `counts` are of their people."""
    held = [it for it in holdings.by_site.values() if len(it)]
    if not held:
        return []
    # A value that one site alone holds is listed only if it is plainly no individual's.
    is_shared = (np.bincount(np.concatenate(held)) >= min(2, len(held))) | (counts >= counts.sum() / 100)
    is_common = counts >= (COMMON if counts.sum() >= 1000 else COMMON // 2)
    return sorted(np.flatnonzero(is_common & is_shared).tolist(), key=lambda code: -counts[code])
