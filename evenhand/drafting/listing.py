"""Which of a column's values a job may list. The job is public, so only those that many people have."""

from collections import Counter
from itertools import combinations

import numpy as np

from evenhand.drafting.pooled import Pooled
from evenhand_core.training import Ints
from evenhand_core.training.encoding import MAX_KNOTS

COMMON = 10
"""A value of fewer people could identify one, so it is never listed. Half as many do among under 1,000."""
MOST_CATEGORIES = 500
MOST_COMMON_VALUES = 128


def categories_of(column: Pooled, people: Ints | None, *, keep_rare: bool = False) -> tuple[str, ...]:
    """Return the values to list, as the files spell them. `people` numbers each row's person, if known."""
    codes = range(len(column.values)) if keep_rare else _common(column.codes, column.sites, people)
    listed, spellings = sorted(column.values[code] for code in codes[:MOST_CATEGORIES]), column.spellings()
    return tuple(spellings[value] for value in listed)


def spelling_clash(column: Pooled) -> str:
    """Return a sentence if two sites seem to spell the column's values differently."""
    common = _common(column.codes, column.sites, None)[:MOST_CATEGORIES]
    held = np.zeros((len(column.tables), len(column.values) + 1), bool)
    held[column.sites, column.codes] = True
    by_site = {
        table.name: {column.values[code] for code in common if has[code]}
        for table, has in zip(column.tables, held, strict=True)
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
    present = ~np.isnan(column.numbers)
    values, codes, rows = np.unique(column.numbers[present], return_inverse=True, return_counts=True)
    if len(codes) < 5000 or len(values) <= MAX_KNOTS or has_even_steps(values.tolist()):
        return ()
    common = _common(codes, column.sites[present], None if people is None else people[present])[
        :MOST_COMMON_VALUES
    ]
    if not common or rows[common[1:]].sum() < 0.6 * (len(codes) - rows[common[0]]):
        return ()
    return tuple(values[common].tolist())


def has_even_steps(rising: list[float]) -> bool:
    steps = Counter(np.diff(rising).round(6).tolist())
    return max(steps.values()) > steps.total() / 3


def _common(codes: Ints, sites: Ints, people: Ints | None) -> list[int]:
    """Return the codes that may stand in a public file, commonest first."""
    present, size = codes >= 0, int(codes.max(initial=0)) + 1
    codes, sites = codes[present].astype(np.int64), sites[present]
    of_people = codes if people is None else np.unique(people[present] * size + codes) % size
    counts = np.bincount(of_people, minlength=size)
    candidates = np.flatnonzero(counts >= (COMMON if len(of_people) >= 1000 else COMMON // 2))
    holders = np.zeros((size, int(sites.max(initial=0)) + 1), bool)
    holders[codes, sites] = True
    # A value that one site alone holds is listed only if it is plainly no individual's.
    shared = (holders[candidates].sum(1) >= min(2, holders.any(0).sum())) | (
        counts[candidates] >= len(of_people) / 100
    )
    return sorted(candidates[shared].tolist(), key=lambda code: -counts[code])
