"""Aiming training at the job's selection rate, so that the gap is closed where the threshold will lie."""

from dataclasses import replace

import numpy as np

from evenhand_core.training.questions.training import Candidate
from evenhand_core.training.schedule import LEARNING_RATE
from evenhand_server.training.averaging import Averaging, first_round
from evenhand_server.training.census import Setup
from evenhand_server.training.measuring import offsets_to_selection_rate

_ROUNDS = 4
MOST_TILT = 2.0
"""Weighing one class further would leave few rows to learn from. An offset goes the rest of the way."""


def aimed_at_selection_rate(setup: Setup) -> Setup:
    """Train a few plain rounds, and weigh the classes so that the threshold falls near the job's rate."""
    if not setup.job.selection_rate:
        return setup
    averaging, copies = Averaging(setup, round=1), first_round(setup)
    while averaging.round < _ROUNDS:
        [copies] = averaging.train([Candidate(copies, LEARNING_RATE, setup.problem.plain_gains)])
    [offset] = offsets_to_selection_rate(setup, [copies])
    return replace(setup, tilt=float(np.clip(offset, -MOST_TILT, MOST_TILT)))
