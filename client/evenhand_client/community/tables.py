"""The noisy marginal tables that a generator learns from, gathered from a ledger's measurements."""

from collections.abc import Mapping

import numpy as np

from evenhand_core.planning.noisy import Noisy, average
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import COUNTS, GROUP, INCOME, OFF_MIDDLE, mean_shortfalls

MISFIT = "misfit"
"""The one measurement of attributes that is no table."""

Tables = Mapping[tuple[int, ...], Noisy]
"""Each is under the indices of its variables, and has an axis for each."""


def name_of(variables: tuple[int, ...]) -> str:
    """Name the measurement of a table in the ledger."""
    return " ".join(["variables", *map(str, variables)])


def tables_in(measured: Mapping[str, Noisy], question: Question) -> Tables:
    tables: dict[tuple[int, ...], Noisy] = {(GROUP, INCOME): measured["table"]}
    if question.income_column and not question.no_privacy:
        tables[GROUP, INCOME] = _in_line_with_need(measured["table"], measured["need"], question)
    if question.counts:
        tables[COUNTS,] = measured["combinations"]
    named = {name: table for name, table in measured.items() if name.startswith(name_of(()))}
    return tables | {tuple(map(int, name.split()[1:])): table for name, table in named.items()}


def population_in(tables: Tables) -> float:
    """Estimate how many residents the tables count, which is at least 1."""
    return max(float(average(table.sum() for table in tables.values()).values), 1.0)


def _in_line_with_need(table: Noisy, need: Noisy, question: Question) -> Noisy:
    """Correct the noisy bands below the poverty line by least squares, since need is known far better."""
    shortfalls = np.append(mean_shortfalls(question), 0)
    implied = table.times(shortfalls).sum()
    variance = implied.deviation**2 + need.deviation**2 + (OFF_MIDDLE * need.values / 2) ** 2
    correction = table.deviation**2 * shortfalls * (need.values - implied.values) / variance
    return Noisy(table.values + correction, table.deviation)
