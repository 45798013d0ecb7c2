"""What shared figures may show: no count under `MIN_COUNT`, and nothing from which one follows.

- A group with fewer rows is left out of every total, so that no subtraction recovers it.
- A group with a smaller count in its confusion table shows none of its counts. Neither do the next
  smallest groups, until what is withheld adds up to `MIN_COUNT` in every cell.
- A rate with fewer rows on either side is withheld. The gap, the ratio and balanced accuracy then take that
  side to have half of `MIN_COUNT`, and their intervals reach as far as any other count would.
"""

from dataclasses import replace

import numpy as np

from evenhand_core.training import Floats, Ints, Mask
from evenhand_core.training.calibration import Calibration, ScoreFigures
from evenhand_core.training.cells import BLANK, UNLISTED, UNMATCHED
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import Confusion, Figures, figures_from, measure
from evenhand_core.training.notions import RateName, compared_rates
from evenhand_core.training.rates import Rates, Tally, rates_of
from evenhand_core.training.scores import GRID

MIN_COUNT = 10
_COUNTS = ("true_positives", "false_positives", "false_negatives", "true_negatives")
_RATES: tuple[RateName, ...] = ("selection_rate", "true_positive_rate", "false_positive_rate")


def shown(count: int) -> int | None:
    """Return a count of leftover rows, or None if there are a few."""
    return None if 0 < count < MIN_COUNT else int(count)


def large_groups(census: Ints) -> Mask:
    """Mark, along the group axis, those whose rows may be counted in a shared total."""
    return np.asarray(census.reshape(len(census), -1).sum(1) >= MIN_COUNT)


def shared_rates(job: TrainJob, tally: Tally, overlap: float) -> tuple[Rates, Rates]:
    """Return `rates_of`, blurred wherever a side has few rows."""
    by_group, classes = rates_of(job, _without_small_groups(tally), overlap)
    if classes.rows.sum() < tally.table.sum().round():  # The tally's sums of squares still hold those rows.
        _, whole = rates_of(job, tally, overlap)
        worth = (whole.effective_rows / np.maximum(whole.rows, 1)).round(2)
        classes = replace(classes, effective_rows=classes.rows * worth)
    return _blurred(by_group), _blurred(classes)


def shared_figures(job: TrainJob, tally: Tally, overlap: float) -> Figures:
    """Return the figures that may leave the coordinator. The verdict is still that of the exact counts."""
    exact, counted, (rates, classes) = (
        measure(job, tally, overlap),
        _without_small_groups(tally),
        shared_rates(job, tally, overlap),
    )
    figures, cells = figures_from(job, counted.counts(), rates, classes), counted.counts().sum(2)
    blurred, hidden = np.asarray(rates.slack) > 0, _hidden_groups(cells)
    groups = [
        _withheld(group, cells[index], list(compared_rates(job))) if hidden[index] else group
        for index, group in enumerate(figures.groups)
    ]
    changes: dict[str, object] = {
        "verdict": exact.verdict,
        "groups": tuple(groups),
        "rows_with_blank_group": shown(int(tally.counts()[BLANK].sum())),
        "rows_with_unlisted_group": shown(int(tally.counts()[UNLISTED].sum())),
    }
    if (blurred & ~rates.compared).any() or not rates.rows.all():
        changes["gap_of_all_groups"] = None
    if (widest := figures.widest) and any(
        it.withheld and it.name in (widest.ahead, widest.behind) for it in groups
    ):
        changes["widest"] = widest.model_copy(update={"ahead_gets": None, "behind_gets": None})
    if hidden[:UNLISTED].any():
        changes["face_equation_3"] = None
    return figures.model_copy(update=changes)


def shared_score_figures(
    histogram: Floats, calibration: Calibration | None, figures: Figures
) -> ScoreFigures | None:
    """Describe a histogram of logits, without the groups whose counts `figures` withholds."""
    counted = histogram * large_groups(histogram.round().astype(int))[:, None, None]
    if counted.sum((0, 2)).min() < MIN_COUNT:
        return None
    groups = {it.name: not it.withheld for it in figures.groups}
    return ScoreFigures.of(counted, GRID, calibration, groups, MIN_COUNT)


def shared_selection(
    job: TrainJob, all_rows: Tally, labelled: Tally, figures: Figures | None, overlap: float
) -> tuple[Rates, int]:
    """Return the selection rates of all rows and their number, to stand beside the labelled rows' `figures`.

    A group's unlabelled rows are left out where a few of them got one decision, and a group that `figures`
    withholds keeps two digits of its rate. Otherwise the two sets of figures would give those counts away.
    """
    known = labelled.table.sum((1, 2))
    unlabelled = all_rows.table.sum((1, 2)) - known
    if figures:
        unlabelled *= ((unlabelled == 0) | (unlabelled >= MIN_COUNT)).all(1, keepdims=True)
    table = np.zeros_like(all_rows.table)
    table[:, 0, UNMATCHED] = known + unlabelled
    counted = _without_small_groups(all_rows._replace(table=table))
    rates = _blurred(rates_of(job, counted, overlap)[0])
    if figures:
        is_rounded = np.array([it.withheld for it in figures.groups])
        rates = replace(rates, values=np.where(is_rounded, rates.values.round(2), rates.values))
    return rates, int(counted.table.sum())


def _without_small_groups(tally: Tally) -> Tally:
    return tally._replace(table=tally.table * large_groups(tally.counts())[:, None, None, None])


def _blurred(rates: Rates) -> Rates:
    rarer = np.minimum(rates.values, 1 - rates.values) * rates.rows
    few, rows = rarer.round() < MIN_COUNT, np.maximum(rates.rows, 1)
    stand_in = np.minimum(MIN_COUNT / 2 / rows, 0.5)
    return Rates(
        values=np.where(few, np.where(rates.values < 0.5, stand_in, 1 - stand_in), rates.values),
        rows=rates.rows,
        effective_rows=np.where(few, rates.effective_rows.round(-1).clip(1), rates.effective_rows),
        slack=np.where(few, stand_in, 0),
    )


def _hidden_groups(cells: Ints) -> Mask:
    """Mark the groups whose counts are withheld, given counts by (group, label, decision).

    Labels are settled first, since they are the same for every model of a run and so must hide alike.
    """
    hidden = np.arange(len(cells)) >= len(cells) + UNLISTED  # Rows in no listed group have no table.
    for counts in (cells.sum(2), cells.reshape(len(cells), -1)):
        hidden |= counts.min(1) < MIN_COUNT
        for group in np.argsort(cells.sum((1, 2)), kind="stable"):
            if counts[hidden].any() and counts[hidden].sum(0).min() < MIN_COUNT:
                hidden[group] = True
    return hidden


def _withheld(group: Confusion, cells: Ints, compared: list[RateName]) -> Confusion:
    """Keep the rows, and those of the notion's rates that have enough rows on both sides."""
    sides = dict(zip(_RATES, (cells.sum(0), cells[1], cells[0]), strict=True))
    rates: dict[str, float | None] = {
        # Two digits, since the exact fraction would give both of its counts away.
        rate: round(getattr(group, rate), 2) if rate in compared and sides[rate].min() >= MIN_COUNT else None
        for rate in _RATES
    }
    rates["matched_rate"] = group.matched_rate and round(group.matched_rate, 2)
    return group.model_copy(
        update={"withheld": True, "rows": group.rows or None, **dict.fromkeys(_COUNTS), **rates}
    )
