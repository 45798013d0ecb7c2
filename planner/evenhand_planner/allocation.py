"""The paper's eq. 9, solved exactly: trade the miss between grant and target against parity.

A community's *target* is its need, or under the rule shares its share of the budget.
The *gap* is dollars per resident in advantaged communities minus dollars per resident in disadvantaged
ones. It depends only on the *split*, the total that disadvantaged communities get. Given the split each
side is a `WaterFill`, so every solution, for any λ or limit, lies on one line of splits.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand_core.planning.noisy import Floats
from evenhand_core.planning.terms import Rule, Terms
from evenhand_planner.waterfill import WaterFill


@dataclass(frozen=True)
class City:
    """One entry per community. Money is in dollars, and no floor is above its cap."""

    population: Floats
    target: Floats
    disadvantaged: NDArray[np.bool_]
    floor: Floats
    cap: Floats


class Allocator:
    """Solves one city for any budget. Most methods take or return a split, from which `grants` follow."""

    def __init__(self, city: City, rule: Rule, two_sided: bool) -> None:
        self._city, self._two_sided = city, two_sided
        poor = city.disadvantaged
        self._weight = np.ones_like(city.target) if rule == "least-squares" else np.maximum(city.target, 0.01)
        # Shares go on past their targets, so that what caps hold back reaches the others.
        most = np.where(city.target > 0, city.target.sum(), 0) if rule == "shares" else city.target
        parts = city.target, self._weight, city.floor, np.maximum(city.floor, np.minimum(city.cap, most))
        self._disadvantaged = WaterFill(*(part[poor] for part in parts))
        self._advantaged = WaterFill(*(part[~poor] for part in parts))
        self._populations = float(city.population[poor].sum()), float(city.population[~poor].sum())
        self._miss_of_nothing = self.miss(np.zeros_like(city.target))
        self._by_need: dict[float, float] = {}
        self.has_parity = all(self._populations)
        self.least = self._disadvantaged.least + self._advantaged.least
        self.most = self._disadvantaged.most + self._advantaged.most

    def spendable(self, budget: float) -> float:
        """The part of `budget` that can be granted: only a floor takes a grant past its cap or its need."""
        return min(budget, self.most)

    def gap(self, budget: float, split: float) -> float:
        return (self.spendable(budget) - split) / self._populations[1] - split / self._populations[0]

    def miss(self, grants: Floats) -> float:
        """The paper's L: the mean over communities of (grant − target)², over target if the rule says so."""
        return float(((grants - self._city.target) ** 2 / self._weight).mean())

    def miss_index(self, miss: float) -> float:
        """The miss as a share, from 0 when every target is met to 1 when nothing is granted."""
        return math.sqrt(miss / self._miss_of_nothing) if self._miss_of_nothing else 0.0

    def by_need(self, budget: float) -> float:
        """The split that ignores parity."""
        if budget not in self._by_need:
            bounds = self._split_range(budget)
            self._by_need[budget] = _bisect(lambda split: self._marginal_miss(budget, split) >= 0, *bounds)
        return self._by_need[budget]

    def fairest(self, budget: float) -> float:
        """The split that leaves the least gap for parity to object to."""
        return self.within_gap(budget, 0)

    def within_gap(self, budget: float, limit: float) -> float:
        """The best split with a gap of at most `limit`, or else the one that comes nearest."""
        return float(self.within_gaps(budget, np.array([limit]))[0])

    def within_gaps(self, budget: float, limits: Floats) -> Floats:
        """Give `within_gap` for each of several limits."""
        splits = np.full(len(limits), self.by_need(budget))
        if not self.has_parity:
            return splits
        splits = np.maximum(splits, self._splits_at(budget, limits))
        if self._two_sided:
            splits = np.minimum(splits, self._splits_at(budget, -limits))
        return np.asarray(np.clip(splits, *self._split_range(budget)))

    def at_price(self, budget: float, fairness_lambda: float) -> float:
        """The split that minimises miss + λ · gap."""
        start, end = self.by_need(budget), self.fairest(budget)
        if start == end or not fairness_lambda:
            return start
        price = math.copysign(
            fairness_lambda * self._gap_per_dollar * len(self._city.target) / 2, end - start
        )
        return _bisect(lambda split: self._marginal_miss(budget, split) >= price, *sorted((start, end)))

    def choose(self, terms: Terms) -> float:
        """The split that `terms` ask for, by a limit on the gap or by its price."""
        if terms.max_gap_per_resident is not None:
            return self.within_gap(terms.budget, terms.max_gap_per_resident)
        return self.at_price(terms.budget, terms.fairness_lambda or 0)

    def excess(self, gap: float) -> float:
        """The part of a gap that parity objects to."""
        return abs(gap) if self._two_sided else max(gap, 0)

    def front_splits(self, budget: float, points: int) -> Floats:
        """Space `points` splits evenly from the one by need to the fairest, or give one if those agree."""
        start, end = self.by_need(budget), self.fairest(budget)
        return np.linspace(start, end, points if abs(end - start) >= 0.01 else 1)

    def grants(self, budget: float, split: float | Floats) -> Floats:
        """Give the grants of one split, or a row of them for each of several."""
        return self._join(
            self._disadvantaged.grants(split), self._advantaged.grants(self.spendable(budget) - split)
        )

    def grants_in_cents(self, budget: float, split: float) -> Floats:
        """Whole cents that add up exactly. A split that parity moved is rounded the way it was moved."""
        moved = round(split - self.by_need(budget), 4)
        rounding = math.ceil if moved > 0 else math.floor if moved < 0 else round
        low, high = self._split_range(budget)
        split = min(max(rounding(round(split * 100, 3)) / 100, low), high)
        return self._join(
            self._disadvantaged.grants_in_cents(split),
            self._advantaged.grants_in_cents(self.spendable(budget) - split),
        )

    def least_budget(self, gap_limit: float | None, max_unmet: float) -> float | None:
        """The least budget, in whole cents, that meets both limits, or None if none does.

        Among the budgets that can meet the gap, unmet need never rises with the budget.
        """
        limit = math.inf if gap_limit is None else gap_limit
        low, high = self.least, self.most
        if self.has_parity:
            poor, rich = self._disadvantaged, self._advantaged
            poor_people, rich_people = self._populations
            reverse_limit = limit if self._two_sided else math.inf
            poor_low = max(poor.least, poor_people * (rich.least / rich_people - limit))
            rich_low = max(rich.least, rich_people * (poor.least / poor_people - reverse_limit))
            if poor_low > poor.most or rich_low > rich.most:
                return None
            low = poor_low + rich_low
            high = min(poor.most, poor_people * (rich.most / rich_people + reverse_limit))
            high += min(rich.most, rich_people * (poor.most / poor_people + limit))

        def enough(budget: float) -> bool:
            grants = self.grants(budget, self.within_gap(budget, limit))
            return unmet_share(grants, self._city.target) <= max_unmet + 1e-12

        return math.ceil(round(_bisect(enough, low, high) * 100, 2)) / 100 if enough(high) else None

    @property
    def _gap_per_dollar(self) -> float:
        return 1 / self._populations[0] + 1 / self._populations[1]

    def _splits_at(self, budget: float, gaps: Floats) -> Floats:
        return (self.spendable(budget) / self._populations[1] - gaps) / self._gap_per_dollar

    def _split_range(self, budget: float) -> tuple[float, float]:
        """The least and the most that floors and caps let disadvantaged communities get."""
        spend, poor, rich = self.spendable(budget), self._disadvantaged, self._advantaged
        return max(poor.least, spend - rich.most), min(poor.most, spend - rich.least)

    def _marginal_miss(self, budget: float, split: float) -> float:
        """Half of what one more dollar of split adds to the summed squared miss. It never falls."""
        return self._disadvantaged.level(split) - self._advantaged.level(self.spendable(budget) - split)

    def _join(self, disadvantaged: Floats, advantaged: Floats) -> Floats:
        poor = self._city.disadvantaged
        grants = np.empty((*advantaged.shape[:-1], len(poor)))
        grants[..., poor], grants[..., ~poor] = disadvantaged, advantaged
        return grants


def unmet_share(grants: Floats, need: Floats) -> float:
    """The share of all dollars of need that no grant covers. Money beyond one need covers no other."""
    return float(np.maximum(need - grants, 0).sum() / (need.sum() or 1))


def _bisect(holds: Callable[[float], bool], low: float, high: float) -> float:
    """The least amount in [low, high] from which `holds` is true, to a millionth of a dollar, or `high`."""
    while high - low > 1e-6 and low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
