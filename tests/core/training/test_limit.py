"""Intervals, verdicts and words, against worked numbers and simulation."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest

from evenhand_core.training.limit import Disparity, Limit
from evenhand_core.training.rates import Rates


def rates(*groups):
    """One event, from each group's (wanted decisions, rows)."""
    wanted, rows = np.array([groups], float).transpose(2, 0, 1)
    return Rates(wanted / rows, rows, rows)


def test_the_ratios_interval_solves_the_mover_equation():
    (low, high), (other_low, other_high) = (
        binomtest(*it).proportion_ci(method="wilson") for it in [(40, 100), (140, 200)]
    )
    least = brentq(lambda r: 0.4 - r * 0.7 - np.hypot(0.4 - low, r * (other_high - 0.7)), 0, 1)
    most = brentq(lambda r: 0.4 - r * 0.7 + np.hypot(high - 0.4, r * (0.7 - other_low)), 0, 1)
    found = Disparity.of(rates((40, 100), (140, 200)))
    assert (found.ratio, *found.ratio_interval) == pytest.approx((4 / 7, least, most))


def test_the_ratios_interval_covers_the_truth_95_times_in_100():
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        low, high = Disparity.of(
            rates((random.binomial(150, 0.2), 150), (random.binomial(900, 0.4), 900))
        ).ratio_interval
        covered.append(low <= 0.5 <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_a_ratio_with_a_rate_of_zero():
    assert Disparity.of(rates((0, 100), (50, 100))).ratio == 0
    nobody = Disparity.of(rates((0, 100), (0, 100)))
    assert (nobody.ratio, nobody.ratio_interval, Limit(None, 0.8).verdict(nobody)) == (
        None,
        (0, 1),
        "inconclusive",
    )


@pytest.mark.parametrize(
    ("limit", "verdict"),
    [
        (Limit(0.08, None), "met"),
        (Limit(0.05, None), "inconclusive"),
        (Limit(0.03, None), "missed"),
        (Limit(None, 0.4), "met"),
        (Limit(None, 0.8), "missed"),
        (Limit(0.08, 0.8), "missed"),
        (Limit(0.08, 0.5), "inconclusive"),
        (Limit(None, None), None),
    ],
)
def test_every_part_of_a_limit_must_hold(limit, verdict):
    assert limit.verdict(Disparity.of(rates((500, 10_000), (1000, 10_000)))) == verdict


def test_the_rows_that_would_confirm_a_limit_are_the_textbook_sample_size():
    each = 2 * 0.25 * (1.96 / 0.02) ** 2
    assert 500 * Limit(0.02, None).growth_to_confirm(rates((250, 500), (250, 500))) == pytest.approx(
        each, rel=0.02
    )


def test_an_open_verdict_says_what_the_rows_support_and_how_many_would_settle_it():
    words = Limit(0.01, 0.8).in_words("inconclusive", (0, 0.0612), (0.756, 1), 48_000)
    assert "a gap of at most 1 point and a ratio of at least 0.8, is neither confirmed nor ruled out" in words
    assert "support a gap of at most 6.2 points and a ratio of at least 0.75" in words
    assert "about 48,000 rows" in words
