"""A model's figures with 95% intervals, from one tally. A rate with no rows behind it is None, never 0."""

import math

import numpy as np

from evenhand_core.documents import Document
from evenhand_core.training import Ints
from evenhand_core.training.cells import BLANK, UNLISTED
from evenhand_core.training.job import TrainJob
from evenhand_core.training.limit import Disparity, Interval, Limit, Verdict
from evenhand_core.training.notions import RateName, compared_rates
from evenhand_core.training.rates import Rates, Tally, rates_of

_ROOM_TO_LAND = 1.25  # With only just enough rows, nothing but a gap of exactly zero is confirmed.


class Confusion(Document):
    name: str
    rows: int | None
    true_positives: int | None
    false_positives: int | None
    false_negatives: int | None
    true_negatives: int | None
    selection_rate: float | None
    true_positive_rate: float | None
    false_positive_rate: float | None
    matched_rate: float | None = None
    """Under FACE: how often the wanted outcome is decided for those whose match had it."""
    compared: bool
    """Whether all of this group's rates under the notion count in the gap."""
    left_out: tuple[RateName, ...] = ()
    """Those that do not, for want of rows."""
    withheld: bool = False
    """Whether its missing figures are None to protect a few people; see `disclosure`."""


class Widest(Document):
    """The two groups and the rate that make the gap."""

    rate: RateName
    ahead: str
    behind: str
    ahead_gets: float | None
    """How often that group gets the wanted outcome, among the rate's rows."""
    behind_gets: float | None


class Figures(Document):
    rows: int
    accuracy: float | None
    balanced_accuracy: float | None
    balanced_accuracy_interval: Interval | None
    gap: float | None
    """Under the job's notion, between the compared rates."""
    gap_interval: Interval | None
    gap_of_all_groups: float | None
    signed_gap: float | None
    """With two groups: the first one's rate of the wanted outcome, less the second one's."""
    ratio: float | None = None
    """The least ratio of two of the compared rates, as in the four-fifths rule."""
    ratio_interval: Interval | None = None
    widest: Widest | None = None
    verdict: Verdict | None
    rows_to_confirm: int | None = None
    """About how many rows like these could confirm the limit, where these are too few."""
    face_equation_3: float | None = None
    groups: tuple[Confusion, ...]
    rows_with_blank_group: int | None
    rows_with_unlisted_group: int | None
    """Each is None if it is withheld."""

    @property
    def discrimination(self) -> float | None:
        """The paper's disc_score: the gap, with its sign where it has one."""
        return self.gap if self.signed_gap is None else self.signed_gap

    def verdict_in_words(self, limit: Limit) -> str:
        return limit.in_words(self.verdict, self.gap_interval, self.ratio_interval, self.rows_to_confirm)


def measure(job: TrainJob, tally: Tally, overlap: float = 1) -> Figures:
    """Work out every figure. `overlap` is as for `rates_of`."""
    return figures_from(job, tally.counts(), *rates_of(job, tally, overlap))


def figures_from(job: TrainJob, table: Ints, rates: Rates, classes: Rates) -> Figures:
    limit = Limit.of(job)
    disparity, names, rows = Disparity.of(rates), list(compared_rates(job)), int(table.sum())
    verdict, accuracy_interval = limit.verdict(disparity), balanced_accuracy_interval(classes)
    defined = [event[~np.isnan(event)] for event in rates.values]
    left_out = [
        [name for name, counts in zip(names, it, strict=True) if not counts] for it in rates.compared.T
    ]
    is_known = (rates.rows > 0) & (np.asarray(rates.slack) == 0) & (job.notion == "face")
    matched = [rate if known else None for rate, known in zip(rates.values[0], is_known[0], strict=True)]
    figures = Figures(
        rows=rows,
        accuracy=_share(round(np.nansum(classes.values * classes.rows)), rows),
        balanced_accuracy=classes.values.mean() if accuracy_interval else None,
        balanced_accuracy_interval=accuracy_interval,
        gap=None,
        gap_interval=None,
        gap_of_all_groups=max(map(np.ptp, defined)) if min(map(len, defined)) >= 2 else None,
        signed_gap=None,
        verdict=verdict,
        rows_to_confirm=_rows_to_confirm(limit, rates, rows) if verdict == "inconclusive" else None,
        face_equation_3=_equation_3(table) if job.notion == "face" else None,
        groups=tuple(map(_confusion, job.groups, table.sum(2), left_out, matched)),
        rows_with_blank_group=int(table[BLANK].sum()),
        rows_with_unlisted_group=int(table[UNLISTED].sum()),
    )
    return figures.model_copy(update=_disparity_figures(job, rates, disparity)) if disparity else figures


def balanced_accuracy_interval(classes: Rates) -> Interval | None:
    """Return the interval of the mean of the two classes' rates, or None if a class has no rows."""
    if not classes.rows.all():
        return None
    mean, (below, above) = float(classes.values.mean()), classes.margins()
    return max(0, mean - math.hypot(*below) / 2), min(1, mean + math.hypot(*above) / 2)


def _disparity_figures(job: TrainJob, rates: Rates, disparity: Disparity) -> dict[str, object]:
    event, ahead, behind = disparity.widest
    return {
        "gap": disparity.gap,
        "gap_interval": disparity.gap_interval,
        "signed_gap": (-disparity.gap if ahead else disparity.gap) if len(job.groups) == 2 else None,
        "ratio": disparity.ratio,
        "ratio_interval": disparity.ratio_interval,
        "widest": Widest(
            rate=list(compared_rates(job))[event],
            ahead=job.groups[ahead],
            behind=job.groups[behind],
            ahead_gets=rates.values[event, ahead],
            behind_gets=rates.values[event, behind],
        ),
    }


def _rows_to_confirm(limit: Limit, rates: Rates, rows: int) -> int | None:
    """Round to two digits. None if these rows would do for a fairer model, or if no number would."""
    growth = _ROOM_TO_LAND * limit.growth_to_confirm(rates)
    return int(float(f"{growth * rows:.2g}")) if 1.05 < growth < math.inf else None


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _confusion(name: str, counts: Ints, left_out: list[RateName], matched_rate: float | None) -> Confusion:
    (true_negatives, false_positives), (false_negatives, true_positives) = counts.tolist()
    return Confusion(
        name=name,
        rows=int(counts.sum()),
        true_positives=true_positives,
        false_positives=false_positives,
        false_negatives=false_negatives,
        true_negatives=true_negatives,
        selection_rate=_share(true_positives + false_positives, int(counts.sum())),
        true_positive_rate=_share(true_positives, true_positives + false_negatives),
        false_positive_rate=_share(false_positives, false_positives + true_negatives),
        matched_rate=matched_rate,
        compared=not left_out,
        left_out=tuple(left_out),
    )


def _equation_3(table: Ints) -> float | None:
    """How often the decision differs from the matched outcome in the first group, less that in the second."""
    first, second = (_share(it[0, 1] + it[1, 0], it[:2].sum()) for it in table[:2].sum(1))
    return None if first is None or second is None else first - second
