"""The coordinates in which a numeric column is trained: the rise from each knot to the next.

That is the piecewise-linear encoding, centred, plus one overall slope. Neighbouring knots then learn
together, while a finished model is still a plain table with one line for each slot.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.encoding import BLOCK, MISSING_SLOT, Encoding


@dataclass(frozen=True)
class PiecewiseLinearBasis:
    blocks: Floats
    """Shape (numeric columns, BLOCK, BLOCK): each slot's value of each basis function."""

    @classmethod
    def centred_on(cls, encoding: Encoding, usage: Floats) -> "PiecewiseLinearBasis":
        """Build the basis from the federation's total weight in each slot."""
        return cls(_blocks(tuple(map(len, encoding.knots)), usage.astype(float).tobytes()))

    def apply(self, table: Floats, *, backward: bool = False) -> Floats:
        """Turn a (slots, outputs) table from rises into slots, in place, or its gradient back."""
        numeric = table[: len(self.blocks) * BLOCK].reshape(len(self.blocks), BLOCK, table.shape[1])
        numeric[:] = (self.blocks.transpose(0, 2, 1) if backward else self.blocks) @ numeric
        return table


@lru_cache(maxsize=2)  # Every round of a job has the same.
def _blocks(knot_counts: tuple[int, ...], usage: bytes) -> Floats:
    blocks = np.zeros((len(knot_counts), BLOCK, BLOCK), np.float32)
    for index, count in enumerate(knot_counts):
        at_knots = np.frombuffer(usage)[index * BLOCK :][:count]
        rows = max(at_knots.sum(), 1)
        rises = np.tril(np.ones((count, count)))
        rises -= at_knots @ rises / rows
        rank = rises.sum(1)
        # The fewer the rows, the more a column's effect leans on one straight line through its ranks.
        rises *= np.clip(math.sqrt(rows / 4000), 1, 2.5) / math.sqrt(count)
        rises[:, 0] = rank / 2 / max(math.sqrt(at_knots @ rank**2 / rows), count / 8)
        blocks[index, :count, :count] = rises
        blocks[index, MISSING_SLOT, MISSING_SLOT] = 1
    return blocks
