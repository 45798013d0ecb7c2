"""Counts decisions by cell, and by person where people have several rows."""

import math

import numpy as np
from scipy.sparse import csr_array

from evenhand_core.training import Ints
from evenhand_core.training.cells import census_shape
from evenhand_core.training.halves import ESTIMATES
from evenhand_core.training.job import TrainJob
from evenhand_core.training.rates import Tally, strata


class Tallier:
    """For one set of rows, given each one's flat index into the census and its person's number."""

    def __init__(self, job: TrainJob, cells: Ints, people: Ints) -> None:
        self._job, self._strata = job, strata(job).astype(float)
        has_others = (np.bincount(people) > 1)[people]
        self._repeated = np.flatnonzero(has_others)
        # Rows whose person has others are counted in a second copy of the cells.
        self._bins = (cells + math.prod(census_shape(job)) * has_others) * len(ESTIMATES)
        # A unit is one such person's rows in one stratum.
        rows, stratum = csr_array(self._strata.T)[cells[self._repeated]].nonzero()
        units, unit = np.unique(
            people[self._repeated][rows] * len(self._strata) + stratum, return_inverse=True
        )
        self._unit_rows = csr_array((np.ones(len(rows)), (unit, rows)), (len(units), len(self._repeated)))
        self._unit_strata, self._unit_sizes = units % len(self._strata), np.bincount(unit)

    def __call__(self, estimates: Ints) -> Tally:
        """Tally a stack of models. `estimates` is (models, rows), and holds indices into `ESTIMATES`."""
        tally, cells = Tally.zeros(self._job, len(estimates)), self._strata.shape[1]
        for line, values in enumerate(estimates):
            counts = np.bincount(self._bins + values, minlength=2 * cells * len(ESTIMATES))
            alone, together = counts.reshape(2, cells, len(ESTIMATES))
            tally.table[line].flat = (alone + together) @ np.column_stack([1 - ESTIMATES, ESTIMATES])
            positives, sizes = self._unit_rows @ ESTIMATES[values[self._repeated]], self._unit_sizes
            for part, of_a_row, of_a_unit in (
                (tally.squared_positives, ESTIMATES**2, positives**2),
                (tally.positives_by_rows, ESTIMATES, positives * sizes),
                (tally.squared_rows, ESTIMATES**0, sizes**2),
            ):
                part[line] = self._strata @ (alone @ of_a_row)
                part[line] += np.bincount(self._unit_strata, of_a_unit, len(self._strata))
        return tally
