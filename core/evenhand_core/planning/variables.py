"""The variables that a generator learns: each sorts a resident into one of some public categories.

They are the group, the income band, the formula's counts that a resident is in, and the job's attributes.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from evenhand_core.planning.noisy import Floats
from evenhand_core.planning.question import Attribute, Question
from evenhand_core.tables.text import fold

GROUP, INCOME, COUNTS, FIRST_ATTRIBUTE = range(4)
"""Places in the list that `variables_of` gives."""

OFF_MIDDLE = 0.1
"""How far the mean income within a band may be from the band's middle, as a part of its width."""

_ABOVE_ZERO = 1e-9  # It makes a band of those with no income at all.
# Each cell gets its own noise, so a private table has few bands, and fewest where a formula takes most of ε.
_PRIVATE_EDGES = np.array([_ABOVE_ZERO, 0.5, 1, 1.25, 1.5, 2, 2.5, 10 / 3, 5, 10])
_FORMULA_EDGES = np.array([1.0, 2])
_EXACT_EDGES = np.concatenate([[_ABOVE_ZERO], np.arange(1, 96) / 24, np.geomspace(4, 32, 13)])


@dataclass(frozen=True)
class Variable:
    name: str
    categories: int
    columns: tuple[str, ...]
    """The columns that it is read from. With none, the question does not have this variable."""
    is_joint: bool = True
    """Whether it is learnt together with the attributes and written for synthetic residents. It is not if
    one of its columns is another variable's too, since the two could then contradict each other."""


def variables_of(question: Question) -> list[Variable]:
    grouped_by = tuple(it.column for group in question.group_rules for it in group.where)
    built_in = [
        Variable(
            "group" if question.advantaged_where else question.sensitive or "group",
            len(question.group_names),
            grouped_by,
        ),
        Variable(
            question.income_column or "income",
            len(income_edges(question)) + 2 if question.income_column else 1,
            tuple(filter(None, [question.income_column])),
        ),
        Variable(
            "counts", 2 ** len(question.counts), tuple(it.column for where in question.counts for it in where)
        ),
    ]
    attributes = [Variable(it.column, len(labels_of(it)), (it.column,)) for it in question.attributes]
    taken = {fold(it.name) for it in attributes}
    for index, variable in enumerate(built_in):
        columns = set(map(fold, variable.columns))
        built_in[index] = replace(variable, is_joint=bool(columns) and not columns & taken)
        taken |= columns
    return [*built_in, *attributes]


def labels_of(attribute: Attribute) -> list[str]:
    """Name each category of an attribute."""
    if attribute.values:
        return [*attribute.values, "other"]
    edges = [f"{edge:.15g}" for edge in attribute.bands]
    between = (f"{low} to under {high}" for low, high in pairwise(edges))
    return [f"under {edges[0]}", *between, f"{edges[-1]} or more", "unknown"]


def income_edges(question: Question) -> Floats:
    """Where each income band after the first begins, in poverty lines. One edge is the line itself.

    After the bands comes one more category, for residents with no income figure.
    """
    return _EXACT_EDGES if question.no_privacy else _FORMULA_EDGES if question.counts else _PRIVATE_EDGES


def income_ranges(question: Question) -> tuple[Floats, Floats]:
    """Each band's lowest and highest income in poverty lines. The last is taken to end at twice its start."""
    edges = income_edges(question)
    return np.append(0, edges), np.append(edges, 2 * edges[-1])


def share_below(question: Question, income: float) -> Floats:
    """The share of each band that lies below an income, if incomes are spread evenly within a band."""
    low, high = income_ranges(question)
    return np.clip((income - low) / (high - low), 0, 1)


def mean_shortfalls(question: Question, line: float = 1) -> Floats:
    """The mean shortfall below `line` in each band, if incomes are spread evenly within it."""
    (low, high), below = income_ranges(question), share_below(question, line)
    return below * (line - low - below * (high - low) / 2)


def is_counted(question: Question) -> Floats:
    """Shape (counts, categories of `COUNTS`): 1 where a category's residents are in a count."""
    counts = len(question.counts)
    return (np.arange(2**counts) >> np.arange(counts)[:, None] & 1).astype(float)
