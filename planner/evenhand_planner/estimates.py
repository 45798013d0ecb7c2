"""From a generator to a community's population, need and majority, and the error in each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.planning.generator import SAMPLES, Generator
from evenhand_core.planning.grid import Floats, noise_scale, shortfalls
from evenhand_core.planning.job import Question
from evenhand_planner.result import Estimate

_DRAWS = 20_000
COVERAGE = (0.025, 0.975)


def estimate(name: str, generator: Generator, question: Question) -> Estimate:
    population = float(generator.residents.sum())
    advantaged = round(float(generator.residents[0].sum()) / population, 6)
    return Estimate(
        name=name,
        population=max(round(population), 1),
        need=round(generator.need(generator.incomes()) * question.line, 2),
        advantaged_share=advantaged if question.sensitive else None,
    )


@dataclass(frozen=True)
class SimulatedErrors:
    """Simulated errors of an estimate. The noise's distribution is public, so this costs no privacy."""

    need: Floats
    population: Floats
    margin: Floats
    """In advantaged residents minus the rest."""
    sampling: float
    """The most that sampling adds to the need per resident: one stratum's share of the poverty line."""

    @classmethod
    def simulate(cls, question: Question, random: np.random.Generator) -> Self:
        per_cell = shortfalls(question)
        groups = [
            random.laplace(0, noise_scale(question), (_DRAWS, len(per_cell))) for _ in question.group_names
        ]
        noise = np.sum(groups, axis=0)
        population = noise.sum(axis=1)
        return cls(
            noise @ per_cell, population, 2 * groups[0].sum(axis=1) - population, question.line / SAMPLES / 2
        )

    def need_intervals(self, estimates: Sequence[Estimate]) -> Floats:
        """The 95% interval of each community's need, of shape (communities, 2)."""
        noise = np.quantile(np.abs(self.need), COVERAGE[1] - COVERAGE[0])
        need, population = np.array([(it.need, it.population) for it in estimates]).T
        reach = noise + self.sampling * population
        return np.column_stack([np.maximum(need - reach, 0), need + reach])

    @property
    def doubtful_margin(self) -> float:
        """The largest majority, in residents, that is within the noise."""
        return float(np.quantile(np.abs(self.margin), COVERAGE[1] - COVERAGE[0]))


def margin(community: Estimate) -> float:
    """Advantaged residents minus the rest."""
    return (2 * (community.advantaged_share or 0) - 1) * community.population


def require_advantaged(estimates: Sequence[Estimate], question: Question) -> None:
    """Catch a mistyped group. No community may say that it lacks a value, so only the totals can show it."""
    advantaged = sum((it.advantaged_share or 0) * it.population for it in estimates)
    population = sum(it.population for it in estimates)
    # An empty cell shows the positive part of its noise: a mean of scale / 2, a deviation below scale.
    cells = len(estimates) * len(shortfalls(question))
    from_noise = noise_scale(question) * (cells / 2 + 3 * cells**0.5)
    if question.sensitive and advantaged <= from_noise < population / 4:
        raise InputError(
            f"No more residents have {question.sensitive} = {question.group_names[0]!r} than noise alone "
            "would give. Check the spelling: `evenhand check` shows a community its own values. If it is "
            "right, add allow_no_advantaged = true to the job, which spends no more privacy."
        )
