"""Which rows of each half each step of a round trains on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.design import Paired, ReferenceCoded

SMALLEST_BATCH, LARGEST_BATCH = 64, 1024


class Draw(NamedTuple):
    """One step's rows."""

    indices: Ints
    """Shape (2, rows): each copy's, as places within its own half."""
    rows: Paired
    weights: Floats
    """What makes up for each one's chance of being drawn."""


class Dealer:
    """Deals a site's rows into batches. The same seed, round and gains always give the same ones."""

    def __init__(self, rows: ReferenceCoded, starts: Sequence[int], seed: int) -> None:
        """`starts` says where in `rows` each copy's half begins."""
        self._rows, self._starts, self._seed = rows, np.array(starts)[:, None], seed
        self._dealt: dict[int, list[Draw]] = {}

    def for_round(self, steps: int, gains: Sequence[Floats], random: np.random.Generator) -> list[Draw]:
        """Return each step's rows. `gains` has each half's, in the shape (candidates, rows)."""
        sizes = [it.shape[1] for it in gains]
        if max(sizes) > steps * LARGEST_BATCH:
            return self._deal([_chances(it, steps * LARGEST_BATCH) for it in gains], steps, random)
        if steps not in self._dealt:  # Once, since making a small batch costs a third of training on it.
            certain = [np.ones(size, np.float32) for size in sizes]
            self._dealt[steps] = self._deal(certain, steps, np.random.default_rng(self._seed))
        return [self._dealt[steps][it] for it in random.permutation(steps)]

    def _deal(self, chances: Sequence[Floats], steps: int, random: np.random.Generator) -> list[Draw]:
        """Draw rows by their chances, and go through them as often as it takes to fill equal batches."""
        drawn = [np.flatnonzero(random.random(len(it), np.float32) < it) for it in chances]
        most = max(map(len, drawn))
        size = min(most, max(-(-most // steps), SMALLEST_BATCH))
        orders = [
            np.concatenate([random.permutation(it) for _ in range(-(-size * steps // len(it)))])[
                : size * steps
            ]
            for it in drawn
        ]
        weights = [it.mean() / it[order] for it, order in zip(chances, orders, strict=True)]
        by_step = (np.reshape(it, (2, steps, size)).swapaxes(0, 1) for it in (orders, weights))
        return [
            Draw(indices, Paired.of(self._rows, indices + self._starts), own)
            for indices, own in zip(*by_step, strict=True)
        ]


def _chances(gains: Floats, rows: int) -> Floats:
    """Return each row's chance of being among at most `rows`, in proportion to its gain.

    A rare class then takes part whole, and the gradient is as sure as from a far larger uniform batch.
    """
    sizes = np.abs(gains).mean(0)
    sizes = np.maximum(sizes, sizes.mean() / 10 + 1e-12)  # A penalty needs the rows of no gain too.
    return np.asarray(np.minimum(sizes * (rows / sizes.sum()), 1))
