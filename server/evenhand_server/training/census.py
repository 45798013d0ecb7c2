"""What the coordinator learns before training: the encoding, and how many rows there are of each kind."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.cells import TRAINING
from evenhand_core.training.encoding import BLOCK, Encoding
from evenhand_core.training.family import Family, family_of
from evenhand_core.training.job import TrainJob
from evenhand_core.training.questions.describing import Census, Population
from evenhand_server.training.federation import Federation
from evenhand_server.training.knots import find_knots
from evenhand_server.training.problem import Problem


@dataclass(frozen=True, eq=False)
class Setup:
    """All that a method starts from."""

    federation: Federation
    encoding: Encoding
    population: Population

    @property
    def job(self) -> TrainJob:
        return self.encoding.job

    @cached_property
    def family(self) -> Family:
        return family_of(self.encoding)

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.job, self.population.cells)

    @cached_property
    def training_rows(self) -> int:
        return int(self.population.cells[TRAINING].sum())

    @cached_property
    def numeric_usage(self) -> Floats:
        """The total weight in each numeric slot, in the precision in which sites get it."""
        return np.asarray(self.population.usage.sum(0)[: len(self.encoding.knots) * BLOCK], np.float32)

    def finished(self, weights: Floats) -> Floats:
        """Return the stack of usable models that a stack of training weights stands for."""
        return self.family.finished(weights, self.numeric_usage.astype(np.float64))


def take_census(federation: Federation, job: TrainJob) -> Setup:
    """Agree on the encoding, and count the rows under it."""
    encoding = Encoding(job, find_knots(federation, job))
    return Setup(federation, encoding, federation.ask(Census(encoding)))
