"""Columns that say who a row is about, such as record numbers and names, also where they repeat."""

import re
from collections.abc import Sequence

import numpy as np

from evenhand.drafting.listing import COMMON
from evenhand.drafting.pooled import Pooled
from evenhand_core.tables.text import loosely
from evenhand_core.training import Ints

_MANY = 20
"""A column with fewer distinct values identifies nobody."""
_MOST_ROWS_EACH = 60
"""Values that typically have more rows are places or kinds, unless the header says that they are people."""
_NUMBERING = re.compile(r"(^| )(id|uuid|guid|key|index|no|nr|num|number|ref|unnamed.*)$|^id |^$")
_PEOPLE = (
    "patient|pat|pt|person|subject|subj|customer|cust|client|member|applicant|borrower|employee|student|user"
)
_OF_A_PERSON = re.compile(
    rf"^(({_PEOPLE}|full|medical record|record|account|acct) ?(id|no|nr|nbr|num|number|key|ref|code|name)?"
    r"|id|pid|name|mrn|ssn|nhs ?(no|number)?|e ?mail( address)?|(tele)?phone( number)?)$"
)
_PART_OF_A_NAME = re.compile(r"(^| )(first|last|sur|fore|given|family|middle|maiden) ?name$|^(first|last)$")


def words_of(header: str) -> str:
    """Return a header in lower case with spaces between its words, as "patient id" for PatientID."""
    return loosely(re.sub("(?<=[a-z])(?=[A-Z])", " ", header))


def is_identifier(column: Pooled, groups: Sequence[Pooled]) -> bool:
    """Say whether the column identifies rows or people. `groups` are the sensitive columns, if known."""
    if "date" in column.kinds or sum(len(it.cells) for it in column.columns.values()) < _MANY:
        return False
    header = words_of(column.name)
    if column.is_all_numbers:
        return _is_whole(column) and (_numbers_the_rows(column, header) or is_person(column, groups))
    sizes = column.holdings.rows
    mostly_rare = len(sizes) > sizes.sum() / 5 and sizes[sizes >= COMMON].sum() < sizes.sum() / 2
    named = len(sizes) >= _MANY and bool(_OF_A_PERSON.match(header) or _PART_OF_A_NAME.search(header))
    return (
        named
        or ("text" in column.kinds and mostly_rare and "number" not in column.kinds)
        or is_person(column, groups)
    )


def is_person(column: Pooled, groups: Sequence[Pooled]) -> bool:
    """Say whether the column's values repeat because one person has several rows.

    The sign is that a value's rows always share their group. Without groups to tell, the header must say so.
    """
    header = words_of(column.name)
    named = bool(_OF_A_PERSON.match(header))
    if _PART_OF_A_NAME.search(header) or (
        "number" in column.kinds and not (named or _looks_issued(column, header))
    ):
        return False
    sizes = column.holdings.rows
    if len(sizes) < _MANY or (np.median(sizes) > _MOST_ROWS_EACH and not named):
        return False
    # Sites may number their people alike, so only repeats within a site tell.
    holders = np.where(
        column.codes >= 0, column.codes.astype(np.int64) * len(column.tables) + column.sites, -1
    )
    agreements = [it for group in groups if (it := _agreement(holders, group.codes)) is not None]
    repeats = sizes[sizes > 1].sum() >= 0.05 * sizes.sum()
    return bool(repeats and (min(agreements) > 0.9 if agreements else named and _repeats_at_a_site(holders)))


def people_of(person: Pooled) -> Ints:
    """Number each row's person. A row with none is a person of its own."""
    return np.where(person.codes >= 0, person.codes, len(person.values) + np.arange(len(person.codes)))


def _agreement(holders: Ints, groups: Ints) -> float | None:
    """Return Cohen's kappa for the groups of successive rows of one holder, if there are enough to tell."""
    known = np.flatnonzero((holders >= 0) & (groups >= 0))
    order = known[np.argsort(holders[known], kind="stable")]
    same_holder = np.diff(holders[order]) == 0
    by_chance = ((np.bincount(groups[order]) / max(len(order), 1)) ** 2).sum()
    if same_holder.sum() * (1 - by_chance) < 10:
        return None
    return float(((np.diff(groups[order]) == 0)[same_holder].mean() - by_chance) / (1 - by_chance))


def _repeats_at_a_site(holders: Ints) -> bool:
    return bool(len(np.unique(holders[holders >= 0])) < 0.97 * (holders >= 0).sum())


def _is_whole(column: Pooled) -> bool:
    return not (column.distinct_numbers[0] % 1).any()


def _numbers_the_rows(column: Pooled, header: str) -> bool:
    """Say whether whole numbers are mostly different and named like an ID, or all different and close."""
    for cells in column.columns.values():
        rows, distinct = len(cells.codes), len(cells.cells)
        named = bool(_NUMBERING.search(header) or _OF_A_PERSON.match(header)) and distinct >= rows / 2
        if not named and not (distinct == rows >= 50 and np.ptp(cells.numbers()) < 20 * rows):
            return False
    return True


def _looks_issued(column: Pooled, header: str) -> bool:
    """Say whether numbers were handed out: named like an ID, counted off, or long and of one width."""
    if _NUMBERING.search(header) or not column.is_all_numbers:
        return bool(_NUMBERING.search(header))
    values, _ = column.distinct_numbers
    if len(values) < 50 or values[0] < 0 or not _is_whole(column):
        return False
    return bool(
        np.ptp(values) < 2 * len(values)
        or (values[0] >= 1e5 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}"))
    )
