"""Two halves, corrected: how every row can both train a model and measure it.

People are dealt into two halves, and one *copy* of the model trains on each, from the same start. The model
that ships is the mean of the two. It flatters each row by about two fifths as much as the copy that
trained on that row does, and the other copy shows by how much that is. So a row counts as

    shipped + 0.4 × (decision of the copy that never saw the row − decision of the copy that did)

which estimates the shipped model's decision on a new person like it. Copies come as (models, 2, size).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand_core.training import Floats, Ints, Mask
from evenhand_core.training.design import Sliceable
from evenhand_core.training.family import Family, decide
from evenhand_core.training.job import TrainJob
from evenhand_core.training.scores import count_by_bin, first_bins, usual_bins_of

UNSEEN = -1
CORRECTION = 0.4
"""A half, were the model linear. The mean of two networks keeps less of what each memorised."""
ESTIMATES = np.add.outer([0, 1], CORRECTION * np.array([-1, 0, 1])).ravel()
"""All that a row can count as, by the shipped decision and then the copies' difference."""


def uncorrected(decisions: Mask | Ints) -> Ints:
    """Return plain decisions as indices into `ESTIMATES`."""
    return 3 * decisions.astype(np.int8) + 1


def shipped(copies: Floats) -> Floats:
    return np.asarray(copies.mean(-2))


@dataclass(frozen=True, eq=False)
class Scored:
    """The logits of some models and of their copies, each in the shape (models, rows)."""

    shipped: Floats
    first: Floats
    second: Floats
    signs: Ints
    """For each row: 1 if the first copy saw its person, -1 if the second did, and 0 if neither."""

    @classmethod
    def of(cls, family: Family, copies: Floats, rows: Sliceable, seen_by: Ints) -> "Scored":
        mean, first, second = family.logits_of_copies(copies, rows)
        return cls(mean, first, second, (seen_by == 0).view(np.int8) - (seen_by == 1).view(np.int8))

    def estimates(self) -> Ints:
        """Return each row's corrected decision as an index into `ESTIMATES`."""
        mean, first, second = (decide(it).view(np.int8) for it in (self.shipped, self.first, self.second))
        return np.asarray(uncorrected(mean) + self.signs * (second - first))

    def histograms(self, job: TrainJob, cells: Ints) -> Floats:
        """Return each model's corrected histogram of logits. `cells` is as for `histogram_of`."""
        starts, shares = first_bins(job, cells), CORRECTION * self.signs

        def counted(logits: Floats, weights: Floats | None = None) -> Floats:
            return count_by_bin(job, starts + usual_bins_of(logits), weights)

        return np.array(
            [
                counted(mean) + (counted(second, shares) - counted(first, shares))
                for mean, first, second in zip(self.shipped, self.first, self.second, strict=True)
            ]
        )

    def corrected(self, figure: Callable[[Floats], Floats]) -> Floats:
        """Correct any figure of a row's logit in the same way."""
        difference = self.signs * (figure(self.second) - figure(self.first))
        return np.asarray(figure(self.shipped) + np.float32(CORRECTION) * difference)
