"""What the coordinator learns of the rows before private training, all of it with noise."""

import math
from dataclasses import dataclass

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import UNLISTED, UNMATCHED, census_shape
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.enough import require_enough
from evenhand_core.training.job import TrainJob
from evenhand_core.training.people import Recurrence
from evenhand_core.training.privacy import epsilon_of, rho_for
from evenhand_core.training.questions.describing import Population
from evenhand_core.training.questions.noisy import NoisyCensus, NoisyUsage
from evenhand_core.training.rates import MIN_ROWS
from evenhand_server.training.census import Setup
from evenhand_server.training.federation import Federation
from evenhand_server.training.private.budget import Budget
from evenhand_server.training.private.knots import PASSES, noisy_knots

_CENSUS, _USAGE = 2.5, 3
PARTS = _CENSUS + sum(PASSES) + _USAGE
_SURE = 3  # Standard deviations of the noise, above which a count is taken to be of real rows.
_MOST_RARE_SLOTS = 300


@dataclass(frozen=True, eq=False, kw_only=True)
class PrivateSetup(Setup):
    """Its counts are of people, and are zero where they cannot be told from noise."""

    budget: Budget
    census_noise: float
    usage_noise: float

    @property
    def fewest_rows(self) -> int:
        return _fewest_rows(self.census_noise)


def take_noisy_census(federation: Federation, job: TrainJob, budget: Budget) -> PrivateSetup:
    """Count the people, stop if they are too few, and agree on the encoding."""
    assert job.epsilon
    counted = budget.ask(NoisyCensus, Encoding(job, ()), _CENSUS)
    training, later = (_census(job, it, counted.noise) for it in counted.values)
    spent = f"Counting them spent ε = {epsilon_of(budget.spent * rho_for(job.epsilon)):.2g}."
    require_enough(job, training.sum(), spent)
    if np.count_nonzero(training[:UNLISTED].sum((1, 2))) < 2:
        raise InputError(
            f"At ε = {job.epsilon:g} a group needs about {_fewest_rows(counted.noise):,} rows to be told "
            f"from noise, and fewer than two have them. {spent}"
        )
    if not training.sum((0, 2)).min() > _fewest_rows(counted.noise):
        raise InputError(f"At ε = {job.epsilon:g}, one value of {job.label!r} is too rare to learn. {spent}")
    if job.time and not later.any():
        raise InputError(
            f"Too few rows have a {job.time} after {job.holdout_after} to be told from noise. {spent}"
        )

    encoding = Encoding(job, noisy_knots(budget, job, training.sum()))
    usage = budget.ask(NoisyUsage, encoding, _USAGE)
    everyone_once = Recurrence.zeros()._replace(squared_rows=np.array(float(training.sum())))
    population = Population(
        training=training,
        later=later,
        training_recurrence=everyone_once,
        later_recurrence=everyone_once,
        usage=_real_usage(encoding, *usage)[None],
        without_label=np.array(0),
        sites_lacking=np.zeros(len(job.columns), np.int64),
    )
    return PrivateSetup(
        federation, encoding, population, budget=budget, census_noise=counted.noise, usage_noise=usage.noise
    )


def _fewest_rows(noise: float) -> int:
    return max(MIN_ROWS, math.ceil(_SURE * math.sqrt(2) * noise))


def _census(job: TrainJob, by_group_and_label: Floats, noise: float) -> Ints:
    census = np.zeros(census_shape(job), np.int64)
    is_real = by_group_and_label.sum(1, keepdims=True) >= _fewest_rows(noise)
    census[..., UNMATCHED] = np.maximum(by_group_and_label, 1).round() * is_real
    return census


def _real_usage(encoding: Encoding, usage: Floats, noise: float) -> Floats:
    """Keep every knot, and the commonest of the other slots that stand out from the noise."""
    others = np.where(encoding.is_knot, 0, usage)
    least = max(_SURE * noise, np.sort(others)[-_MOST_RARE_SLOTS:].min())
    return np.where(encoding.is_knot, np.maximum(usage, noise), others * (others > least))
