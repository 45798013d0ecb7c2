"""The constrained problem that the census defines: a utility, and moments that should be zero."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.training import Floats, Ints, Mask, notions
from evenhand_core.training.cells import HELD, TRAINING, UNLISTED, VALIDATION
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import class_rates


@dataclass(frozen=True, eq=False)
class Problem:
    job: TrainJob
    censuses: Ints
    """One for each part."""

    def check(self) -> None:
        job, classes = self.job, self.censuses.sum((1, 3))
        for name, by_part in zip((" or ".join(job.negative), job.positive), classes.T, strict=True):
            if not by_part.any():
                raise InputError(
                    f"No row at any site has {job.label} = {name!r}. A classifier needs both classes."
                )
            if not (by_part[TRAINING] and by_part[VALIDATION]):
                raise InputError(
                    f"Only {by_part.sum()} rows have {job.label} = {name!r}: too few to train and validate."
                )
        if np.count_nonzero(self.censuses.sum((0, 2, 3))[:UNLISTED]) < 2:
            columns = " and ".join(column.name for column in job.sensitive)
            raise InputError(
                f"All sites together hold only one group of {columns}, so there is no gap to measure."
            )
        if self.compared.sum(1).min() < 2:
            lacking = ", ".join(np.array(job.groups)[~self.compared.all(0)])
            raise InputError(f"{job.notion} is undefined: {lacking} has none of the rows that it compares.")

    @cached_property
    def rows(self) -> Ints:
        """Shape (events, groups): the rows that the gap is measured on."""
        return notions.rows_behind(self.job, self.censuses[:HELD].sum(0))

    @cached_property
    def compared(self) -> Mask:
        """The rates held to the limit. A smaller group could be fitted only by memorising its rows."""
        enough = np.clip(self.censuses[:HELD].sum() / 100, 100, 200)
        return notions.comparable(self.job, self.censuses[:HELD].sum(0), enough)

    @cached_property
    def _class_weights(self) -> Floats:
        """What each class's rate is worth. They add up to one."""
        if self.job.cost_ratio is None:
            return np.array([0.5, 0.5])
        costs = self.censuses[TRAINING].sum((0, 2)) * np.array([1, self.job.cost_ratio])
        return np.asarray(costs / costs.sum())

    def utility(self, table: Ints) -> float:
        return float(class_rates(table) @ self._class_weights)

    def gap(self, table: Ints) -> float:
        gap = notions.gap(notions.rates(self.job, table), self.compared)
        assert gap is not None, "check() found two groups with rows for every event"
        return gap

    def moments(self, table: Ints) -> Floats:
        """Equation 13: each compared group's rate of positive decisions, less that of them all."""
        return self._centred(notions.rows_behind(self.job, table[..., 1]) / np.maximum(self.rows, 1))[
            self.compared
        ]

    @property
    def no_multipliers(self) -> Floats:
        return np.zeros(self.compared.sum())

    @property
    def shares(self) -> Floats:
        """For each moment, its group's share of its event's compared rows."""
        rows = self.rows * self.compared
        return np.asarray((rows / rows.sum(1, keepdims=True))[self.compared])

    def gains(self, multipliers: Floats) -> Floats:
        """For each cell, what a positive decision adds to 2·utility − Σ multiplier·share·moment."""
        census = self.censuses[TRAINING]
        by_label = 2 * self._class_weights * np.array([-1, 1]) * census.sum() / census.sum((0, 2))
        gains = np.broadcast_to(by_label[:, None], census.shape).copy()
        shifts = np.zeros(self.compared.shape)
        shifts[self.compared] = multipliers
        rarity = self.censuses[:HELD].sum() / (self.rows * self.compared).sum(1, keepdims=True)
        gains[:UNLISTED] -= np.einsum("eg,elm->glm", self._centred(shifts) * rarity, notions.events(self.job))
        return gains.ravel()

    def _centred(self, values: Floats) -> Floats:
        mean = np.average(values, 1, self.rows * self.compared, keepdims=True)
        return (values - mean) * self.compared
