"""Notions of fairness. Each says among which rows every group should get the wanted outcome equally often."""

from collections.abc import Callable

import numpy as np

from evenhand_core.training import Floats, Ints, Mask
from evenhand_core.training.cells import UNLISTED
from evenhand_core.training.job import NotionName, TrainJob

MIN_ROWS = 30
"""A rate with fewer rows behind it is too noisy to compare."""

_LABEL, _MATCHED = np.indices((2, 3))
NOTIONS: dict[NotionName, Callable[[int], list[Mask]]] = {
    "demographic-parity": lambda wanted: [np.ones((2, 3), bool)],
    "equal-opportunity": lambda wanted: [np.equal(_LABEL, wanted)],
    "equalized-odds": lambda wanted: [np.equal(_LABEL, wanted), np.not_equal(_LABEL, wanted)],
    "face": lambda wanted: [np.equal(_MATCHED, wanted)],
}


def events(job: TrainJob) -> Mask:
    """Shape (events, label, matched outcome): the rows that each of the notion's rates is taken over."""
    return np.array(NOTIONS[job.notion](job.wanted))


def rows_behind(job: TrainJob, census: Ints) -> Ints:
    """Shape (events, groups)."""
    return np.asarray(np.einsum("elm,glm->eg", events(job).astype(int), census[:UNLISTED]))


def rates(job: TrainJob, table: Ints) -> Floats:
    """Shape (events, groups): how often the decision is the wanted one. NaN where there are no rows."""
    with np.errstate(invalid="ignore"):
        return rows_behind(job, table[..., job.wanted]) / rows_behind(job, table.sum(-1))


def comparable(job: TrainJob, census: Ints, others_need: float = MIN_ROWS) -> Mask:
    """Shape (events, groups): the rates that count towards the gap.

    The two largest groups always do, if they have any rows. The others need `others_need`.
    """
    rows = rows_behind(job, census)
    rank = np.argsort(np.argsort(-rows, kind="stable"), kind="stable")
    return np.where(rank < 2, rows > 0, rows >= others_need)


def gap(rates: Floats, compared: Mask) -> float | None:
    """The largest difference between two groups in any event. None if an event lacks two defined rates."""
    defined = [event[counted & ~np.isnan(event)] for event, counted in zip(rates, compared, strict=True)]
    return float(max(map(np.ptp, defined))) if min(map(len, defined)) >= 2 else None
