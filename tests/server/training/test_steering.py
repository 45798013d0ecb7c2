"""The multipliers and the landing, each by itself."""

import numpy as np
import pytest

from evenhand_core.training.multipliers import Multipliers
from evenhand_core.training.questions.training import Candidate
from evenhand_server.training.averaging import Averaging
from evenhand_server.training.front import BALANCED, choose
from evenhand_server.training.landing import close_gap, fill_front
from evenhand_server.training.measuring import Origin, measure_models
from federated import setup_of
from lenders import applicants


def settled(start, slope, error):
    """Where 16 rounds leave a moment that falls in a straight line with its multiplier."""
    multipliers = Multipliers.at_rest(np.zeros(1))
    for _ in range(16):
        multipliers = multipliers.after(start - slope * multipliers.values, np.array([error]))
    return (start - slope * multipliers.values)[0]


@pytest.mark.parametrize(("start", "slope"), [(0.3, 0.4), (0.3, 0.05), (-0.03, 0.01), (0.05, 0.9)])
def test_a_multiplier_finds_a_moment_of_zero_however_strongly_it_answers(start, slope):
    assert abs(settled(start, slope, 0)) < 0.03 * abs(start)


def test_a_noisy_moment_is_pushed_less_far():
    # At rest, the moment equals a tenth of its error for each unit of λ: 0.1 − 0.02 λ = 0.005 λ.
    assert settled(0.1, 0.02, 0.05) == pytest.approx(0.02, abs=0.002)


def trained(setup, multipliers):
    averaging, copies = Averaging(setup), setup.initial()
    like = Candidate(copies, 0.02, setup.problem.gains(multipliers))
    for _ in range(6):
        [copies] = averaging.train([Candidate(copies, like.learning_rate, like.gains)])
    return averaging, measure_models(setup, [copies], [Origin("test", 6)])[0], like


@pytest.mark.parametrize("sensitive", [["sex"], ["sex", "region"]])
def test_landing_takes_an_unfair_model_to_a_gap_of_zero(sensitive):
    setup = setup_of(applicants(6000), sensitive=sensitive, max_gap=0.001)
    averaging, unfair, like = trained(setup, setup.problem.no_multipliers)
    landed = min(
        close_gap(averaging, unfair, setup.problem.no_multipliers, like), key=lambda it: it.imbalance
    )
    assert unfair.imbalance > 8 and unfair.gap > 0.2
    assert landed.imbalance < (BALANCED if len(sensitive) == 1 else 1) and landed.is_useful


def test_filling_the_front_goes_from_zero_almost_to_the_limit():
    setup = setup_of(applicants(6000), max_gap=0.002)
    averaging, unfair, like = trained(setup, setup.problem.no_multipliers)
    fair = choose(close_gap(averaging, unfair, setup.problem.no_multipliers, like))

    averaging = Averaging(setup_of(applicants(6000), max_gap=0.12))
    ends = measure_models(averaging.setup, [fair.copies, unfair.copies], [fair.origin] * 2)
    chosen = choose(ends + fill_front(averaging, ends, ends[1]))
    assert 0.105 < chosen.disparity.gap_interval[1] <= 0.12
    assert chosen.utility > fair.utility + 0.01
