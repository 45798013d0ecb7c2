"""Rates of decisions, each with how much its rows are worth as evidence.

A rate is taken over a *stratum*: one group within one event of the notion, or one of the two classes. Rows
of one person are not independent, so every rate carries its *effective rows*: the number of independent
rows that would make it as certain as it is.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evenhand_core.training import Floats, Ints, Mask
from evenhand_core.training.cells import UNLISTED, census_shape, table_shape
from evenhand_core.training.job import TrainJob
from evenhand_core.training.notions import compared_rates, events

MIN_ROWS = 30
"""Every rate with this many rows behind it is held to the limit and counts in the gap, and no other."""


def strata(job: TrainJob) -> Mask:
    """Return which cells of the census each stratum covers, as (strata, cells). The classes come last."""
    shape, groups = census_shape(job), len(job.groups)
    in_events = np.einsum("elm,gh->eghlm", events(job), np.eye(groups, shape[0], dtype=bool))
    in_classes = np.broadcast_to(np.eye(2, dtype=bool)[:, None, :, None], (2, *shape))
    return np.vstack([in_events.reshape(-1, math.prod(shape)), in_classes.reshape(2, -1)])


def rows_behind(job: TrainJob, census: Floats | Ints) -> Floats:
    """Add a census up by event and group."""
    return np.asarray(np.einsum("elm,glm->eg", events(job).astype(float), census[:UNLISTED]))


class Tally(NamedTuple):
    """One model's decisions on some rows. A stack of tallies has one more axis in front of each part."""

    table: Floats
    """See `cells`. A corrected decision may count as a fraction, so these need not be whole."""
    squared_positives: Floats
    """For each stratum, the sum over people of (their positive decisions in it)²."""
    positives_by_rows: Floats
    """Likewise, of their positive decisions times their rows."""
    squared_rows: Floats

    @classmethod
    def zeros(cls, job: TrainJob, *models: int) -> "Tally":
        return cls(
            np.zeros((*models, *table_shape(job))),
            *np.zeros((3, *models, len(compared_rates(job)) * len(job.groups) + 2)),
        )

    def of_model(self, line: int) -> "Tally":
        return Tally(*(part[line] for part in self))

    def counts(self) -> Ints:
        """Round the table to counts that could have occurred."""
        rows = self.table.sum(-1).round()
        positives = np.clip(self.table[..., 1].round(), 0, rows)
        return np.stack([rows - positives, positives], -1).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Rates:
    values: Floats
    """NaN where there are no rows."""
    rows: Floats
    effective_rows: Floats
    slack: Floats | float = 0
    """How far each value may be from the exact one, where that is withheld."""
    noise: Floats | float = 0
    """The standard deviation of the privacy noise in each value."""

    @property
    def compared(self) -> Mask:
        return self.rows >= MIN_ROWS

    def margins(self, comparisons: int = 1) -> tuple[Floats, Floats]:
        """Return how far Wilson's 95% interval reaches below and above each rate, after Bonferroni."""
        z, rates, rows = NormalDist().inv_cdf(1 - 0.025 / comparisons), self.values, self.effective_rows
        centre = (rates * rows + z * z / 2) / (rows + z * z)
        reach = z * np.sqrt(rows * rates * (1 - rates) + z * z / 4) / (rows + z * z)
        slack = math.sqrt(2) * self.slack  # Margins are combined in pairs as independent, and slack is not.
        below, above = (
            np.hypot(it, z * self.noise) for it in (rates - centre + reach, centre + reach - rates)
        )
        return below + slack, above + slack

    def pooled(self) -> Floats:
        """Return, in the shape (events, 1), each event's rate over all its compared groups."""
        rows = self.rows * self.compared
        return np.asarray(
            (np.nan_to_num(self.values) * rows).sum(1, keepdims=True)
            / np.maximum(rows.sum(1, keepdims=True), 1)
        )


def rates_of(job: TrainJob, tally: Tally, overlap: float = 1) -> tuple[Rates, Rates]:
    """Return the wanted outcome's rates by (event, group), and the true-negative and true-positive rates.

    `overlap` is the factor by which people with rows at several sites raise every variance.
    """
    in_strata = strata(job)
    negatives, positives = (in_strata @ tally.counts().reshape(-1, 2)).T
    rows = (negatives + positives).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        rate, exact = positives / rows, in_strata @ tally.table[..., 1].ravel() / rows
        squared_residuals = (
            tally.squared_positives - 2 * exact * tally.positives_by_rows + exact**2 * tally.squared_rows
        )
        # A rate of 0 or 1 shows no spread, so each person's rows are then taken to be alike.
        design_effect = np.where(
            rate % 1 == 0, tally.squared_rows / rows, squared_residuals / (rows * rate * (1 - rate))
        )
    effective = rows / np.fmax(design_effect.round(9), 1) / overlap
    by_group = (
        part[:-2].reshape(-1, len(job.groups)) for part in (rate if job.wanted else 1 - rate, rows, effective)
    )
    return Rates(*by_group), Rates(np.abs([1, 0] - rate[-2:]), rows[-2:], effective[-2:])
