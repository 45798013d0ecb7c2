"""How far inputs and scores have moved since training, as population stability indices (PSI)."""

from typing import Self

import numpy as np

from evenhand_core.documents import Document
from evenhand_core.training import Floats
from evenhand_core.training.scores import Spread

MODERATE, LARGE = 0.1, 0.25
"""The customary bounds: under the first a population counts as stable, and over the second as another."""
LEAST_ROWS = 100
"""Chance alone gives ten bins an index of about 9 / rows, so fewer rows get none."""
_FLOOR = 1e-3  # An empty bin would make the index infinite.
_TENTHS = np.arange(1, 10) / 10


class Distribution(Document):
    """An input's shares of the training rows, in bins of slots. All other slots make one more bin."""

    starts: tuple[int, ...]
    stops: tuple[int, ...]
    shares: tuple[float, ...]

    @classmethod
    def of(cls, usage: Floats, knots: int, least: float) -> Self:
        """Bin one input's slots. The first `knots` are joined into about tenths, and the rest stay single.

        No bin has under `least` rows, and if all that is left over is fewer, it counts as none.
        """
        bins, start = [], 0
        for slot in range(knots):
            if usage[start : slot + 1].sum() >= max(least, 0.08 * usage[:knots].sum()):
                bins.append((start, start := slot + 1))
        if bins:
            bins[-1] = (bins[-1][0], knots)
        common = usage >= max(least, 0.01 * usage.sum())
        bins += [(slot, slot + 1) for slot in range(knots, len(usage)) if common[slot]]
        rows = np.array([usage[first:last].sum() for first, last in bins])
        whole = usage.sum() if usage.sum() - rows.sum() >= least else rows.sum()
        return cls(
            starts=[first for first, _ in bins],
            stops=[last for _, last in bins],
            shares=(rows / max(whole, 1)).round(3).tolist(),
        )

    def stability_index(self, usage: Floats) -> float:
        """Compare other rows' use of the same slots with training's."""
        found = [
            usage[start:stop].sum() / usage.sum() for start, stop in zip(self.starts, self.stops, strict=True)
        ]
        return _stability_index(*(np.array([*it, 1 - sum(it)]) for it in (self.shares, found)))


class Drift(Document):
    score: float
    inputs: dict[str, float]


def in_words(index: float) -> str:
    return "none" if index < MODERATE else "moderate" if index <= LARGE else "LARGE"


def deciles_of(logits: Spread) -> tuple[float, ...]:
    return tuple(logits.quantiles(_TENTHS).round(4).tolist())


def score_stability_index(deciles: tuple[float, ...], logits: Spread) -> float:
    """Compare other rows' logits with those of training, which `deciles` cut into tenths."""
    found = np.diff(logits.shares_below(np.array(deciles)), prepend=0, append=1)
    return _stability_index(np.full(len(found), 1 / len(found)), found)


def _stability_index(expected: Floats, found: Floats) -> float:
    expected, found = np.maximum(expected, _FLOOR), np.maximum(found, _FLOOR)
    return round(float((found - expected) @ np.log(found / expected)), 3)
