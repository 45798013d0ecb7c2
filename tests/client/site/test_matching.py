import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evenhand_client.site.matching import nearest


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 40), st.integers(1, 5))
def test_matching_equals_brute_force(seed, count, others, reuse):
    scores, candidates = np.split(np.random.default_rng(seed).normal(size=count + others), [count])
    distances, expected, uses = (
        np.abs(np.subtract.outer(scores, candidates)),
        np.full(count, -1),
        np.zeros(others),
    )
    for row in np.argsort(distances.min(1)):
        match = distances[row].argmin()
        if distances[row, match] <= 0.3 and uses[match] < reuse:
            expected[row], uses[match] = match, uses[match] + 1
    assert nearest(scores, candidates, 0.3, reuse).tolist() == expected.tolist()
