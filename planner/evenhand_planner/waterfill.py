"""The cheapest way to divide any total among communities, for all totals at once.

It minimises Σ (grant − target)² / weight with each grant in [low, high]. At the optimum
`grant = clip(target + weight · level, low, high)` for one level, so the total is piecewise linear in the
level. One sort finds every corner.
"""

import numpy as np

from evenhand_core.planning.noisy import Floats


class WaterFill:
    def __init__(self, target: Floats, weight: Floats, low: Floats, high: Floats) -> None:
        """Find the level and the total at every corner. Every weight must be positive."""
        self._target, self._weight, self._low, self._high = target, weight, low, high
        self.least, self.most = float(low.sum()), float(high.sum())

        free = high > low
        target, weight = target[free], weight[free]
        # The corner at level 0 changes nothing, and keeps the arrays from being empty.
        corners = np.concatenate([(low[free] - target) / weight, (high[free] - target) / weight, [0.0]])
        order = np.argsort(corners)
        self._levels = corners[order]
        slopes = np.maximum(np.cumsum(np.concatenate([weight, -weight, [0.0]])[order][:-1]), 0)
        added = slopes * np.diff(self._levels)
        self._totals = self.least + np.append(0, np.cumsum(added))

    def level(self, total: float) -> float:
        """Half the cost's derivative at `total`."""
        return float(np.interp(total, self._totals, self._levels))

    def grants(self, total: float | Floats) -> Floats:
        """Divide one total, or each of several, which gives a row for each."""
        level = np.asarray(np.interp(total, self._totals, self._levels))[..., None]
        grants: Floats = np.clip(self._target + self._weight * level, self._low, self._high)
        return grants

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
