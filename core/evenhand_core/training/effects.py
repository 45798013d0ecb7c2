"""What each input of a scorecard does to people's decisions."""

from typing import NamedTuple

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import census_shape
from evenhand_core.training.encoding import Rows
from evenhand_core.training.family import decide
from evenhand_core.training.job import TrainJob
from evenhand_core.training.scorecard import Scorecard


class Effects(NamedTuple):
    """One model's, summed over some rows. A stack of them has one more axis in front of each part."""

    decisions_made: Floats
    """For each cell of the census and each input: the wanted decisions that it makes, less those it prevents.

    An input makes a decision if the average person's points in its place would reverse that decision.
    """
    wanted_points: Floats
    """For each input, its contributions to the rows that get the wanted decision."""
    wanted_rows: Floats

    @classmethod
    def zeros(cls, job: TrainJob, *models: int) -> "Effects":
        inputs = len(job.columns)
        return cls(
            np.zeros((*models, *census_shape(job), inputs)), np.zeros((*models, inputs)), np.zeros(models)
        )

    def of_model(self, line: int) -> "Effects":
        return Effects(*(part[line] for part in self))


class RowEffects(NamedTuple):
    """The same for each row by itself."""

    decisions_made: Ints
    wanted_points: Floats
    is_wanted: Floats


def row_effects(scorecard: Scorecard, weights: Floats, rows: Rows) -> RowEffects:
    wanted = scorecard.encoding.job.wanted
    logits, points = scorecard.logits(weights[None], rows).T, scorecard.contributions(weights, rows)
    is_wanted = decide(logits) == wanted
    made = is_wanted.astype(np.int8) - (decide(logits - points) == wanted)
    return RowEffects(made, points * is_wanted, is_wanted.astype(float))
