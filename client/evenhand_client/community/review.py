"""What a file's owner is told about its odd rows. It is all exact, so none of it may leave the community."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from evenhand_client.community.columns import ResidentColumns
from evenhand_client.community.residents import Residents
from evenhand_core.errors import InputError, suggest
from evenhand_core.planning.conditions import Condition
from evenhand_core.planning.question import Question
from evenhand_core.tables import Table
from evenhand_core.tables.faults import Fault

_FEW_ROWS, _FEW_SHARE = 10, 0.01


def notes(communities: Sequence[Residents], question: Question) -> tuple[str, ...]:
    """List what was assumed about odd rows, and then each community's faults."""
    weight = np.concatenate([it.weight for it in communities])
    counts: Counter[str] = Counter()
    for community in communities:
        counts.update(community.assumptions)
    excess = np.maximum(weight - (question.max_weight or np.inf), 0)
    if excess.any():
        capped = (
            f"a weight above the cap, and their excess is {excess.sum() / weight.sum():.1%} of all residents"
        )
        counts[capped] = int((excess > 0).sum())
    assumed = [f"{rows:,} of {len(weight):,} rows have {what}." for what, rows in counts.items() if rows]
    return (*assumed, *(describe(fault, it.name) for it in communities for fault in it.faults))


def describe(fault: Fault, table: str) -> str:
    return f"Some rows of {table} have {fault.problem}. {fault.outcome} {_details(fault)}"


def absent_values(
    tables: Sequence[Table], communities: Sequence[ResidentColumns], conditions: Iterable[Condition]
) -> dict[tuple[str, str], str]:
    """Find each (column, value) that conditions name and no row has, with a sentence on what rows have."""
    absent = {}
    for column, value in ((it.column, value) for it in conditions for value in it.values):
        if not any(it.meets(Condition(column=column, values=(value,))).any() for it in communities):
            found = (spelling for table in tables for spelling in table.column(column).spellings().values())
            absent[column, value] = suggest(value, found)
    return absent


def require_usable(residents: Residents, question: Question) -> None:
    """Refuse a file that is misread as a whole, before any privacy is spent on it.

    This is for the owner's own commands. A service under privacy must not call it, since a refusal would tell
    the planner something about the rows.
    """
    require_few_faults(residents.faults, residents.name, len(residents.weight), question)
    if (column := question.income_column) and np.isnan(residents.income).all():
        raise InputError(f"{residents.name} has no figure at all in the income column {column!r}.")
    if question.income_ratio and len(residents.income) > _FEW_ROWS and np.nanmax(residents.income) < 0.5:
        raise InputError(
            f"In {residents.name}, {column!r} is never 50 or more, so it does not look like a percentage of "
            "the poverty line. Write 250 for an income of 2.5 times the line."
        )
    if not residents.weight.any():
        raise InputError(f"Every weight {question.weight!r} in {residents.name} is zero.")


def require_few_faults(faults: Iterable[Fault], table: str, rows: int, question: Question) -> None:
    """Refuse any fault without privacy, and under it one that is too common to be a slip in a few rows."""
    tolerated = 0 if question.no_privacy else min(max(_FEW_ROWS, _FEW_SHARE * rows), max(rows / 2, 1))
    for fault in faults:
        if fault.rows > tolerated:
            raise InputError(f"Some rows of {table} have {fault.problem}.", private=_details(fault))


def _details(fault: Fault) -> str:
    return (
        f"They number {fault.rows:,}, and the first is row {fault.first:,} below the header. {fault.remedy}"
    )
