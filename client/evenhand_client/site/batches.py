"""Which of a half's rows each step of a round trains on."""

from collections.abc import Sequence

import numpy as np

from evenhand_client.site.samples import Part
from evenhand_core.training import Floats, Ints
from evenhand_core.training.family import Batch

SMALLEST_BATCH, LARGEST_BATCH = 64, 1024


class Batches:
    """Deals one half's rows. The same seed, round and gains always give the same batches."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._dealt: dict[int, list[Batch]] = {}

    def for_round(self, steps: int, gains: Floats, random: np.random.Generator) -> Sequence[Batch]:
        """Return a batch for each step. `gains` is in the shape (candidates, rows)."""
        if len(self._part) > steps * LARGEST_BATCH:
            return self._drawn(steps, gains, random)
        if steps not in self._dealt:  # Once, since making a small batch costs a third of training on it.
            rows = np.arange(len(self._part))
            self._dealt[steps] = [
                Batch(it, self._part.design[it], 1)
                for it in _dealt(rows, steps, np.random.default_rng(self._part.job.seed))
            ]
        return [self._dealt[steps][it] for it in random.permutation(steps)]

    def _drawn(self, steps: int, gains: Floats, random: np.random.Generator) -> list[Batch]:
        """Draw each row in proportion to its gain, with a weight that makes up for that chance.

        A rare class then takes part whole, and the gradient is as sure as from a far larger uniform batch.
        """
        sizes = np.abs(gains).mean(0)
        sizes = np.maximum(sizes, sizes.mean() / 10 + 1e-12)  # A penalty needs the rows of no gain too.
        chances = np.minimum(sizes * (steps * LARGEST_BATCH / sizes.sum()), 1)
        drawn, mean = np.flatnonzero(random.random(len(chances), np.float32) < chances), chances.mean()
        return [Batch(it, self._part.design[it], mean / chances[it]) for it in _dealt(drawn, steps, random)]


def _dealt(rows: Ints, steps: int, random: np.random.Generator) -> list[Ints]:
    """Shuffle the rows into equal batches, going through them again as often as that takes."""
    size = min(len(rows), max(-(-len(rows) // steps), SMALLEST_BATCH))
    epochs = [random.permutation(rows) for _ in range(-(-size * steps // len(rows)))]
    return list(np.concatenate(epochs)[: size * steps].reshape(steps, size))
