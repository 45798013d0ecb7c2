"""What the coordinator learns before training: the encoding, and how many rows there are of each kind."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.family import Family, family_of
from evenhand_core.training.job import TrainJob
from evenhand_core.training.problem import Problem
from evenhand_core.training.questions.describing import Census, Population
from evenhand_core.training.rates import MIN_ROWS
from evenhand_server.training.federation import Federation
from evenhand_server.training.knots import find_knots


@dataclass(frozen=True, eq=False)
class Setup:
    """All that a method starts from."""

    federation: Federation
    encoding: Encoding
    population: Population
    tilt: float = 0
    """See `Problem`."""
    first_round: list[Floats] = field(default_factory=list, init=False)
    """Filled by `averaging.first_round`."""

    @property
    def job(self) -> TrainJob:
        return self.encoding.job

    @property
    def fewest_rows(self) -> int:
        """A group with fewer is not held to the limit."""
        return MIN_ROWS

    @cached_property
    def family(self) -> Family:
        return family_of(self.encoding)

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.job, self.population.training, self.tilt)

    @cached_property
    def training_rows(self) -> int:
        return int(self.population.training.sum())

    @cached_property
    def rows_per_person(self) -> float:
        """How many rows the person behind a typical training row has, at all sites together."""
        recurrence = self.population.training_recurrence
        return float(recurrence.squared_rows) * recurrence.overlap / self.training_rows

    @cached_property
    def usage(self) -> Floats:
        """How many people stand behind each slot, in the precision in which sites get it."""
        return np.asarray(self.population.usage.sum(0) / self.rows_per_person, np.float32)

    def initial(self) -> Floats:
        """Return both copies of the model that training starts from."""
        return np.stack([self.family.initial(self.job.seed)] * 2)

    def finished(self, copies: Floats) -> Floats:
        """Turn weights of any leading shape from training's coordinates into those that score rows."""
        return self.family.finished(copies.reshape(-1, self.family.size), self.usage).reshape(copies.shape)


def take_census(federation: Federation, job: TrainJob) -> Setup:
    """Agree on the encoding, and count the rows under it."""
    encoding = Encoding(job, find_knots(federation, job))
    return Setup(federation, encoding, federation.ask(Census(encoding)))
