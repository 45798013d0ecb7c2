"""How far the same people recur across sites, from sums that name nobody.

Each site measures how its own people's rows vary together, but cannot see their rows at other sites. So
sites also add every row to a count sketch of its person. The squared length of the summed sketch estimates
the sum over people of (their rows at all sites)², which passes the sites' own sums only if people recur.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evenhand_core.training import Floats

Keys = NDArray[np.uint64]
"""For each row, a hash that stands for its person, and is the same at every site."""

_BUCKETS = 128  # More would be more exact, but in a small federation would hint at who is in it.
_NOISE = math.sqrt(2 / _BUCKETS)


class Recurrence(NamedTuple):
    sketch: Floats
    squared_rows: Floats
    """The sum over each site's own people of (their rows there)²."""

    @classmethod
    def zeros(cls) -> "Recurrence":
        return cls(np.zeros(_BUCKETS), np.zeros(()))

    @classmethod
    def of(cls, keys: Keys) -> "Recurrence":
        people, rows = np.unique(keys, return_counts=True)
        signs = np.where(people >> 1 & 1, 1.0, -1.0)  # The lowest bit picks the person's half.
        buckets = ((people >> 2) % _BUCKETS).astype(np.intp)
        return cls(np.bincount(buckets, signs * rows, _BUCKETS).astype(float), np.array(rows @ rows, float))

    @property
    def overlap(self) -> float:
        """The factor by which recurring people can raise a variance. It is 1 unless clearly more."""
        factor = float(self.sketch @ self.sketch / max(float(self.squared_rows), 1))
        return factor if factor > 1 + 4 * _NOISE else 1.0
