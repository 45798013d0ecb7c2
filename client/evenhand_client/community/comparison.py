"""Real against generated residents (the paper's Figure 6). It is exact, so it never leaves the community."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evenhand_client.community.ledger import LedgerEntry
from evenhand_client.community.residents import UNKNOWN_GROUP, Residents
from evenhand_core.documents import Document
from evenhand_core.planning.generator import Generator
from evenhand_core.planning.noisy import Floats
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import FIRST_ATTRIBUTE, GROUP, INCOME, labels_of, share_below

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
    counts: tuple[float, ...] = ()
    """The residents in each of the question's counts."""
    attributes: tuple[tuple[float, ...], ...] = ()
    """For each attribute, the share of residents in each category."""


class Comparison(Document):
    format: Literal[1] = 1
    community: str
    job: str
    question: Question
    real: Profile
    generated: Profile
    notes: tuple[str, ...]
    epsilon_spent: float
    sent_at: str | None = None
    sent_bytes: int = 0
    releases: tuple[LedgerEntry, ...] = ()
    """All that the ledger holds."""
    grant: float | None = None
    budget: float | None = None
    granted_at: str | None = None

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
        counts=tuple((residents.counted @ residents.weight).tolist()),
        attributes=tuple(
            _shares(np.bincount(categories, residents.weight, len(labels_of(attribute))))
            for attribute, categories in zip(question.attributes, residents.attributes, strict=True)
        ),
    )


def generated_profile(generator: Generator, question: Question) -> Profile:
    """Summarise a generator: its totals as the planner reads them, and its network's residents."""
    network, totals = generator.network, generator.totals
    below = np.zeros(BINS + 1)
    if question.income_column:
        bands = network.table([INCOME])[:-1]
        below[1:] = [*(bands @ share_below(question, it * TOP / BINS) for it in range(1, BINS)), bands.sum()]
    return Profile(
        population=max(float(totals["population"].values), 1),
        need=max(float(totals["need"].values), 0) * question.line,
        groups=_shares(network.table([GROUP])),
        incomes=_shares(np.maximum(np.diff(below), 0)),
        counts=tuple(np.maximum(totals["counts"].values, 0).tolist()),
        attributes=tuple(
            _shares(network.table([index])) for index in range(FIRST_ATTRIBUTE, len(network.probabilities))
        ),
    )


def js_distance(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    """The square root of the Jensen-Shannon divergence in bits: 0 for equal shares, 1 for disjoint ones."""
    both = np.array([first, second])
    ratios = np.divide(both, both.mean(axis=0), out=np.ones_like(both), where=both > 0)
    return float(np.sqrt(max((both * np.log2(ratios)).sum() / 2, 0)))


def _binned(incomes: Floats, weights: Floats) -> tuple[float, ...]:
    # An income right on a bin's edge must not slip into the bin below by a rounding error.
    return _shares(np.histogram(np.minimum(incomes + 1e-12, TOP), BINS, (0, TOP), weights=weights)[0])


def _shares(amounts: NDArray[np.number]) -> tuple[float, ...]:
    return tuple((amounts / (amounts.sum() or 1)).tolist())
