import numpy as np
import pytest

from evenhand_core.training.limit import Limit
from evenhand_core.training.rates import Tally, rates_of
from federated import setup_of
from lenders import applicants


@pytest.mark.parametrize("favorable", ["yes", "no"])
@pytest.mark.parametrize("notion", ["demographic-parity", "equal-opportunity", "equalized-odds"])
def test_gains_are_the_slope_of_the_lagrangian(notion, favorable):
    problem = setup_of(applicants(3000), sensitive=["region"], notion=notion, favorable=favorable).problem
    job, census, random = problem.job, problem.census, np.random.default_rng(0)
    multipliers, values = random.normal(size=len(problem.no_multipliers)), []
    for _ in range(2):
        positive = random.binomial(census, random.random(census.shape))
        rates, classes = rates_of(
            job, Tally.zeros(job)._replace(table=np.stack([census - positive, positive], -1))
        )
        penalty = (multipliers * problem.group_shares) @ Limit.of(job).moments(rates)
        values.append(
            2 * problem.utility(classes)
            - penalty
            - problem.gains(multipliers) @ positive.ravel() / census.sum()
        )
    assert values[0] == pytest.approx(values[1])
