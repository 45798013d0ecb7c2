"""What the coordinator learns before training: the encoding, and how many rows there are of each kind."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_core.training import Floats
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
        return Problem(self.job, self.population.training)

    @cached_property
    def training_rows(self) -> int:
        return int(self.population.training.sum())

    @cached_property
    def rows_per_person(self) -> float:
        """How many rows the person behind a typical training row has, at all sites together."""
        recurrence = self.population.training_recurrence
        return float(recurrence.squared_rows) * recurrence.overlap / self.training_rows

    @cached_property
    def numeric_usage(self) -> Floats:
        """How many people stand behind each numeric slot, in the precision in which sites get it."""
        usage = self.population.usage.sum(0)[: len(self.encoding.knots) * BLOCK]
        return np.asarray(usage / self.rows_per_person, np.float32)

    def initial(self) -> Floats:
        """Return both copies of the model that training starts from."""
        return np.stack([self.family.initial(self.job.seed)] * 2)

    def finished(self, copies: Floats) -> Floats:
        """Turn weights of any leading shape from training's coordinates into those that score rows."""
        return self.family.finished(copies.reshape(-1, self.family.size), self.numeric_usage).reshape(
            copies.shape
        )


def take_census(federation: Federation, job: TrainJob) -> Setup:
    """Agree on the encoding, and count the rows under it."""
    encoding = Encoding(job, find_knots(federation, job))
    return Setup(federation, encoding, federation.ask(Census(encoding)))
