"""From a logit to the probability of the positive outcome, and how well a model ranks and is calibrated."""

import math
from typing import Self

import numpy as np
from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.training import Floats
from evenhand_core.training.family import Graph, sigmoid
from evenhand_core.training.limit import Interval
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
        """Fit it by maximum likelihood to counts in the shape (2, bins), each of which may have `noise`."""
        from scipy.optimize import minimize  # Scoring does without it.

        rows = np.maximum(by_label.sum(0), 0)
        positives, rarer = by_label[1] * (rows > 0), max(by_label.sum(1).min(), 1)
        pieces = int(np.clip(rarer / math.sqrt(rarer + noise**2 * len(middles)) / 6, 1, _MOST_PIECES))
        bends = Spread(rows, middles).quantiles(np.arange(1, pieces) / pieces)
        knots = np.unique([-_FAR, *bends.round(4), _FAR])

        def climbs(logits: Floats) -> Floats:
            """Return a column of ones, then how far each logit is from zero along each piece."""
            along = np.clip(logits[:, None], knots[:-1], knots[1:]) - np.clip(0, knots[:-1], knots[1:])
            return np.column_stack([np.ones(len(logits)), along])

        design, slopes = climbs(middles), np.eye(len(knots))[1:]
        bending = np.diff(slopes, axis=0)

        def loss(fit: Floats, worth: Floats) -> tuple[float, Floats]:
            odds, bent, steep = design @ fit, bending @ fit, slopes @ fit - 1
            value = worth @ (rows * np.logaddexp(0, odds) - positives * odds)
            gradient = design.T @ (worth * (rows * sigmoid(odds) - positives))
            return (
                value + (_SMOOTHING * bent @ bent + _SHRINKAGE * steep @ steep) / 2,
                gradient + _SMOOTHING * bending.T @ bent + _SHRINKAGE * slopes.T @ steep,
            )

        bounds, fit = [(None, None), *[(_LEAST_SLOPE, None)] * len(slopes)], slopes.sum(0)
        for _ in range(3 if noise else 1):
            # A bin is worth the share of its variance that comes from its people, and not from the noise.
            chances = sigmoid(design @ fit)
            own = rows * chances * (1 - chances) + 1e-9
            worth = own / (own + noise**2 * (chances**2 + (1 - chances) ** 2))
            fit = minimize(loss, fit, (worth,), "L-BFGS-B", jac=True, bounds=bounds).x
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

    @classmethod
    def of(cls, name: str, by_label: Floats, chances: Floats) -> Self:
        """Describe counts in the shape (2, bins), given each bin's probability."""
        if by_label.sum() < 0.5:
            return cls(name=name, predicted=None, observed=None)
        shares = np.array([by_label.sum(0) @ chances, by_label[1].sum()]) / by_label.sum()
        predicted, observed = shares.clip(0, 1).round(3)
        return cls(name=name, predicted=predicted, observed=observed)


class ScoreFigures(Document):
    auc: float
    """The chance that a positive row has a higher score than a negative one."""
    auc_interval: Interval
    calibration_error: float | None
    """The mean distance between predicted and observed, over the tenths. None in a private run."""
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
        interval = auc_interval(area, by_label)
        if calibration is None:
            return cls(auc=area, auc_interval=interval, calibration_error=None)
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
            auc_interval=interval,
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


def auc_interval(area: float, by_label: Floats, noise: float = 0) -> Interval:
    """Return Hanley and McNeil's 95% interval, which takes rows as independent, widened for any `noise`."""
    negatives, positives = np.maximum(by_label.sum(1), 1)
    pairs = positives * (area / (2 - area) - area**2) + negatives * (2 * area**2 / (1 + area) - area**2)
    variance = (area * (1 - area) + pairs) / (positives * negatives)
    variance += noise**2 * by_label.shape[1] / 12 * (positives**-2 + negatives**-2)  # Ranks vary by 1/12.
    reach = 1.96 * math.sqrt(variance)
    return round(max(area - reach, 0), 4), round(min(area + reach, 1), 4)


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
    agreement = Agreement.of(name, by_label, chances)
    if agreement.observed is None:
        return agreement
    predicted, observed = _by_tenth(by_label, chances)
    return agreement.model_copy(
        update={"calibration_error": round(float(np.abs(predicted - observed).mean()), 3)}
    )
