"""Figures with 95% intervals, from one table of counts. A rate with no rows behind it is None, never 0."""

import math
from statistics import NormalDist
from typing import Literal

import numpy as np

from evenhand_core.documents import Document
from evenhand_core.training import Floats, Ints, Mask, notions
from evenhand_core.training.cells import BLANK, UNLISTED
from evenhand_core.training.job import TrainJob

Verdict = Literal["met", "missed", "inconclusive"]
Interval = tuple[float, float]


class Confusion(Document):
    name: str
    rows: int
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    selection_rate: float | None
    true_positive_rate: float | None
    false_positive_rate: float | None
    compared: bool
    """Whether all of this group's rates count towards the gap. If not, it is too small."""


class Figures(Document):
    rows: int
    accuracy: float | None
    balanced_accuracy: float | None
    balanced_accuracy_interval: Interval | None
    gap: float | None
    """Under the job's notion, between the compared groups."""
    gap_interval: Interval | None
    gap_of_all_groups: float | None
    signed_gap: float | None
    """With two groups: the first one's rate of the wanted outcome, less the second one's."""
    verdict: Verdict
    """Whether the gap's interval lies within the job's limit, beyond it, or across it."""
    face_equation_3: float | None = None
    groups: tuple[Confusion, ...]
    rows_with_blank_group: int
    rows_with_unlisted_group: int

    @property
    def discrimination(self) -> float | None:
        """The paper's disc_score: the gap, with its sign where it has one."""
        return self.gap if self.signed_gap is None else self.signed_gap


def class_rates(table: Ints) -> Floats:
    """The true-negative and true-positive rates. NaN for a class with no rows."""
    confusion = table.sum((0, 2))
    with np.errstate(invalid="ignore"):
        return np.asarray(confusion.diagonal() / confusion.sum(1))


def measure(job: TrainJob, table: Ints, compared: Mask | None = None) -> Figures:
    """`compared` fixes which rates make up the gap; by default, those with enough rows in this table."""
    census, confusion = table.sum(-1), table.sum((0, 2))
    compared = notions.comparable(job, census) if compared is None else compared
    rates, behind = notions.rates(job, table), notions.rows_behind(job, census)
    gap = notions.gap(rates, compared)
    interval = None if gap is None else _gap_interval(rates, behind, compared & (behind > 0))
    differences = rates[:, 0] - rates[:, 1]
    balanced = class_rates(table)
    return Figures(
        rows=int(table.sum()),
        accuracy=_ratio(confusion.trace(), table.sum()),
        balanced_accuracy=None if np.isnan(balanced).any() else balanced.mean(),
        balanced_accuracy_interval=None
        if np.isnan(balanced).any()
        else _mean_interval(balanced, confusion.sum(1)),
        gap=gap,
        gap_interval=interval,
        gap_of_all_groups=notions.gap(rates, np.ones_like(compared)),
        signed_gap=max(differences, key=abs) if gap is not None and len(job.groups) == 2 else None,
        verdict=_verdict(interval, job.max_gap),
        face_equation_3=_equation_3(table) if job.notion == "face" else None,
        groups=tuple(map(_confusion, job.groups, table.sum(2), np.asarray(compared.all(0)))),
        rows_with_blank_group=int(table[BLANK].sum()),
        rows_with_unlisted_group=int(table[UNLISTED].sum()),
    )


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _confusion(name: str, counts: Ints, compared: bool) -> Confusion:
    (true_negatives, false_positives), (false_negatives, true_positives) = counts.tolist()
    return Confusion(
        name=name,
        rows=int(counts.sum()),
        true_positives=true_positives,
        false_positives=false_positives,
        false_negatives=false_negatives,
        true_negatives=true_negatives,
        selection_rate=_ratio(true_positives + false_positives, int(counts.sum())),
        true_positive_rate=_ratio(true_positives, true_positives + false_negatives),
        false_positive_rate=_ratio(false_positives, false_positives + true_negatives),
        compared=bool(compared),
    )


def _margins(rates: Floats, rows: Ints, comparisons: int = 1) -> tuple[Floats, Floats]:
    """How far Wilson's interval reaches below and above each rate."""
    z = NormalDist().inv_cdf(1 - 0.025 / comparisons)
    centre = (rates * rows + z * z / 2) / (rows + z * z)
    reach = z * np.sqrt(rows * rates * (1 - rates) + z * z / 4) / (rows + z * z)
    return rates - centre + reach, centre + reach - rates


def _mean_interval(rates: Floats, rows: Ints) -> Interval:
    below, above = _margins(rates, rows)
    return float(rates.mean() - math.hypot(*below) / 2), float(rates.mean() + math.hypot(*above) / 2)


def _gap_interval(rates: Floats, rows: Ints, compared: Mask) -> Interval:
    """Newcombe's interval for every pair of groups, widened by Bonferroni so that all hold at once."""
    pairs = sum(math.comb(count, 2) for count in compared.sum(1))
    low = high = 0.0
    for event, behind, counted in zip(rates, rows, compared, strict=True):
        below, above = _margins(event[counted], behind[counted], pairs)
        differences = np.subtract.outer(event[counted], event[counted])
        distinct = ~np.eye(len(differences), dtype=bool)
        low = max(low, (differences - np.hypot.outer(below, above))[distinct].max())
        high = max(high, (differences + np.hypot.outer(above, below))[distinct].max())
    return low, high


def _verdict(interval: Interval | None, limit: float) -> Verdict:
    if interval and interval[1] <= limit:
        return "met"
    return "missed" if interval and interval[0] > limit else "inconclusive"


def _equation_3(table: Ints) -> float | None:
    """How often the decision differs from the matched outcome in the first group, less that in the second."""
    first, second = (_ratio(it[0, 1] + it[1, 0], it[:2].sum()) for it in table[:2].sum(1))
    return None if first is None or second is None else first - second
