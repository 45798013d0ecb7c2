"""From a logit to the probability of the positive outcome, and how well a model ranks and is calibrated."""

import math
from typing import Self

import numpy as np
from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.training import Floats
from evenhand_core.training.family import Graph, sigmoid
from evenhand_core.training.scores import Spread

_FAR = 1000.0  # The outer pieces go on to here, which no logit reaches.
_MOST_PIECES = 6
_LEAST_SLOPE = 0.02
_SMOOTHING, _SHRINKAGE = 1.0, 0.1  # Squared penalties on each bend, and on each slope less one.


class Calibration(Document):
    """A rising line of a few straight pieces from logits to log-odds. So it keeps the order of people."""

    logits: tuple[float, ...] = Field(min_length=2)
    log_odds: tuple[float, ...] = Field(min_length=2)

    @classmethod
    def fitted(cls, by_label: Floats, middles: Floats, noise: float = 0) -> Self:
        """Fit it by maximum likelihood to counts in the shape (2, bins), whose `noise` makes it stiffer."""
        from scipy.optimize import minimize  # Scoring does without it.

        negatives, positives = np.maximum(by_label, 0)
        worth = 1 / (1 + noise**2 * len(middles) / max(min(negatives.sum(), positives.sum()), 1))
        pieces = int(np.clip(math.sqrt(worth * min(negatives.sum(), positives.sum())) / 6, 1, _MOST_PIECES))
        bends = Spread(negatives + positives, middles).quantiles(np.arange(1, pieces) / pieces)
        knots = np.unique([-_FAR, *bends.round(4), _FAR])

        def climbs(logits: Floats) -> Floats:
            """Return a column of ones, then how far each logit is from zero along each piece."""
            along = np.clip(logits[:, None], knots[:-1], knots[1:]) - np.clip(0, knots[:-1], knots[1:])
            return np.column_stack([np.ones(len(logits)), along])

        design, slopes = climbs(middles), np.eye(len(knots))[1:]
        bending = np.diff(slopes, axis=0)

        def loss(fit: Floats) -> tuple[float, Floats]:
            odds, bent, steep = design @ fit, bending @ fit, slopes @ fit - 1
            value = (negatives + positives) @ np.logaddexp(0, odds) - positives @ odds
            gradient = design.T @ ((negatives + positives) * sigmoid(odds) - positives)
            return (
                worth * value + (_SMOOTHING * bent @ bent + _SHRINKAGE * steep @ steep) / 2,
                worth * gradient + _SMOOTHING * bending.T @ bent + _SHRINKAGE * slopes.T @ steep,
            )

        bounds = [(None, None), *[(_LEAST_SLOPE, None)] * len(slopes)]
        fit = minimize(loss, slopes.sum(0), jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(logits=knots.tolist(), log_odds=(climbs(knots) @ fit).round(4).tolist())

    def probabilities(self, logits: Floats) -> Floats:
        return sigmoid(np.interp(logits, self.logits, self.log_odds))

    def export(self, logits: str, graph: Graph) -> str:
        """Append `probabilities` to an ONNX graph."""
        knots, odds = np.array(self.logits), np.array(self.log_odds)
        climbed = graph.add(
            "Div", graph.add("Sub", graph.add("Unsqueeze", logits, [1]), knots[:-1]), np.diff(knots)
        )
        rise = graph.add("MatMul", graph.add("Clip", climbed, 0.0, 1.0), np.diff(odds))
        return graph.add("Sigmoid", graph.add("Add", rise, odds[0]))


class Agreement(Document):
    """The mean probability that some rows were given, and how many of them were in truth positive."""

    name: str
    predicted: float | None
    observed: float | None
    """None if it is withheld, or there are no such rows."""
    calibration_error: float | None = None
    """For a group: as for all rows, over the group's own tenths."""


class ScoreFigures(Document):
    auc: float
    """The chance that a positive row has a higher score than a negative one."""
    calibration_error: float | None
    """The mean distance between predicted and observed, over the tenths. None without a calibration."""
    tenths: tuple[Agreement, ...] = ()
    """Of the rows, by rising score."""
    groups: tuple[Agreement, ...] = ()

    @classmethod
    def of(
        cls,
        histogram: Floats,
        middles: Floats,
        calibration: Calibration | None,
        groups: dict[str, bool],
        least: float = 0,
    ) -> Self | None:
        """Describe a histogram by (group, label, bin), or return None if it lacks a class.

        `groups` says of each whether it may be shown. A share with under `least` rows on a side is withheld.
        """
        by_label = histogram.sum(0)
        if (area := auc_of(by_label)) is None:
            return None
        if calibration is None:
            return cls(auc=area, calibration_error=None)
        chances, rows = calibration.probabilities(middles), by_label.sum() / 10
        predicted, observed = _by_tenth(by_label, chances)
        tenths = [
            Agreement(
                name=str(number),
                predicted=round(chance, 3),
                observed=round(share, 3) if min(share, 1 - share) * rows >= least else None,
            )
            for number, (chance, share) in enumerate(zip(predicted, observed, strict=True), 1)
        ]
        return cls(
            auc=area,
            calibration_error=round(np.abs(predicted - observed).mean(), 4),
            tenths=tuple(tenths),
            groups=tuple(
                _of_group(name, counts * is_shown, chances)
                for (name, is_shown), counts in zip(groups.items(), histogram, strict=False)
            ),
        )


def auc_of(by_label: Floats) -> float | None:
    """Return the area under the ROC curve of counts in the shape (2, bins). Ties count as half."""
    negatives, positives = by_label
    if min(negatives.sum(), positives.sum()) < 0.5:
        return None
    area = positives @ (negatives.cumsum() - negatives / 2) / positives.sum() / negatives.sum()
    return round(float(np.clip(area, 0, 1)), 4)


def _by_tenth(by_label: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """Return each tenth's mean probability and its share of positives. A bin may be shared between two."""
    rows = np.maximum(by_label.sum(0), 0)
    below = np.cumsum([0, *rows])
    predicted, observed = (
        np.diff(np.interp(np.linspace(0, below[-1], 11), below, np.cumsum([0, *it]))) * 10 / below[-1]
        for it in (rows * chances, by_label[1] * (rows > 0))
    )
    return predicted, np.clip(observed, 0, 1)


def _of_group(name: str, by_label: Floats, chances: Floats) -> Agreement:
    if by_label.sum() < 0.5:
        return Agreement(name=name, predicted=None, observed=None)
    predicted, observed = _by_tenth(by_label, chances)
    return Agreement(
        name=name,
        predicted=round(np.clip(by_label.sum(0) @ chances / by_label.sum(), 0, 1), 3),
        observed=round(np.clip(by_label[1].sum() / by_label.sum(), 0, 1), 3),
        calibration_error=round(np.abs(predicted - observed).mean(), 3),
    )
