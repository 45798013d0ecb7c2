"""Real against generated residents (the paper's Figure 6). It is exact, so it never leaves the community."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evenhand_client.community.residents import UNKNOWN_GROUP, Residents
from evenhand_core.documents import Document
from evenhand_core.planning.generator import SAMPLES, Generator
from evenhand_core.planning.grid import Floats
from evenhand_core.planning.job import Question

BINS = 20
TOP = 10 / 3
"""In poverty lines: the paper's $100,000 for its line of $30,000. The last bin also holds all above."""


class Profile(Document):
    population: float
    need: float
    groups: tuple[float, ...]
    """The share of residents in each group."""
    incomes: tuple[float, ...]
    """The share, of those with an income figure, in each bin."""


class Comparison(Document):
    format: Literal[1] = 1
    community: str
    job: str
    question: Question
    real: Profile
    generated: Profile
    notes: tuple[str, ...]
    epsilon_spent: float
    grant: float | None = None

    @property
    def group_distance(self) -> float:
        return js_distance(self.real.groups, self.generated.groups)

    @property
    def income_distance(self) -> float:
        return js_distance(self.real.incomes, self.generated.incomes)


def real_profile(residents: Residents, question: Question) -> Profile:
    """Summarise the true residents, with no noise and no cap on weights."""
    known, has_income = residents.group != UNKNOWN_GROUP, ~np.isnan(residents.income)
    return Profile(
        population=residents.weight.sum(),
        need=residents.need * question.line,
        groups=_shares(
            np.bincount(residents.group[known], residents.weight[known], len(question.group_names))
        ),
        incomes=_binned(residents.income[has_income], residents.weight[has_income]),
    )


def generated_profile(generator: Generator, question: Question) -> Profile:
    incomes = generator.incomes()
    return Profile(
        population=generator.residents.sum(),
        need=generator.need(incomes) * question.line,
        groups=_shares(generator.residents.sum(axis=1)),
        incomes=_binned(incomes.ravel(), generator.residents[:, 0].repeat(SAMPLES)),
    )


def js_distance(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    """The square root of the Jensen-Shannon divergence in bits: 0 for equal shares, 1 for disjoint ones."""
    both = np.array([first, second])
    ratios = np.divide(both, both.mean(axis=0), out=np.ones_like(both), where=both > 0)
    return float(np.sqrt(max((both * np.log2(ratios)).sum() / 2, 0)))


def _binned(incomes: Floats, weights: Floats) -> tuple[float, ...]:
    return _shares(np.histogram(np.minimum(incomes, TOP), BINS, (0, TOP), weights=weights)[0])


def _shares(amounts: NDArray[np.number]) -> tuple[float, ...]:
    return tuple((amounts / (amounts.sum() or 1)).tolist())
