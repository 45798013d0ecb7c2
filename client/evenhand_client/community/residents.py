"""A community's rows, as the three numbers for each resident that a question needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand_client.community.columns import ResidentColumns
from evenhand_core.planning.grid import Floats
from evenhand_core.planning.job import Question
from evenhand_core.tables import fold
from evenhand_core.tables.faults import LEFT_OUT, Fault, faults_at
from evenhand_core.tables.no_data import may_be_codes, never_amounts
from evenhand_core.tables.truth import TRUTHS

UNKNOWN_GROUP = -1

_MAX_WEIGHT = 1e9
_MAX_HOUSEHOLD = 1e6


@dataclass(frozen=True)
class Residents:
    name: str
    group: NDArray[np.intp]
    """An index into the question's `group_names`, or `UNKNOWN_GROUP`."""
    income: Floats
    """In poverty lines, so that a resident's need is max(1 − income, 0). NaN if there is no figure."""
    weight: Floats
    assumptions: Mapping[str, int]
    """How many rows needed each ordinary assumption, such as that a loss is no income."""
    faults: Sequence[Fault]
    """The rows that the owner should correct."""

    @property
    def need(self) -> float:
        """The true need in poverty lines, with no cap on weights."""
        return float(np.nansum(self.weight * np.maximum(1 - self.income, 0)))


def residents_of(columns: ResidentColumns, question: Question) -> Residents:
    """Work out each resident's numbers from that row alone, and never fail. Privacy rests on both."""
    coded = never_amounts(columns.income)
    income, size, weight = np.where(coded, np.nan, columns.income), columns.household_size, columns.weight
    bad_size = (size < 1) | (size > _MAX_HOUSEHOLD) | (size % 1 > 0)
    bad_weight = ~((weight >= 0) & (weight <= _MAX_WEIGHT))
    group = _groups(columns, question)
    assumptions = {
        "a negative income, counted as zero": int((income < 0).sum()),
        "no income figure, and so no need": int(np.isnan(columns.income).sum()),
        f"a no-data code such as {columns.income[coded][:1].sum():.15g} for income, and so no need": int(
            coded.sum()
        ),
        "no household size, counted as living alone": int(np.isnan(size).sum()),
        "no group, counted as half advantaged": int((group == UNKNOWN_GROUP).sum()),
    }
    faults = [
        *columns.faults,
        *faults_at(
            columns.positions[bad_size],
            f"a {question.household_size!r} that is not a whole number from 1",
            "It counts as living alone.",
            'Correct it, or pass it to --missing if it means "no value".',
        ),
        *faults_at(
            columns.positions[bad_weight],
            f"a weight {question.weight!r} that is missing, negative or huge",
            LEFT_OUT,
            "Correct it.",
        ),
    ]
    income_in_lines = _in_poverty_lines(income, np.where(bad_size | np.isnan(size), 1, size), question)
    faults += _likely_code(income, columns.positions, question)
    return Residents(
        columns.name, group, income_in_lines, np.where(bad_weight, 0, weight), assumptions, faults
    )


def is_among(named: str, values: Iterable[str]) -> bool:
    """Whether a value that a question names matches any of a file's folded `values`."""
    return _meaning(fold(named)) in map(_meaning, values)


def _meaning(value: str) -> str | bool:
    """What a folded value is matched by. 1, yes and true are alike, but a code such as F or N is itself."""
    return TRUTHS[value] if value in ("1", "yes", "true", "0", "no", "false") else value


def _groups(columns: ResidentColumns, question: Question) -> NDArray[np.intp]:
    if not question.sensitive:
        return np.zeros(len(columns.positions), dtype=np.intp)
    named = {_meaning(fold(value)): index for index, value in enumerate(question.groups, 1)}
    named |= {_meaning(fold(value)): 0 for value in question.advantaged}
    places = [named.get(_meaning(value), len(question.group_names) - 1) for value in columns.group_values]
    return np.array([*places, UNKNOWN_GROUP], dtype=np.intp)[columns.group_codes]


def _in_poverty_lines(income: Floats, size: Floats, question: Question) -> Floats:
    """Scale incomes so that each member of a household carries an equal share of its shortfall."""
    listed = np.minimum(size, len(question.poverty_line))
    line = np.array(question.poverty_line)[listed.astype(np.intp) - 1] + (size - listed) * question.line_step
    own_shortfall = (line - np.maximum(income, 0)) / size
    return np.asarray(np.maximum(1 - own_shortfall / question.line, 0))


def _likely_code(income: Floats, positions: NDArray[np.int64], question: Question) -> list[Fault]:
    """Describe the commonest loss that could be a code for "no value", such as -1, if it is common."""
    values, counts = np.unique(income[may_be_codes(income)], return_counts=True)
    if counts.max(initial=0) < max(3, len(income) / 100):
        return []
    code = values[counts.argmax()]
    return faults_at(
        positions[income == code],
        f"the same loss in {question.income!r}, which looks like a no-data code",
        "It counts as an income of zero.",
        f"Pass --missing={code:.15g} if it is one, and else write 0 in its place.",
    )
