"""How far noise may have moved the grants, from solving again for many cities that it could have hidden."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evenhand_core.planning.noisy import Floats
from evenhand_planner.bounds import Bounds
from evenhand_planner.figures import Figures
from evenhand_planner.result import Interval

DRAWS = 500


@dataclass(frozen=True)
class Spread:
    """One allocation's grants, and those of each possible city, of shape (draws, communities)."""

    grants: Floats
    possible: Floats

    @classmethod
    def exact(cls, grants: Floats) -> Self:
        return cls(grants, grants[None])

    def intervals(self) -> list[Interval]:
        """Give each grant's 95% interval."""
        low, high = interval_around(self.grants, self.possible)
        return list(zip(low.tolist(), high.tolist(), strict=True))

    def errors(self) -> Floats:
        """Give the mean distance of each grant from its possible ones."""
        return np.asarray(np.abs(self.possible - self.grants).mean(axis=0))

    def misplaced(self, budget: float) -> float:
        """The expected share of the budget that is in the wrong place, which may be spent or unspent."""
        unspent = np.abs(self.possible.sum(axis=1) - self.grants.sum()).mean()
        return round(float(self.errors().sum() + unspent) / 2 / budget, 6)


def possible_grants(cities: list[Figures], bounds: Bounds, limits: Floats) -> Floats:
    """Shape (1 + limits, cities, communities): grants under the terms, and then under each limit."""
    solutions = []
    for city in cities:
        allocator, budget = city.allocator(bounds, city.terms.budget), city.terms.budget
        splits = np.append(allocator.choose(city.terms), allocator.within_gaps(budget, limits))
        solutions.append(allocator.grants(budget, splits))
    return np.stack(solutions, axis=1)


def interval_around(value: Floats, possible: Floats) -> tuple[Floats, Floats]:
    """Give the middle 95% of `possible` along its first axis, in cents, and widened to hold `value`."""
    low, high = np.quantile(possible, (0.025, 0.975), axis=0, method="weibull")
    return np.minimum(low, value).round(2), np.maximum(high, value).round(2)
