"""The cheapest way to divide any total among communities, for all totals at once.

It minimises Σ (grant − need)² / weight with each grant in [low, high]. At the optimum
`grant = clip(need + weight · level, low, high)` for one level, so the total is piecewise linear in the
level and the cost is piecewise quadratic in the total. One sort finds every corner.
"""

import numpy as np

from evenhand_core.planning.grid import Floats


class WaterFill:
    def __init__(self, need: Floats, weight: Floats, low: Floats, high: Floats) -> None:
        """Find the level, total and cost at every corner. Every weight must be positive."""
        self._need, self._weight, self._low, self._high = need, weight, low, high
        self.least, self.most = float(low.sum()), float(high.sum())

        free = high > low
        need, weight = need[free], weight[free]
        # The corner at level 0 changes nothing, and keeps the arrays from being empty.
        corners = np.concatenate([(low[free] - need) / weight, (high[free] - need) / weight, [0.0]])
        order = np.argsort(corners)
        self._levels = corners[order]
        slopes = np.maximum(np.cumsum(np.concatenate([weight, -weight, [0.0]])[order][:-1]), 0)
        added = slopes * np.diff(self._levels)
        self._totals = self.least + np.append(0, np.cumsum(added))
        # The cost falls by 2 · level for each dollar added. Summing from the top keeps small costs exact.
        saved = -added * (self._levels[:-1] + self._levels[1:])
        self._costs = self._cost_of(high) + np.append(np.cumsum(saved[::-1])[::-1], 0)

    def level(self, total: float) -> float:
        """Half the cost's derivative at `total`."""
        return float(np.interp(total, self._totals, self._levels))

    def grants(self, total: float) -> Floats:
        return np.clip(self._need + self._weight * self.level(total), self._low, self._high)

    def cost(self, total: float) -> float:
        """The least Σ (grant − need)² / weight of any grants that add up to `total`."""
        above = min(int(np.searchsorted(self._totals, total)), len(self._totals) - 1)
        short = max(self._totals[above] - total, 0)
        return float(self._costs[above] - short * (self.level(total) + self._levels[above]))

    def grants_in_cents(self, total: float) -> Floats:
        """Grants in whole cents that add up to `total` exactly. The bounds must be whole cents already."""
        low, high = np.rint(self._low * 100), np.rint(self._high * 100)
        exact = self.grants(total) * 100
        cents = np.clip(np.rint(exact), low, high)
        while missing := round(total * 100) - int(cents.sum()):
            sign = np.sign(missing)
            movable = np.flatnonzero(cents < high if missing > 0 else cents > low)
            by_remainder = movable[np.argsort(sign * (cents - exact)[movable], kind="stable")]
            if not len(by_remainder):
                raise ValueError("The total lies outside the bounds.")
            cents[by_remainder[: abs(missing)]] += sign
        grants: Floats = cents / 100
        return grants

    def _cost_of(self, grants: Floats) -> float:
        return float(((grants - self._need) ** 2 / self._weight).sum())
