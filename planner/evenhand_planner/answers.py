"""What a generator's network says of a count or a poverty line that its community was never asked about."""

import math

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.planning.conditions import Condition, meaning_of
from evenhand_core.planning.formula import Factor
from evenhand_core.planning.generator import Generator
from evenhand_core.planning.noisy import Floats, Noisy
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import (
    FIRST_ATTRIBUTE,
    GROUP,
    INCOME,
    OFF_MIDDLE,
    income_edges,
    income_ranges,
    mean_shortfalls,
    share_below,
)
from evenhand_core.tables import fold

# A count's error is about this many misfits, times the square root of its share and of the rest's.
_MISFITS = 0.9
_LEAST_SHARE = 0.01
_CURE = "`evenhand plan` can measure it, which spends ε."


def generated_count(generator: Generator, question: Question, factor: Factor) -> Noisy:
    """Count the generated residents who meet a factor's conditions, with the error to expect."""
    network, population = generator.network, _population(generator)
    wanted: dict[int, Floats] = {}
    for condition in factor.where:
        variable, categories = _categories_meeting(condition, question, factor.name)
        wanted[variable] = wanted.get(variable, 1) * categories
    chances = [network.probabilities[variable] @ categories for variable, categories in wanted.items()]
    share = float(network.latent_shares @ np.prod(chances, axis=0))
    if wanted.keys() <= {GROUP, INCOME}:
        table = generator.totals["table"]
        groups, bands = (wanted.get(axis, np.ones(table.values.shape[axis])) for axis in (GROUP, INCOME))
        error = float(table.times(np.outer(groups, bands)).sum().deviation)
    else:
        error = _MISFITS * generator.misfit * population * math.sqrt(max(share * (1 - share), _LEAST_SHARE))
    error = math.hypot(error, share * float(generator.totals["population"].deviation))
    return Noisy(np.array(share * population), np.array(error))


def generated_need(generator: Generator, question: Question, poverty_line: float) -> Noisy:
    """Give need at another poverty line, in the question's lines: that measured, plus the network's change.

    Below the question's line, the measured need counts for less the lower the new line is.
    """
    line = _in_lines(poverty_line, question)
    measured_part, (low, high) = min(line, 1), income_ranges(question)
    change = np.append(mean_shortfalls(question, line) - measured_part * mean_shortfalls(question, 1), 0)
    residents = generator.network.table([INCOME]) * _population(generator)
    measured = generator.totals["need"].times(measured_part)
    below = share_below(question, line)
    slope, spread = below - measured_part * share_below(question, 1), residents[:-1] * (high - low)
    errors = (
        measured.deviation,
        generator.totals["table"].times(change).sum().deviation,
        OFF_MIDDLE * np.linalg.norm(spread * slope),
        # Where the line cuts a band, half of what it would add if all of its incomes lay at its ends.
        spread @ (below * (1 - below)) / 4,
    )
    return Noisy(measured.values + residents @ change, np.array(math.hypot(*map(float, errors))))


def _population(generator: Generator) -> float:
    return max(float(generator.totals["population"].values), 1)


def _in_lines(poverty_line: float, question: Question) -> float:
    if not question.poverty_line:
        raise InputError(f"This plan has no poverty line in dollars, so it cannot take another. {_CURE}")
    if question.household_size:
        raise InputError(f"This plan's poverty line depends on the household, which generators lack. {_CURE}")
    if not 0 < poverty_line <= (highest := income_edges(question)[-1] * question.line):
        raise InputError(f"These generators know poverty lines above $0 and up to ${highest:,.0f}. {_CURE}")
    return poverty_line / question.line


def _categories_meeting(condition: Condition, question: Question, factor: str) -> tuple[int, Floats]:
    """Find the variable that a condition asks about, and give 1 for each of its categories that meets it."""

    def refused(reason: str) -> InputError:
        return InputError(f"The generators cannot count the factor {factor!r}: {reason}. {_CURE}")

    column, listed = fold(condition.column), [fold(it.column) for it in question.attributes]
    edges: Floats = np.zeros(0)
    values: list[tuple[str, ...]] = []
    if column in listed:
        variable, attribute = (
            FIRST_ATTRIBUTE + listed.index(column),
            question.attributes[listed.index(column)],
        )
        edges, values = np.array(attribute.bands), [(it,) for it in attribute.values]
    elif column == fold(question.income_column or "") and not question.household_size:
        variable, edges = INCOME, _income_bands(question)
    elif (
        all(fold(it.column) == column and it.values for it in _group_conditions(question))
        and question.group_rules
    ):
        variable, values = GROUP, [it.values for it in _group_conditions(question)]
    else:
        raise refused(f"{condition.column} is not among the plan's attributes")

    if values:
        asked, known = set(map(meaning_of, condition.values)), [set(map(meaning_of, it)) for it in values]
        if not asked or set().union(*(it for it in known if it <= asked)) != asked:
            kinds = "; ".join(" or ".join(it) for it in values)
            raise refused(f"they know {condition.column} only as {kinds}; and other")
        return variable, np.array([*(it <= asked for it in known), 0], float)
    bands = None if condition.values else _bands_within(condition, edges)
    if bands is None:
        starts = ", ".join(f"{edge:.6g}" for edge in edges.round(3)[:30])
        raise refused(f"they know {condition.column} only in bands that begin at {starts}")
    return variable, bands


def _group_conditions(question: Question) -> list[Condition]:
    return [condition for group in question.group_rules for condition in group.where]


def _income_bands(question: Question) -> Floats:
    """Where the income bands begin, in the column's own unit. One may begin just above zero."""
    edges = (income_edges(question) * (question.line if question.income else 100)).round(3)
    return np.maximum(edges, math.nextafter(0, 1))


def _bands_within(condition: Condition, edges: Floats) -> Floats | None:
    """Mark the bands that make up a range, or give None if it cuts one.

    A whole bound is taken to be about whole numbers, so `to = 17` ends where the band from 18 begins.
    """
    (low, high), bounds = condition.span, np.concatenate([[-np.inf], edges, [np.inf]])
    starts, ends = (
        [exact, *([whole + 1] if whole is not None and whole.is_integer() else [])]
        for exact, whole in ((low, condition.above), (math.nextafter(high, math.inf), condition.to))
    )
    first, last = (np.flatnonzero(np.isin(bounds, wanted)) for wanted in (starts, ends))
    if not len(first) or not len(last):
        return None
    bands = np.zeros(len(edges) + 2)
    bands[first[0] : last[0]] = 1
    return bands
