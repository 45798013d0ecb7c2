"""The release of totals: need, the formula's counts, and a table of group by income.

All are one Laplace measurement. What divides the money takes the largest part of each row's weight and is
served first, so it has the least noise and loses least to the cap on weights. The table gets what is left.
"""

from dataclasses import dataclass, replace

import numpy as np

from evenhand_client.community.privacy import Meter, Tally
from evenhand_client.community.residents import UNKNOWN_GROUP, Residents
from evenhand_core.planning.noisy import Floats, Noisy
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import GROUP, INCOME, income_ranges, is_counted, variables_of

_PILOT_SHARE = 0.04
_FOCUS_RATES = (0, 0.5, 0.8)


@dataclass(frozen=True)
class _Design:
    """How a formula is counted: a cell for each combination of its counts, and one for the rarest count.

    Noise is the same number of residents in every cell, so it moves most money through the rarest count.
    """

    rarest: int
    rates: Floats
    """The part of a row's weight that goes to each combination's cell, and last to the rarest count's."""
    counted: Floats
    """As `is_counted` gives it."""

    def estimator(self) -> Floats:
        """The least-squares map from the noisy cells to the residents of each combination."""
        cells = np.vstack([np.diag(self.rates[:-1]), self.rates[-1] * self.counted[self.rarest]])
        return np.asarray(np.linalg.pinv(cells))

    def relative_error(self, sizes: Floats) -> float:
        """Sum the variance of each count, as a share of its size, for noise of variance 1."""
        return float(np.square(self.counted @ self.estimator() / sizes[:, None]).sum())


def release_totals(residents: Residents, question: Question, is_forecast: bool = False) -> dict[str, Noisy]:
    """Measure a generator's totals, and the `combinations` of counts. This spends `question.epsilon`."""
    meter = Meter.of(residents.weight, question, question.epsilon, is_forecast)
    need_rate, formula_rate = _rates(question)
    table_rates = _table_rates(question, need_rate, formula_rate)
    pilot_share = _PILOT_SHARE if len(question.counts) > 1 else 0
    design = _design(residents, question, meter, formula_rate, pilot_share) if question.counts else None

    # The cells are need, then those of the design, and then the table.
    table_start = 1 + (len(design.rates) if design else 0)
    tallies = [Tally(0, need_rate * np.nan_to_num(np.maximum(1 - residents.income, 0)))]
    if design:
        tallies.append(Tally(table_start - 1, design.rates[-1] * residents.counted[design.rarest]))
        tallies.append(Tally(1 + residents.combination, design.rates[residents.combination]))
    tallies += [replace(it, cell=table_start + it.cell) for it in _table_tallies(residents, table_rates)]
    cells = meter.count(tallies, table_start + table_rates.size, 1 - pilot_share)

    need = cells[0].times(1 / need_rate if need_rate else 0)
    table = cells[table_start:].reshape(*table_rates.shape)
    if not design:
        table = table.times(1 / table_rates)
        return {"need": need, "table": table, "population": table.sum(), "counts": cells[:0]}
    formula, estimator = cells[1:table_start], design.estimator()
    population = _mapped(estimator.sum(axis=0), formula)
    return {
        "need": need,
        "table": table.times(1 / table_rates) if table_rates.all() else population.reshape(1, 1),
        "population": population,
        "counts": _mapped(design.counted @ estimator, formula),
        "combinations": _mapped(estimator, formula),
    }


def _rates(question: Question) -> tuple[float, float]:
    """The parts of a row's weight that go to need, if it has no income at all, and to the formula."""
    if not question.income_column:
        return 0, 0 if not question.counts else 0.85 if question.group_rules else 1
    if not question.counts:
        return 0.8 if question.weight else 0.7, 0
    return (0.4, 0.5) if question.need_is_factor else (0.1, 0.8)


def _table_rates(question: Question, need_rate: float, formula_rate: float) -> Floats:
    """What is left for each cell of the table. Need takes nothing from those above the poverty line."""
    variables = variables_of(question)
    rates = np.full((variables[GROUP].categories, variables[INCOME].categories), 1.0 - formula_rate)
    if question.income_column:
        lowest, _ = income_ranges(question)
        rates[:, :-1] -= need_rate * np.maximum(1 - lowest, 0)
    return rates


def _table_tallies(residents: Residents, rates: Floats) -> list[Tally]:
    """Tally group by income. Half of a row of unknown group goes to each side, so it tips no majority."""
    groups, bands = rates.shape
    unknown, rate = residents.group == UNKNOWN_GROUP, rates[0, residents.band]
    return [
        Tally(
            np.where(unknown, 0, residents.group) * bands + residents.band, np.where(unknown, rate / 2, rate)
        ),
        Tally((groups - 1) * bands + residents.band, unknown * rate / 2),
    ]


def _design(
    residents: Residents, question: Question, meter: Meter, rate: float, pilot_share: float
) -> _Design:
    """Choose the design with the least error, from rough private counts of the rows in each factor."""
    counts, counted = len(question.counts), is_counted(question)
    sizes = np.ones(counts)
    if pilot_share:
        rows = replace(meter, weight=np.ones(len(residents.weight)), cap=1)
        tallies = [Tally(index, members / counts) for index, members in enumerate(residents.counted)]
        pilot = rows.count(tallies, counts, pilot_share)
        sizes = np.maximum(pilot.values, pilot.deviation / 2 + 1e-9)
    rarest = int(sizes.argmin())
    # Common combinations can afford more noise, and at half the rate only twice the cap cuts a weight.
    common = 0.5 if question.max_weight else 1
    designs = [
        _Design(rarest, rate * np.append(np.where(counted[rarest], 1 - focus, common), focus), counted)
        for focus in _FOCUS_RATES
    ]
    return min(designs, key=lambda it: it.relative_error(sizes))


def _mapped(matrix: Floats, cells: Noisy) -> Noisy:
    return Noisy(matrix @ cells.values, np.sqrt(np.square(matrix) @ np.square(cells.deviation)))
