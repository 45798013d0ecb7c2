"""Knots from noisy histograms: of the powers of ten first, and then a digit at a time where rows crowd."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding, numeric_columns
from evenhand_core.training.job import TrainJob
from evenhand_core.training.questions.noisy import NoisyHistograms
from evenhand_server.training.knots import decimal_cuts, quantiles
from evenhand_server.training.private.budget import Budget

PASSES = (2.5, 3, 1.5, 0.5, 0.5)
"""The parts of the budget for each. Only values that share their first digits, as dates do, need the last."""
_MOST_KNOTS, _MOST_KNOTS_IN_ALL = 14, 300
_POWERS = [float(f"1e{exponent}") for exponent in range(-6, 16)]
_DECADES = (-1e30, *(-it for it in reversed(_POWERS)), 0.0, *_POWERS)
_SURE = 3.5  # Standard deviations of the noise, above which a count is taken to be of real rows.


class Bin(NamedTuple):
    low: float
    high: float
    rows: float

    def cuts(self) -> list[float]:
        """Return the round numbers inside it: a power of ten's multiples, and else its tenths."""
        low, high = Decimal(str(self.low)), Decimal(str(self.high))
        return decimal_cuts(self.low, self.high, 9 if low * 10 == high or high * 10 == low else 10)


def noisy_knots(budget: Budget, job: TrainJob, people: float) -> tuple[tuple[float, ...], ...]:
    columns = len(numeric_columns(job))
    if not columns:
        budget.skip(sum(PASSES))
        return ()
    counts, noise = _counted(budget, job, PASSES[0], [_DECADES] * columns)
    bins = [
        [Bin(*it) for it in zip(_DECADES[1:], _DECADES[2:], own[1:], strict=False) if it[2] > _SURE * noise]
        for own in counts
    ]
    most = int(np.clip(min(people / noise / 15, _MOST_KNOTS_IN_ALL / columns), 4, _MOST_KNOTS))
    for number, parts in enumerate(PASSES[1:]):
        crowded = [_crowded(own, noise, most, is_late=number > 1) for own in bins]
        if not any(crowded):
            budget.skip(parts)
            continue
        edges = [tuple(sorted({x for it in own for x in (it.low, *it.cuts(), it.high)})) for own in crowded]
        counts, finer_noise = _counted(budget, job, parts, edges)
        bins = [
            [
                part
                for it in own
                for part in (
                    _split(it, dict(zip(lows, found, strict=True)), finer_noise) if it in split else [it]
                )
            ]
            for own, split, lows, found in zip(bins, crowded, edges, counts, strict=True)
        ]
    return tuple(_knots(own, most, noise) for own in bins)


def _counted(
    budget: Budget, job: TrainJob, parts: float, edges: list[tuple[float, ...]]
) -> tuple[list[Floats], float]:
    found = budget.ask(NoisyHistograms, Encoding(job, ()), parts, edges=tuple(edges))
    return np.split(found.values, np.cumsum(list(map(len, edges)))[:-1]), found.noise


def _crowded(bins: list[Bin], noise: float, most: int, *, is_late: bool) -> list[Bin]:
    """Return the bins to look into. Later passes go only to a column that still has too few for its knots."""
    sized = [it for it in bins if it.low != 0]
    is_flag = [it[:2] for it in sized] == [(1, 2)]
    if is_flag or (is_late and len(sized) > most / 2):
        return []
    least = max(2 * _SURE * noise, sum(it.rows for it in sized) / (1.5 * most))
    return [it for it in sized if it.rows > least]


def _split(whole: Bin, counts: dict[float, float], noise: float) -> list[Bin]:
    """Divide a bin's rows between its parts, leaving out the parts whose counts look like noise alone."""
    lows = [whole.low, *whole.cuts()]
    found = np.array([counts[low] for low in lows])
    is_real = found > _SURE * noise
    if found[~is_real].sum() > _SURE * noise * np.sqrt((~is_real).sum()) or not is_real.any():
        is_real = found > 0  # The rows are spread thinly over many parts.
    if not is_real.any():
        return [whole]
    rows = found * whole.rows / found[is_real].sum()
    parts = map(Bin, lows, [*lows[1:], whole.high], rows.tolist())
    return [part for part, is_kept in zip(parts, is_real, strict=True) if is_kept]


def _knots(bins: list[Bin], most: int, noise: float) -> tuple[float, ...]:
    lows, rows = np.array([it.low for it in bins]), np.array([it.rows for it in bins])
    knots = quantiles(lows, rows, most, noise)
    if not bins:
        return knots
    # Knots are the bins' lower ends, so a wide last bin needs its upper end too. A 1 is most likely a flag.
    top = bins[-1]
    is_wide = top.high - top.low >= (top.low - knots[0]) / 4 and top.low != 1
    return (*knots, top.high) if is_wide or len(knots) == 1 else knots
