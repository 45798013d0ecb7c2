"""The limit on discrimination: its value, moments, intervals, verdict and words."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.job import TrainJob
from evenhand_core.training.rates import MIN_ROWS, Rates

Verdict = Literal["met", "missed", "inconclusive"]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Disparity:
    """How far apart the compared rates are, with 95% intervals that hold for all pairs of groups at once."""

    gap: float
    """The largest difference between two groups in one event."""
    gap_interval: Interval
    ratio: float | None
    """The least ratio of two groups' rates in one event. None if nobody gets the wanted outcome."""
    ratio_interval: Interval
    widest: tuple[int, int, int]
    """The event that makes the gap, the group that is ahead in it, and the group that is behind."""
    complete: bool
    """Whether every event has two groups to compare."""

    @classmethod
    def of(cls, rates: Rates) -> "Disparity | None":
        """Combine Wilson's intervals by Newcombe's method, and for ratios by Donner and Zou's (MOVER)."""
        groups = rates.values.shape[1]
        pairs = rates.compared[:, :, None] & rates.compared[:, None, :] & ~np.eye(groups, dtype=bool)
        if not pairs.any():
            return None
        event, first, second = np.nonzero(pairs)
        below, above = rates.margins(len(event) // 2)
        ahead, behind = rates.values[event, first], rates.values[event, second]
        differences = ahead - behind
        narrowing = below[event, first], above[event, second]
        widening = above[event, first], below[event, second]
        least_ratios = _least_ratios(behind, ahead, *reversed(widening))
        least_inverses = _least_ratios(ahead, behind, *narrowing)
        widest = differences.argmax()
        return cls(
            gap=float(differences[widest]),
            gap_interval=(
                max(0.0, float((differences - np.hypot(*narrowing)).max())),
                min(1.0, float((differences + np.hypot(*widening)).max())),
            ),
            ratio=float((behind[ahead > 0] / ahead[ahead > 0]).min()) if ahead.any() else None,
            ratio_interval=(float(least_ratios.min()), 1 / max(1.0, float(least_inverses.max()))),
            widest=(int(event[widest]), int(first[widest]), int(second[widest])),
            complete=bool(pairs.any((1, 2)).all()),
        )


def _least_ratios(top: Floats, bottom: Floats, below_top: Floats, above_bottom: Floats) -> Floats:
    """Return the lower end of each ratio's interval: the least r with top − r·bottom within its margin."""
    numerator, product = top**2 - below_top**2, top * bottom
    denominator = product + np.sqrt(np.maximum(product**2 - numerator * (bottom**2 - above_bottom**2), 0))
    return np.asarray(np.maximum(numerator, 0) / np.maximum(denominator, 1e-12))


@dataclass(frozen=True)
class Limit:
    """Either part may be absent, and the limit is met only if each part that is present is."""

    max_gap: float | None
    min_ratio: float | None

    @classmethod
    def of(cls, job: TrainJob) -> "Limit":
        return cls(job.max_gap, job.min_ratio)

    def __bool__(self) -> bool:
        return self.max_gap is not None or self.min_ratio is not None

    def __str__(self) -> str:
        parts = [f"a gap of at most {100 * self.max_gap:.4g} {_points(self.max_gap)}"] if self.max_gap else []
        parts += [f"a ratio of at least {self.min_ratio:g}"] if self.min_ratio else []
        return " and ".join(parts) or "none"

    def moments(self, rates: Rates) -> Floats:
        """Return each compared rate less its event's pooled rate (eq. 13). At zero, any limit holds."""
        return np.asarray((rates.values - rates.pooled())[rates.compared])

    def moment_errors(self, rates: Rates) -> Floats:
        """Return each moment's standard error, were the groups treated alike."""
        rows, pooled = rates.rows * rates.compared, np.clip(rates.pooled(), 0.02, 0.98)
        shares = rows / rows.sum(1, keepdims=True)
        variances = pooled * (1 - pooled) / np.maximum(rates.effective_rows, 1) + rates.noise**2
        of_pooled = (shares**2 * variances).sum(1, keepdims=True)
        return np.asarray(np.sqrt((variances * (1 - 2 * shares) + of_pooled)[rates.compared]))

    def excess(self, disparity: Disparity) -> float:
        """Return how far the intervals' worse ends lie beyond the limit. At zero or less, it is met."""
        return self._beyond(disparity.gap_interval[1], disparity.ratio_interval[0])

    def may_be_chance(self, disparity: Disparity) -> bool:
        """Say whether the estimates are within the limit, and the gap's interval reaches zero."""
        return disparity.gap_interval[0] == 0 and self._beyond(disparity.gap, disparity.ratio or 0) <= 0

    def verdict(self, disparity: Disparity | None) -> Verdict | None:
        """Say whether the intervals lie within the limit, beyond it or across it. None without a limit."""
        if not self:
            return None
        if disparity and self._beyond(disparity.gap_interval[0], disparity.ratio_interval[1]) > 0:
            return "missed"
        return "met" if disparity and disparity.complete and self.excess(disparity) <= 0 else "inconclusive"

    def growth_to_confirm(self, rates: Rates) -> float:
        """Return how many times as many rows would confirm the limit for groups that are treated alike."""
        alike = replace(rates, values=np.broadcast_to(rates.pooled(), rates.values.shape))

        def is_confirmed(doublings: float) -> bool:
            rows, noise = rates.effective_rows * 2**doublings, rates.noise / 2**doublings
            grown = Disparity.of(replace(alike, effective_rows=rows, noise=noise))
            return grown is not None and self.excess(grown) <= 0

        low, high = -8.0, 24.0
        if not is_confirmed(high):
            return math.inf
        while high - low > 0.02:
            middle = (low + high) / 2
            low, high = (low, middle) if is_confirmed(middle) else (middle, high)
        return float(2**high)

    def in_words(
        self,
        verdict: Verdict | None,
        gap: Interval | None,
        ratio: Interval | None,
        rows_to_confirm: int | None,
    ) -> str:
        """Word a verdict, given the intervals behind it, for the terminal and the pages alike."""
        if gap is None:
            return f"The gap is undefined: fewer than two groups have {MIN_ROWS} rows to compare."
        evidence = (
            f"With 95% confidence, the gap lies between {100 * gap[0]:.1f} and {100 * gap[1]:.1f} points"
        )
        evidence += f", and the ratio between {ratio[0]:.2f} and {ratio[1]:.2f}." if ratio else "."
        if verdict is None:
            return f"No limit was set. {evidence}"
        if verdict != "inconclusive":
            return f"The limit, {self}, is {'met' if verdict == 'met' else 'MISSED'}. {evidence}"
        supported = Limit(
            self.max_gap and math.ceil(1000 * gap[1]) / 1000,
            self.min_ratio and ratio and math.floor(100 * ratio[0]) / 100,
        )
        support = f" These rows support {supported}." if supported.max_gap or supported.min_ratio else ""
        cure = (
            f" It would take about {rows_to_confirm:,} rows to confirm the limit." if rows_to_confirm else ""
        )
        return f"The limit, {self}, is neither confirmed nor ruled out. {evidence}{support}{cure}"

    def _beyond(self, gap: float, ratio: float) -> float:
        return max(
            -math.inf if self.max_gap is None else gap - self.max_gap,
            -math.inf if self.min_ratio is None else self.min_ratio - ratio,
        )


def _points(gap: float) -> str:
    return "point" if math.isclose(gap, 0.01) else "points"
