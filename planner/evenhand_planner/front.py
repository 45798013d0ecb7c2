"""The trade-offs between the rule and parity: for the plan's own budget, and for others."""

import math
from dataclasses import dataclass

import numpy as np

from evenhand_core.planning.noisy import Floats
from evenhand_core.planning.terms import Terms
from evenhand_planner.allocation import Allocator, unmet_share
from evenhand_planner.result import TradeOff

FRONT_POINTS = 51
_OTHER_BUDGETS = (0.5, 0.75, 1.5, 2)


@dataclass(frozen=True)
class Front:
    allocator: Allocator
    budget: float
    need: Floats | None
    """None if need is not in dollars."""

    def at(self, split: float) -> TradeOff:
        allocator = self.allocator
        grants = allocator.grants(self.budget, split)
        return TradeOff(
            gap=round(allocator.gap(self.budget, split), 6) + 0.0 if allocator.has_parity else None,
            miss=(miss := allocator.miss(grants)),
            miss_index=allocator.miss_index(miss),
            unmet=None if self.need is None else unmet_share(grants, self.need),
        )

    def points(self) -> tuple[TradeOff, ...]:
        """List the trade-offs from no parity to the most."""
        return tuple(map(self.at, self.allocator.front_splits(self.budget, FRONT_POINTS).tolist()))

    def limits(self, chosen: float) -> Floats:
        """Space limits on the gap along the front, in whole cents, leaving out any that give `chosen`."""
        allocator, budget = self.allocator, self.budget
        splits = allocator.front_splits(budget, FRONT_POINTS)
        if len(splits) == 1:
            return np.zeros(0)
        limits = np.unique([whole_cents_up(allocator.excess(allocator.gap(budget, it))) for it in splits])
        return np.asarray(limits[np.abs(allocator.within_gaps(budget, limits) - chosen) >= 0.005])


def budgets_to_compare(terms: Terms) -> list[float]:
    others = terms.compare_budgets or (round(terms.budget * factor, 2) for factor in _OTHER_BUDGETS)
    return sorted({terms.budget, *others} - {0})


def whole_cents_up(dollars: float) -> float:
    return math.ceil(round(dollars * 100, 4)) / 100
