import numpy as np
import pytest

from evenhand_client.site.batches import LARGEST_BATCH, Dealer
from federated import first_half, setup_of
from lenders import applicants


@pytest.fixture(scope="module")
def rows():
    """Two halves of 10,000."""
    part = first_half(setup_of(applicants(900)))
    return part.design[np.arange(20_000) % len(part)]


def test_a_round_takes_every_row_of_halves_that_are_not_too_large(rows):
    gains = [np.ones((1, size), np.float32) for size in (10_000, 700)]
    draws = Dealer(rows, [0, 10_000], seed=0).for_round(12, gains, np.random.default_rng(0))
    first, second = np.hstack([it.indices for it in draws])
    assert (set(first), set(second)) == (set(range(10_000)), set(range(700)))
    assert all((it.weights == 1).all() for it in draws)


def test_a_draw_from_large_halves_is_unbiased_and_takes_the_whole_of_a_rare_class(rows):
    gains = np.float32([[20] * 200 + [-0.5] * 9000 + [0] * 800])
    kinds, dealer = np.sign(gains[0]).astype(int) + 1, Dealer(rows, [0, 10_000], seed=0)
    shares = []
    for seed in range(400):
        draws = dealer.for_round(2, [gains, gains], np.random.default_rng(seed))
        drawn, weights = (
            np.hstack([it.indices[0] for it in draws]),
            np.hstack([it.weights[0] for it in draws]),
        )
        assert set(range(200)) <= set(drawn) and len(drawn) < 2.2 * LARGEST_BATCH
        shares.append(np.bincount(kinds[drawn], weights) / len(drawn))
    assert np.mean(shares, 0) == pytest.approx([0.9, 0.08, 0.02], rel=0.06)
