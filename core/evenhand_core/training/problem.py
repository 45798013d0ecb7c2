"""The constrained problem that the census defines: a utility to raise, and what a multiplier does to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.training import Floats, Ints, Mask
from evenhand_core.training.cells import UNLISTED
from evenhand_core.training.job import TrainJob
from evenhand_core.training.notions import among, compared_rates, events
from evenhand_core.training.rates import MIN_ROWS, Rates, rows_behind

MIN_CLASS_ROWS = 10


@dataclass(frozen=True, eq=False)
class Problem:
    job: TrainJob
    census: Ints
    """Of the training rows."""
    tilt: float = 0
    """Training weighs the positives by e to this power more than utility does, which moves the threshold."""

    def check(self) -> None:
        """Refuse a job whose rows cannot support a classifier or a gap."""
        job = self.job
        for name, rows in zip(
            (" or ".join(job.negative), job.positive), self.census.sum((0, 2)), strict=True
        ):
            if rows < MIN_CLASS_ROWS:
                raise InputError(
                    f"Fewer than {MIN_CLASS_ROWS} training rows at all sites together have {job.label} = "
                    f"{name!r}. A classifier needs both classes."
                )
        for rate, compared in zip(compared_rates(job), self.compared, strict=True):
            if compared.sum() < 2:
                raise InputError(
                    f"{job.notion} is undefined. It needs two groups with {MIN_ROWS} training rows"
                    f"{among(job, rate)}. These have fewer: {'; '.join(np.array(job.groups)[~compared])}."
                )

    @cached_property
    def rows(self) -> Floats:
        """Shape (events, groups): the rows behind each rate."""
        return rows_behind(self.job, self.census)

    @cached_property
    def compared(self) -> Mask:
        return self.rows >= MIN_ROWS

    @cached_property
    def _class_weights(self) -> Floats:
        """What each class's rate is worth. They add up to one."""
        if self.job.cost_ratio is None:
            return np.array([0.5, 0.5])
        costs = self.census.sum((0, 2)) * np.array([1, self.job.cost_ratio])
        return np.asarray(costs / costs.sum())

    def utility(self, classes: Rates) -> float:
        return float(classes.values @ self._class_weights)

    @property
    def no_multipliers(self) -> Floats:
        return np.zeros(self.compared.sum())

    @property
    def group_shares(self) -> Floats:
        """For each moment, its group's share of its event's compared rows."""
        rows = self.rows * self.compared
        return np.asarray((rows / rows.sum(1, keepdims=True))[self.compared])

    @property
    def plain_gains(self) -> Floats:
        """For each cell, what a positive decision adds to 2·utility."""
        weights = self._class_weights * np.exp([0, self.tilt])
        by_label = (
            2 * weights / weights.sum() * np.array([-1, 1]) * self.census.sum() / self.census.sum((0, 2))
        )
        return np.broadcast_to(by_label[:, None], self.census.shape).flatten()

    def gains(self, multipliers: Floats) -> Floats:
        """Return for each cell what a positive decision adds to 2·utility − Σ multiplier·share·moment."""
        census, rows = self.census, self.rows * self.compared
        gains = self.plain_gains.reshape(census.shape)
        shifts = np.zeros(self.compared.shape)
        shifts[self.compared] = multipliers if self.job.wanted else -multipliers
        centred = (shifts - np.average(shifts, 1, rows, keepdims=True)) * self.compared
        rarity = census.sum() / rows.sum(1, keepdims=True)
        gains[:UNLISTED] -= np.einsum("eg,elm->glm", centred * rarity, events(self.job))
        return gains.ravel()
