"""Inputs that restate the outcome, or stand in for a sensitive column.

A column's *strength* is the share of a yes-or-no question's variance that it explains, where each row is
predicted from the other rows with its value. 0 says nothing, and 1 gives the answer away.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evenhand_core.training import Floats, Ints, Mask

RESTATES = 0.87
"""An input this strong is the outcome under another name. One that is wrong in 3 rows of 100 has 0.88."""
DETERMINES = 0.85
"""Inputs this strong, alone or together, all but determine a group."""
WORTH_NAMING = 0.1
SAMPLE_ROWS = 20_000
_FEWEST_ROWS = 15  # On each side of the question.
_BINS = 32
_MOST_TOGETHER, _MOST_JOINT_CELLS = 5, 64


@dataclass(frozen=True, eq=False)
class Feature:
    cells: Ints
    """Each row's category, or its bin if it is a number."""
    numbers: Floats | None = None

    @classmethod
    def of_categories(cls, codes: Ints) -> "Feature":
        return cls(np.unique(codes, return_inverse=True)[1])

    @classmethod
    def of_numbers(cls, numbers: Floats) -> "Feature":
        present = numbers[~np.isnan(numbers)]
        edges = np.unique(present)
        if len(edges) > _BINS:
            quantiles = np.quantile(present, np.linspace(0, 1, _BINS + 1), method="lower")
            edges = np.unique([*quantiles, *np.nextafter(quantiles[1:][np.diff(quantiles) == 0], np.inf)])
        bins = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, "right"))
        return cls(np.unique(bins, return_inverse=True)[1], numbers)

    def strength(self, answers: Mask) -> float:
        """Return the strength of its cells, or of the best threshold on its numbers if that is more."""
        by_cells = _strength(self.cells, answers)
        if self.numbers is None or by_cells < 0.5:
            return by_cells
        order = np.argsort(self.numbers)
        below, yes_below = np.arange(1, len(order)), np.cumsum(answers[order])[:-1]
        share = answers.mean()
        explained = (yes_below - share * below) ** 2 / (below * (len(order) - below) * share * (1 - share))
        return max(by_cells, float(explained[np.diff(self.numbers[order]) > 0].max(initial=0)))


def can_tell(answers: Mask) -> bool:
    return bool(min(answers.sum(), (~answers).sum()) >= _FEWEST_ROWS)


def determining(features: Mapping[str, Feature], answers: Mask) -> list[str]:
    """Return a few of the features that together all but determine the answers, or none if no few do."""
    strengths = {name: it.strength(answers) for name, it in features.items()}
    if not strengths:
        return []
    chosen = [max(strengths, key=strengths.__getitem__)]
    reached = strengths[chosen[0]]
    # Fine columns together tell individuals apart, and so would seem to determine anything about them.
    coarse = {name: it for name, it in features.items() if it.cells.max() < 12}
    if reached < DETERMINES and coarse and chosen[0] not in coarse:
        chosen = [max(coarse, key=strengths.__getitem__)]
        reached = strengths[chosen[0]]
    while chosen[0] in coarse and len(chosen) < _MOST_TOGETHER and reached < 0.995:
        joint = _joined(features, chosen)
        options = {
            name: _strength(cells, answers)
            for name, it in coarse.items()
            if name not in chosen
            and np.count_nonzero(np.bincount(cells := joint * 12 + it.cells)) <= _MOST_JOINT_CELLS
        }
        best = max(options, key=options.__getitem__, default=None)
        # Past the threshold, only a column that settles nearly all the rest belongs with the others.
        if best is None or options[best] <= (
            1 - (1 - reached) / 5 if reached >= DETERMINES else reached + 0.005
        ):
            break
        chosen, reached = [*chosen, best], options[best]
    if reached < DETERMINES:
        return []
    for name in chosen[:-1]:
        if (
            _strength(_joined(features, rest := [it for it in chosen if it != name]), answers)
            > reached - 0.005
        ):
            chosen = rest
    return chosen


def _joined(features: Mapping[str, Feature], names: list[str]) -> Ints:
    cells = np.zeros_like(features[names[0]].cells)
    for name in names:
        cells = np.unique(
            cells * (features[name].cells.max() + 1) + features[name].cells, return_inverse=True
        )[1]
    return cells


def _strength(cells: Ints, answers: Mask) -> float:
    rows, yes, share = np.bincount(cells), np.bincount(cells, answers), answers.mean()
    alone, others = rows == 1, np.maximum(rows - 1, 1)
    if_yes, if_no = np.where(alone, share, (yes - 1) / others), np.where(alone, share, yes / others)
    squared_error = yes @ (1 - if_yes) ** 2 + (rows - yes) @ if_no**2
    return float(1 - squared_error / (len(cells) * share * (1 - share)))
