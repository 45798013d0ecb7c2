"""A community's table, as the three numbers per resident that a question needs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evenhand_core.errors import InputError
from evenhand_core.planning.grid import Floats
from evenhand_core.planning.job import Question
from evenhand_core.tables import Table, fold

UNKNOWN_GROUP = -1


@dataclass(frozen=True)
class Residents:
    group: NDArray[np.intp]
    """An index into the question's `group_names`, or `UNKNOWN_GROUP`."""
    income: Floats
    """In poverty lines, so that a resident's need is max(1 − income, 0). NaN if there is no figure."""
    weight: Floats
    oddities: Mapping[str, int] = field(default_factory=dict)
    """How many rows needed each assumption."""

    @property
    def need(self) -> float:
        """The true need in poverty lines, with no cap on weights."""
        return float(np.nansum(self.weight * np.maximum(1 - self.income, 0)))


def read_residents(table: Table, question: Question) -> Residents:
    """Each resident's numbers depend on that row alone, which the privacy guarantee rests on."""
    income = table.column(question.income).numbers()
    if np.isnan(income).all():
        raise InputError(f"{table.name} has no figure at all in the income column {question.income!r}.")
    size, weight, group = _sizes(table, question), _weights(table, question), _groups(table, question)
    oddities = {
        "a negative income, counted as zero": int((income < 0).sum()),
        "no income figure, and so no need": int(np.isnan(income).sum()),
        "no household size, counted as living alone": int(np.isnan(size).sum()),
        "no group, counted as half advantaged": int((group == UNKNOWN_GROUP).sum()),
    }
    size = np.nan_to_num(size, nan=1)
    listed = np.minimum(size, len(question.poverty_line))
    line = np.array(question.poverty_line)[listed.astype(np.intp) - 1] + (size - listed) * question.line_step
    own_shortfall = (line - np.maximum(income, 0)) / size
    return Residents(group, np.maximum(1 - own_shortfall / question.line, 0), weight, oddities)


def notes(communities: Sequence[Residents], question: Question) -> tuple[str, ...]:
    """What was assumed about odd rows. It is exact, so it is for the files' owner alone."""
    weight = np.concatenate([it.weight for it in communities])
    counts = {what: sum(it.oddities[what] for it in communities) for what in communities[0].oddities}
    excess = np.maximum(weight - (question.max_weight or np.inf), 0)
    capped = f"a weight above the cap, which leaves out {excess.sum() / weight.sum():.1%} of residents"
    counts[capped] = int((excess > 0).sum())
    return tuple(f"{rows:,} of {len(weight):,} rows have {what}." for what, rows in counts.items() if rows)


def fingerprint(table: Table, question: Question) -> str:
    """Identifies the contents of the columns that the question reads."""
    digest = hashlib.sha256()
    for name in question.columns:
        if name == question.sensitive:
            codes, values = table.column(name).categories()
            digest.update(repr(values).encode() + codes.tobytes())
        else:
            digest.update(np.nan_to_num(table.column(name).numbers(), nan=-np.inf).tobytes())
    return digest.hexdigest()


def _groups(table: Table, question: Question) -> NDArray[np.intp]:
    if not question.sensitive:
        return np.zeros(table.rows, dtype=np.intp)
    named = {fold(value): index for index, value in enumerate(question.groups, 1)}
    named |= dict.fromkeys(map(fold, question.advantaged), 0)
    codes, values = table.column(question.sensitive).categories()
    other = len(question.group_names) - 1
    return np.array([*(named.get(value, other) for value in values), UNKNOWN_GROUP], dtype=np.intp)[codes]


def _sizes(table: Table, question: Question) -> Floats:
    if not question.household_size:
        return np.ones(table.rows)
    size = table.column(question.household_size).numbers()
    _refuse(
        table, (size < 1) | (size % 1 > 0), f"a {question.household_size!r} that is not a whole number from 1"
    )
    return size


def _weights(table: Table, question: Question) -> Floats:
    if not question.weight:
        return np.ones(table.rows)
    weight = table.column(question.weight).numbers()
    _refuse(
        table,
        ~((weight >= 0) & (weight <= 1e9)),
        f"a weight {question.weight!r} that is missing, negative or huge",
    )
    if not weight.any():
        raise InputError(f"Every weight {question.weight!r} in {table.name} is zero.")
    return weight


def _refuse(table: Table, rows: NDArray[np.bool_], what: str) -> None:
    if rows.any():
        first = table.positions[rows.argmax()]
        raise InputError(f"{table.name} has {what}.", private=f"The first is row {first:,} below the header.")
