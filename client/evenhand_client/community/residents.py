"""A community's rows, as what a question needs to know of each resident."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand_client.community.columns import ResidentColumns
from evenhand_core.planning.conditions import Condition, Conditions
from evenhand_core.planning.noisy import Floats
from evenhand_core.planning.question import Attribute, Question
from evenhand_core.planning.variables import income_edges
from evenhand_core.tables.faults import LEFT_OUT, Fault, faults_at
from evenhand_core.tables.no_data import may_be_codes, never_amounts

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
    band: NDArray[np.intp]
    """The category of the income variable."""
    counted: NDArray[np.bool_]
    """Shape (counts, rows): whether each row is in each of the question's counts."""
    attributes: Sequence[NDArray[np.intp]]
    """For each of the question's attributes, each row's category."""
    assumptions: Mapping[str, int]
    """How many rows needed each ordinary assumption, such as that a loss is no income."""
    faults: Sequence[Fault]
    """The rows that the owner should correct."""

    @property
    def need(self) -> float:
        """The true need in poverty lines, with no cap on weights."""
        return float(np.nansum(self.weight * np.maximum(1 - self.income, 0)))

    @property
    def combination(self) -> NDArray[np.intp]:
        """The category of the counts variable, which has a bit for each count that a row is in."""
        return np.asarray(2 ** np.arange(len(self.counted)) @ self.counted, np.intp)


def residents_of(columns: ResidentColumns, question: Question) -> Residents:
    """Work out each resident's numbers from that row alone, and never fail. Privacy rests on both."""
    as_read, size, weight = map(
        columns.as_read, (question.income_column, question.household_size, question.weight)
    )
    coded = never_amounts(as_read)
    income = np.where(coded, np.nan, as_read)
    bad_size = (size < 1) | (size > _MAX_HOUSEHOLD) | (size % 1 > 0)
    bad_weight = ~((weight >= 0) & (weight <= _MAX_WEIGHT))
    group = _groups(columns, question)
    assumptions = {
        "a negative income, counted as zero": int((income < 0).sum()),
        "no income figure, and so no need": int(np.isnan(as_read).sum()),
        f"a no-data code such as {as_read[coded][:1].sum():.15g} for income, and so no need": int(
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
    faults += _empty_columns(columns, question)
    counted = [_meets_all(columns, where) for where in question.counts]
    return Residents(
        columns.name,
        group,
        income_in_lines,
        np.where(bad_weight, 0, weight),
        _bands(income_in_lines, income_edges(question)) if question.income_column else np.zeros_like(group),
        np.array(counted, bool).reshape(len(counted), len(group)),
        [_categories(columns, attribute) for attribute in question.attributes],
        assumptions | _blanks(columns, question),
        faults,
    )


def _meets_all(columns: ResidentColumns, conditions: Conditions) -> NDArray[np.bool_]:
    return np.asarray(np.all([columns.meets(it) for it in conditions], axis=0))


def _groups(columns: ResidentColumns, question: Question) -> NDArray[np.intp]:
    """Put each row in the first group that it meets. It is unknown if only blanks keep it from the first."""
    if not (rules := question.group_rules):
        return np.zeros(len(columns.positions), dtype=np.intp)
    undecided = np.all([columns.meets(it) | columns.is_blank(it.column) for it in rules[0].where], axis=0)
    members = [_meets_all(columns, it.where) for it in rules]
    return np.select([*members, undecided], [*range(len(rules)), UNKNOWN_GROUP], len(rules))


def _bands(numbers: Floats, edges: Floats) -> NDArray[np.intp]:
    return np.where(np.isnan(numbers), len(edges) + 1, np.digitize(numbers, edges))


def _categories(columns: ResidentColumns, attribute: Attribute) -> NDArray[np.intp]:
    if attribute.bands:
        return _bands(columns.figures(attribute.column), np.array(attribute.bands))
    members = [columns.meets(Condition(column=attribute.column, values=(it,))) for it in attribute.values]
    return np.select(members, list(range(len(members))), len(members))


def _blanks(columns: ResidentColumns, question: Question) -> dict[str, int]:
    """Count the rows that a blank cell keeps out of a factor."""
    return {
        f"no {it.column}, and so are in no factor that asks about it": int(columns.is_blank(it.column).sum())
        for where in question.counts
        for it in where
    }


def _empty_columns(columns: ResidentColumns, question: Question) -> list[Fault]:
    """Describe each column of a factor that is blank throughout, which forfeits that factor's dollars."""
    asked = dict.fromkeys(it.column for where in question.counts for it in where)
    return [
        fault
        for column in asked
        if columns.is_blank(column).all()
        for fault in faults_at(
            columns.positions,
            f"no {column!r}, which is blank throughout",
            "They are in no factor on it.",
            "Fill it in.",
        )
    ]


def _in_poverty_lines(income: Floats, size: Floats, question: Question) -> Floats:
    """Scale incomes so that each member of a household carries an equal share of its shortfall."""
    if not question.income:
        return np.maximum(income, 0) / 100 if question.income_ratio else np.full(len(income), np.nan)
    if not question.household_size:
        return np.maximum(income, 0) / question.line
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
        f"the same loss in {question.income_column!r}, which looks like a no-data code",
        "It counts as an income of zero.",
        f"Pass --missing={code:.15g} if it is one, and else write 0 in its place.",
    )
