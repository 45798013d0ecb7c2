"""What a file's owner is told about its odd rows. It is all exact, so none of it may leave the community."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from evenhand_client.community.residents import Residents
from evenhand_core.errors import InputError
from evenhand_core.planning.job import Question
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
        capped = f"a weight above the cap, which leaves out {excess.sum() / weight.sum():.1%} of residents"
        counts[capped] = int((excess > 0).sum())
    assumed = [f"{rows:,} of {len(weight):,} rows have {what}." for what, rows in counts.items() if rows]
    return (*assumed, *(describe(fault, it.name) for it in communities for fault in it.faults))


def describe(fault: Fault, table: str) -> str:
    return f"Some rows of {table} have {fault.problem}. {fault.outcome} {_details(fault)}"


def require_usable(residents: Residents, question: Question) -> None:
    """Refuse a file that is misread as a whole, before any privacy is spent on it.

    This is for the owner's own commands. A service under privacy must not call it, since a refusal would tell
    the planner something about the rows.
    """
    require_few_faults(residents.faults, residents.name, len(residents.weight), question)
    if np.isnan(residents.income).all():
        raise InputError(f"{residents.name} has no figure at all in the income column {question.income!r}.")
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
