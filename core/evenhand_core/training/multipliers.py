"""The Lagrange multipliers that steer each moment to zero."""

from dataclasses import dataclass

import numpy as np

from evenhand_core.training import Floats

_TEMPERING = 0.1
"""Each unit of λ excuses this many standard errors of its moment, so a small group's noise is not chased."""


@dataclass(frozen=True, eq=False)
class Multipliers:
    """One λ for each moment, which seeks the value that holds the moment at zero.

    How strongly a moment answers its λ varies widely between data sets, so each has its own step size:
    larger while the moment barely moves, and smaller once it overshoots.
    """

    values: Floats
    step_sizes: Floats
    moments: Floats

    @classmethod
    def at_rest(cls, zeros: Floats) -> "Multipliers":
        return cls(zeros, zeros + 3, zeros)

    def after(self, moments: Floats, errors: Floats) -> "Multipliers":
        """Move each λ with its moment. `errors` are the moments' standard errors."""
        moments = moments - _TEMPERING * errors * self.values
        agreement = moments * self.moments
        sizes = self.step_sizes * np.select([agreement > self.moments**2 / 2, agreement < 0], [1.6, 0.6], 1)
        reach = 0.7 + 0.25 * np.abs(self.values)
        return Multipliers(self.values + np.clip(sizes * moments, -reach, reach), sizes, moments)

    def settled_by(self, zeta: float) -> Floats:
        """Return where a penalty ζ·gap² leaves them: λ equals 2ζ·gap, and the gap falls linearly with λ."""
        return self.values * zeta / (1 + zeta)


class SteadyMultipliers:
    """The same for private training, where moments are noisy and late, and growing steps would swing.

    Each λ is the sum of its moments so far, plus the latest once more as a brake. The first moments set the
    step's size, so that about the same number of rounds closes a wide gap and a narrow one.
    """

    def __init__(self) -> None:
        self._step_sizes: Floats | None = None
        self._sums: Floats = np.zeros(())

    def after(self, moments: Floats, errors: Floats) -> Floats:
        """Take in a round's moments, and return the multipliers for the next."""
        moments = moments - _TEMPERING * errors * self._sums
        if self._step_sizes is None:
            self._step_sizes = 0.35 / np.hypot(np.abs(moments).max(), 2 * errors)
        self._sums = self._sums + self._step_sizes * moments
        return self._sums + self._step_sizes * moments
