"""Knots for the numeric columns, from summed histograms on a public decimal grid.

The grid starts at one significant digit. Crowded bins then gain a digit at a time, so that years or
dates, which all share their first digits, are resolved as well as incomes. Most columns need `DIGITS`. One
whose values lie in a narrow range far from zero goes on until they come apart.
"""

from decimal import Decimal

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.encoding import MAX_KNOTS, Encoding, numeric_columns
from evenhand_core.training.job import TrainJob
from evenhand_core.training.questions.describing import Histograms
from evenhand_server.training.federation import Federation

DIGITS, MOST_DIGITS = 4, 13
CROWDED = 20  # A bin with fewer rows is never looked into.
_HEAVY = 1 / 16  # A bin with this share of the rows should hold two knots, unless it holds one value.
_SPLITS = 48  # Bins split in one pass.
_MAGNITUDES = [float(f"{digit}e{exponent}") for exponent in range(-9, 19) for digit in range(1, 10)]
_GRID = np.array([*(-value for value in reversed(_MAGNITUDES)), 0, *_MAGNITUDES])


def find_knots(federation: Federation, job: TrainJob) -> tuple[tuple[float, ...], ...]:
    grids: list[Floats] = [_GRID] * len(numeric_columns(job))
    if not grids:
        return ()
    for digit in range(1, MOST_DIGITS + 1):
        bins = federation.ask(Histograms(Encoding(job, ()), tuple(map(tuple, grids))))
        counts = [padded[: len(grid)].astype(float) for padded, grid in zip(bins.counts, grids, strict=True)]
        heavy = np.maximum(2 * CROWDED, _HEAVY * bins.counts.sum(1))
        coarse = (digit < DIGITS) | ((bins.counts - bins.repeats_of_edge).max(1) >= heavy)
        if not any(coarse) or digit == MOST_DIGITS:
            break
        grids = [
            _finer(grid, own) if refine else grid
            for grid, own, refine in zip(grids, counts, coarse, strict=True)
        ]
    return tuple(
        quantiles(grid, own, min(MAX_KNOTS, max(2, int(own.sum() // 10))))
        for grid, own in zip(grids, counts, strict=True)
    )


def decimal_cuts(low: float, high: float, parts: int) -> list[float]:
    """Return the numbers that cut a range into equal parts, in decimal arithmetic so that they are round."""
    start, end = Decimal(str(low)), Decimal(str(high))
    return [float(start + (end - start) * step / parts) for step in range(1, parts)]


def _finer(edges: Floats, counts: Floats) -> Floats:
    """The occupied bins, the most crowded of them cut in ten."""
    crowded = [
        index for index in np.argsort(-counts[:-1], kind="stable")[:_SPLITS] if counts[index] >= CROWDED
    ]
    cuts = [cut for index in crowded for cut in decimal_cuts(edges[index], edges[index + 1], 10)]
    occupied = np.flatnonzero(counts)
    return np.unique([0, *edges[occupied], *edges[np.minimum(occupied + 1, len(edges) - 1)], *cuts])


def quantiles(edges: Floats, counts: Floats, most: int, few: float = 5) -> tuple[float, ...]:
    """Return up to `most` evenly spaced quantiles. No one value, such as a dominant zero, takes two."""
    edges, counts = edges[counts > 0], counts[counts > 0]
    if not len(edges):
        return (0.0,)
    for _ in range(10):
        counts = np.minimum(counts, max(counts.sum() / most, few))
    ranks = np.cumsum(counts)
    margin = min(0.8 * few, ranks[-1] / 4)  # The very largest and smallest values never become knots.
    return tuple(
        np.unique(
            edges[np.searchsorted(ranks, np.linspace(margin, ranks[-1] - margin, most), "right")]
        ).tolist()
    )
