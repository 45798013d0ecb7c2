"""Notions of fairness. Each names the rates of the wanted outcome that every group should have in common."""

from typing import Literal

import numpy as np

from evenhand_core.training import Mask
from evenhand_core.training.job import TrainJob
from evenhand_core.training.settings import NotionName

RateName = Literal["selection_rate", "true_positive_rate", "false_positive_rate", "matched_rate"]
"""A rate is named for the rows that it is taken over: all, the positives, the negatives, or by match."""

_LABEL, _MATCHED = np.indices((2, 3))


def compared_rates(job: TrainJob) -> dict[RateName, Mask]:
    """Return the notion's rates, each with the (label, matched outcome) cells that it is taken over."""
    by_label: list[tuple[RateName, Mask]] = [
        ("false_positive_rate", _LABEL == 0),
        ("true_positive_rate", _LABEL == 1),
    ]
    notions: dict[NotionName, list[tuple[RateName, Mask]]] = {
        "demographic-parity": [("selection_rate", np.ones((2, 3), bool))],
        "equal-opportunity": [by_label[job.wanted]],
        "equalized-odds": [by_label[job.wanted], by_label[1 - job.wanted]],
        "face": [("matched_rate", np.equal(_MATCHED, job.wanted))],
    }
    return dict(notions[job.notion])


def events(job: TrainJob) -> Mask:
    """Stack those cells in the shape (events, label, matched outcome). An event is a rate's set of rows."""
    return np.array(list(compared_rates(job).values()))


def among(job: TrainJob, rate: RateName) -> str:
    """Say in words which rows a rate is taken over, to follow "decides X"."""
    return {
        "selection_rate": "",
        "true_positive_rate": f" among those whose true outcome is “{job.positive}”",
        "false_positive_rate": f" among those whose true outcome is “{' or '.join(job.negative)}”",
        "matched_rate": f" among those whose match in the other group has the outcome “{job.wanted_name}”",
    }[rate]
