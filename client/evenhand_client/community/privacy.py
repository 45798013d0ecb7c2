"""The mechanisms, from OpenDP, through which alone anything about residents may leave a community.

The unit of privacy is one row, added or removed. Each use of a mechanism spends a part of a release's ε.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_laplace, make_noisy_max
from opendp.measures import max_divergence
from opendp.metrics import l1_distance, linf_distance
from opendp.mod import Measurement, enable_features

from evenhand_core.planning.noisy import Floats, Noisy
from evenhand_core.planning.question import Question

SENSITIVITY = 2**24
"""No row adds more whole units than this to one measurement. Rounding can never add to a whole number."""


@dataclass(frozen=True)
class Tally:
    """Each row adds its weight times its `rate` to its `cell`."""

    cell: NDArray[np.intp] | int
    rate: Floats | float = 1.0


@dataclass(frozen=True)
class Meter:
    """Counts a community's rows, with the noise that a share of `epsilon` buys."""

    weight: Floats
    cap: float
    """The most that one row adds to a measurement, over all of its cells."""
    epsilon: float | None
    """None counts exactly."""
    is_forecast: bool = False
    """Leave the noise out, but still say how large it would be. Such counts must never be released."""

    @classmethod
    def of(
        cls, weight: Floats, question: Question, epsilon: float | None, is_forecast: bool = False
    ) -> "Meter":
        if question.no_privacy:
            weight = np.minimum(weight, question.max_weight or np.inf)
            return cls(weight, float(weight.max(initial=1e-9)), None)
        return cls(weight, question.max_weight or 1.0, epsilon, is_forecast)

    def scale(self, share: float) -> float:
        """The scale of the Laplace noise on each cell, in residents."""
        return self.cap / (share * self.epsilon) if self.epsilon else 0.0

    def units(self, tallies: Sequence[Tally], cells: int) -> NDArray[np.int64]:
        """Count exactly, in whole units. A row serves the tallies in order, until its units run out."""
        totals, left = np.zeros(cells, np.int64), np.full(len(self.weight), SENSITIVITY)
        for tally in tallies:
            wanted = np.rint(self.weight * tally.rate / self.cap * SENSITIVITY)
            given = np.clip(wanted, 0, left).astype(np.int64)
            left -= given
            np.add.at(totals, np.broadcast_to(tally.cell, given.shape), given)
        return totals

    def count(self, tallies: Sequence[Tally], cells: int, share: float) -> Noisy:
        """Measure residents by cell, for `share` of the meter's ε."""
        if self.epsilon is None:
            totals = np.zeros(cells)
            for tally in tallies:
                np.add.at(totals, np.broadcast_to(tally.cell, self.weight.shape), self.weight * tally.rate)
            return Noisy(totals, np.zeros(cells))
        return self.publish(self.units(tallies, cells), share)

    def publish(self, units: NDArray[np.int64], share: float) -> Noisy:
        """Add noise to units that one row moves by at most `SENSITIVITY` in all, and give residents."""
        if self.epsilon and not self.is_forecast:
            units = np.array(laplace_mechanism(share * self.epsilon)(units.tolist()))
        residents = units.astype(float) * (self.cap / SENSITIVITY)
        return Noisy(residents, np.full(len(units), 2**0.5 * self.scale(share)))

    def pick(self, scores: NDArray[np.int64], share: float) -> int:
        """Pick the index of a high score, where one row moves each score by at most `SENSITIVITY`."""
        if self.epsilon is None:
            return int(scores.argmax())
        return int(selection_mechanism(share * self.epsilon)(scores.tolist()))


def laplace_mechanism(epsilon: float) -> Measurement:
    """OpenDP's exact discrete Laplace mechanism. It takes its randomness from the system and has no seed."""
    enable_features("contrib")
    space = vector_domain(atom_domain(T="i64")), l1_distance(T="i64")
    return make_laplace(*space, scale=_rounded_up(SENSITIVITY / epsilon))


def selection_mechanism(epsilon: float) -> Measurement:
    """OpenDP's report-noisy-max, for scores that one row may move in different directions."""
    enable_features("contrib")
    space = vector_domain(atom_domain(T="i64")), linf_distance(T="i64")
    return make_noisy_max(*space, max_divergence(), scale=_rounded_up(2 * SENSITIVITY / epsilon))


def _rounded_up(scale: float) -> float:
    """Add enough that the parts of ε, each rounded as a float, never add up to more than the whole."""
    return scale * (1 + 1e-12)
