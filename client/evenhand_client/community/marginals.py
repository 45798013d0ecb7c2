"""The release of attributes: noisy marginal tables, each picked privately as one that is badly fitted.

It measures every variable alone. Then, round by round, it picks the table of up to four variables that the
generator so far gets most wrong, measures it, and trains on. Last, it measures the error that is left.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evenhand_client.community.privacy import SENSITIVITY, Meter, Tally
from evenhand_client.community.residents import UNKNOWN_GROUP, Residents
from evenhand_client.community.tables import MISFIT, Tables, name_of, population_in, tables_in
from evenhand_client.community.wgan import Wgan
from evenhand_core.planning.generator import Network
from evenhand_core.planning.noisy import Noisy, merge
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import GROUP, variables_of

_ROUND_STEPS = 50
_MAX_ROUNDS = 20
_MAX_CELLS = 2000
_MAX_CANDIDATES = 400
_NOISE_PENALTY = 0.3


@dataclass(frozen=True)
class _Spending:
    """The number of rounds, and the share of ε that each step takes. The shares add up to 1."""

    rounds: int
    single: float
    pick: float
    table: float
    misfit: float

    @classmethod
    def of(cls, rows: float, variables: int, candidates: int) -> Self:
        """With more `rows` for the noise, more tables are worth measuring, and the other steps need less."""
        rounds = min(max(round(min(0.55 * rows**0.3, _MAX_ROUNDS)), 2), candidates)
        others = min(0.26, 1.1 / rounds)
        return cls(
            rounds, 0.26 * others / variables, 0.62 * others / rounds, (1 - others) / rounds, 0.12 * others
        )


def release_marginals(
    residents: Residents, question: Question, earlier: Sequence[Mapping[str, Noisy]]
) -> dict[str, Noisy]:
    """Measure tables that add to the `earlier` releases. This spends the question's `attribute_epsilon`."""
    variables = variables_of(question)
    joint = [index for index, it in enumerate(variables) if it.is_joint]
    meter = Meter.of(residents.weight, question, question.attribute_epsilon)
    counter = _Counter(residents, meter, [it.categories for it in variables])
    candidates, measured = _candidates(joint, counter.categories), list[dict[str, Noisy]]()
    judged = [it for it in candidates if len(it) == 3] or candidates

    def known() -> Tables:
        return tables_in(merge([*earlier, *measured]), question)

    rows = population_in(known()) / meter.scale(1) if meter.epsilon else math.inf
    spending = _Spending.of(rows, len(joint), len(candidates))
    measured += [counter.measure((index,), spending.single) for index in joint]
    wgan, population, scale = (
        Wgan(counter.categories, known()),
        population_in(known()),
        meter.scale(spending.table),
    )
    # A table is worth measuring only if its noise is less than its residents.
    candidates = [it for it in candidates if counter.cells(it) * scale < 0.7 * population] or candidates[:1]
    penalties = np.array([_NOISE_PENALTY * counter.cells(it) * scale / meter.cap for it in candidates])
    for _ in range(spending.rounds):
        errors = counter.errors(candidates, wgan.network(), population_in(known()))
        worst = meter.pick(errors - (penalties * SENSITIVITY).astype(np.int64), spending.pick)
        measured.append(counter.measure(candidates[worst], spending.table))
        wgan.train(known(), _ROUND_STEPS)

    errors = counter.errors(judged, wgan.network(), population := population_in(known()))
    mean_error = meter.publish(np.array([sum(errors.tolist()) // len(errors)]), spending.misfit)
    return merge(measured) | {MISFIT: mean_error[0].times(1 / (2 * population))}


def _candidates(joint: Sequence[int], categories: Sequence[int]) -> list[tuple[int, ...]]:
    """List the tables to pick from, smallest first: all of two variables, and small ones of up to four."""

    def cells(table: tuple[int, ...]) -> int:
        return math.prod(categories[index] for index in table)

    pairs = list(combinations(joint, min(2, len(joint))))
    larger = [it for order in (3, 4) for it in combinations(joint, order) if cells(it) <= _MAX_CELLS]
    return sorted(pairs + sorted(larger, key=cells)[:_MAX_CANDIDATES], key=cells)


class _Counter:
    """Reads the residents for marginal tables. Only what passes through its meter may leave."""

    def __init__(self, residents: Residents, meter: Meter, categories: Sequence[int]) -> None:
        self.categories, self._meter = categories, meter
        group = np.where(residents.group == UNKNOWN_GROUP, categories[GROUP] - 1, residents.group)
        self._codes = [group, residents.band, residents.combination, *residents.attributes]
        self._exact: dict[tuple[int, ...], NDArray[np.int64]] = {}

    def cells(self, variables: tuple[int, ...]) -> int:
        return math.prod(self._shape(variables))

    def measure(self, variables: tuple[int, ...], share: float) -> dict[str, Noisy]:
        table = self._meter.publish(self._units(variables), share).reshape(*self._shape(variables))
        return {name_of(variables): table}

    def errors(
        self, tables: Sequence[tuple[int, ...]], network: Network, population: float
    ) -> NDArray[np.int64]:
        """Give each table's exact L1 error in whole units. One row moves each by at most `SENSITIVITY`."""
        units = population / self._meter.cap * SENSITIVITY
        generated = (np.rint(network.table(it).ravel() * units).astype(np.int64) for it in tables)
        return np.array(
            [np.abs(self._units(it) - made).sum() for it, made in zip(tables, generated, strict=True)]
        )

    def _shape(self, variables: tuple[int, ...]) -> list[int]:
        return [self.categories[index] for index in variables]

    def _units(self, variables: tuple[int, ...]) -> NDArray[np.int64]:
        if variables not in self._exact:
            cell = np.ravel_multi_index([self._codes[index] for index in variables], self._shape(variables))
            self._exact[variables] = self._meter.units([Tally(np.asarray(cell))], self.cells(variables))
        return self._exact[variables]
