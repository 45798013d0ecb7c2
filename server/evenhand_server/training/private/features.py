"""The coordinates of private training, in which the inputs are about uncorrelated and of equal size.

There a few dozen steps are enough, and one bound on the gradient's length suits every row.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from evenhand_core.training import Floats
from evenhand_core.training.questions.noisy import NoisyGram
from evenhand_core.training.scorecard import Scorecard
from evenhand_server.training.private.census import PrivateSetup
from evenhand_server.training.private.standardising import prior_precision, spans_of, standardised

PARTS = 4


@dataclass(frozen=True, eq=False)
class Features:
    scorecard: Scorecard
    usage: Floats
    basis: Floats
    """Shape (slots, features)."""
    length: float
    """Of a typical row's features."""
    variances: Floats
    """Of each feature, roughly."""

    @classmethod
    def whitened(cls, setup: PrivateSetup) -> "Features":
        """Standardise each column by its slots' usage, and then undo the strong correlations between them."""
        basis, people = standardised(setup.encoding, setup.usage), setup.training_rows
        size = basis.shape[1]
        squared_length = 1 + setup.usage @ basis[:, 1:] ** 2 @ np.ones(size - 1) / people
        asked = {"basis": basis, "clip": 1.5 * squared_length}
        products, noise = setup.budget.ask(NoisyGram, setup.encoding, PARTS, **asked)
        variances, directions = np.linalg.eigh(NoisyGram.symmetric(products, size) / people)
        # Noise alone gives eigenvalues up to this, and so nothing smaller is known.
        scales = np.maximum(variances, max(1, noise * math.sqrt(2 * size) / people))
        length = math.sqrt(max((variances / scales).sum(), 1))
        whitened = basis @ directions / np.sqrt(scales)
        return cls(Scorecard(setup.encoding), setup.usage, whitened, length, variances / scales)

    def deviation(self, coordinates: Floats) -> float:
        """Return about how widely the logits at some coordinates are spread."""
        weights = self.weights(coordinates)
        mean, squares, by_slot = (
            float(weights[-1]),
            self.variances @ coordinates**2,
            self.usage @ weights[:-1] ** 2,
        )
        people = self.usage.sum() / len(self.scorecard.encoding.spans)
        return math.sqrt(max(squares - mean**2, by_slot / people / 2))

    def weights(self, coordinates: Floats, offset: float = 0) -> Floats:
        """Return the finished scorecard at some coordinates, with an offset added to its logits."""
        return np.asarray(
            self.scorecard.centred(np.append(self.basis @ coordinates, offset)[None], self.usage)[0]
        )

    @cached_property
    def penalty(self) -> Floats:
        """The prior's precision in these coordinates."""
        encoding, points = self.scorecard.encoding, self._centred
        return np.asarray(sum(prior_precision(encoding, it, points[it]) for it in spans_of(encoding)))

    def monotone(self, coordinates: Floats) -> Floats:
        """Return the nearest coordinates at which every monotone column keeps its direction."""
        rises = [sign * np.diff(self.basis[slots], axis=0) for slots, sign in self.scorecard.monotone]
        if not sum(map(len, rises)):
            return coordinates
        normals = np.vstack(rises).T
        return np.asarray(
            coordinates + normals @ nnls(normals, -coordinates, maxiter=100 * normals.shape[1])[0]
        )

    @property
    def _centred(self) -> Floats:
        """The basis without the constant, which the first column's slots carry."""
        centred, first = self.basis.copy(), next(iter(self.scorecard.encoding.spans.values()))
        centred[first] -= self.usage[first] @ centred[first] / max(self.usage[first].sum(), 1)
        return centred
