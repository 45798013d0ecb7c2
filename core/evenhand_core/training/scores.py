"""How a model's logits are spread over some rows, as counts in bins, and what follows from those."""

import math
from dataclasses import dataclass

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import census_shape
from evenhand_core.training.family import THRESHOLD, decide
from evenhand_core.training.job import TrainJob

_BINS, _REACH = 128, 4.85
GRID = np.sinh(np.linspace(-_REACH, _REACH, _BINS)) / 4
"""The middles of the usual bins. They reach ±16, and are narrowest at the threshold, which is an edge."""


def bins_of(logits: Floats, middles: Floats) -> Ints:
    return np.searchsorted(_inner_edges(middles), logits)


def usual_bins_of(logits: Floats) -> Ints:
    """Return the bins on `GRID`, whose edges lie evenly in arcsinh. That is far quicker than a search."""
    step = 2 * _REACH / (_BINS - 1)
    size = np.minimum(np.abs(logits), 100) * (4 / math.cosh(step / 2))
    outwards = np.minimum(np.log(size + np.sqrt(size * size + 1)) / step, _BINS // 2 - 1).astype(np.int16)
    return _BINS // 2 + outwards - (2 * outwards + 1) * ~decide(logits)


def histogram_shape(job: TrainJob, middles: Floats = GRID) -> tuple[int, int, int]:
    """Return the axes of a histogram: groups as in the census, labels, and bins."""
    return *census_shape(job)[:2], len(middles)


def histogram_of(job: TrainJob, cells: Ints, logits: Floats) -> Floats:
    """Count one model's logits on the usual grid. `cells` holds each row's flat index into the census."""
    return count_by_bin(job, first_bins(job, cells) + usual_bins_of(logits))


def first_bins(job: TrainJob, cells: Ints) -> Ints:
    """Return the flat index into a histogram of each row's lowest bin."""
    return cells // census_shape(job)[2] * len(GRID)


def count_by_bin(job: TrainJob, places: Ints, weights: Floats | None = None) -> Floats:
    shape = histogram_shape(job)
    return np.bincount(places, weights, math.prod(shape)).reshape(shape).astype(float)


@dataclass(frozen=True, eq=False)
class Spread:
    """Rows by bin of the logit. Within a bin they are taken to lie evenly."""

    counts: Floats
    middles: Floats

    def quantiles(self, shares: Floats) -> Floats:
        return np.asarray(np.interp(shares, *self._cumulative))

    def shares_below(self, logits: Floats) -> Floats:
        shares, edges = self._cumulative
        return np.asarray(np.interp(logits, edges, shares))

    def offset_for(self, job: TrainJob) -> float:
        """Return what to add to every logit so that the job's selection rate gets the wanted outcome."""
        assert job.selection_rate
        negatives = 1 - job.selection_rate if job.wanted else job.selection_rate
        return THRESHOLD - float(self.quantiles(np.array(negatives)))

    @property
    def _cumulative(self) -> tuple[Floats, Floats]:
        """The share of the rows below each edge, which rises strictly, and the edges."""
        below = np.cumsum([0, *(np.maximum(self.counts, 0) + 1e-9)])
        return below / below[-1], np.array([self.middles[0], *_inner_edges(self.middles), self.middles[-1]])


def _inner_edges(middles: Floats) -> Floats:
    return (middles[1:] + middles[:-1]) / 2
