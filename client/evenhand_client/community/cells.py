"""The share of generated residents in each cell of some marginal tables, and its gradient."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from evenhand_core.planning.generator import LATENTS
from evenhand_core.planning.noisy import Floats


class Cells:
    """Those of all the tables, end to end.

    Given a latent, variables are independent. So each table's variables are cut into two *sides*, and the
    table is the product of two small matrices: each latent's chance of each cell of a side.
    """

    def __init__(self, categories: Sequence[int], tables: Sequence[tuple[int, ...]]) -> None:
        sides = [side for it in tables for side in (it[: len(it) // 2], it[len(it) // 2 :])]
        blocks = [_membership(categories, side) for side in sides]
        self._membership = np.vstack(blocks)
        self._chances, self._slopes = np.empty((2, len(self._membership), LATENTS), np.float32)
        lines = _end_to_end(list(map(len, blocks)))
        sizes = [math.prod(categories[variable] for variable in it) for it in tables]
        self._tables = list(zip(_end_to_end(sizes), lines[::2], lines[1::2], strict=True))

    def shares(self, log_probabilities: Floats) -> Floats:
        """Take each latent's for each category, in the shape (latents, categories of all variables)."""
        chances = np.exp(self._membership @ log_probabilities.T, out=self._chances)
        by_table = [(chances[first] @ chances[second].T).ravel() for _, first, second in self._tables]
        return np.asarray(np.concatenate(by_table) / LATENTS)

    def gradient(self, weights: Floats) -> Floats:
        """Return that of `weights @ shares`, for the log-probabilities that `shares` was last given."""
        chances, slopes = self._chances, self._slopes
        for cells, first, second in self._tables:
            table = weights[cells].reshape(first.stop - first.start, -1)
            np.dot(table, chances[second], out=slopes[first])
            np.dot(table.T, chances[first], out=slopes[second])
        return np.asarray((slopes * chances).T @ self._membership / LATENTS)


def _membership(categories: Sequence[int], side: tuple[int, ...]) -> Floats:
    """Shape (the side's cells, categories): 1 where a cell needs a category of a variable."""
    shape, starts = [categories[variable] for variable in side], np.cumsum([0, *categories])
    block = np.zeros((math.prod(shape), starts[-1]), np.float32)
    for variable, category in zip(side, np.indices(shape), strict=True):
        block[np.arange(len(block)), starts[variable] + category.ravel()] = 1
    return block


def _end_to_end(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
