import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from evenhand_core.training.scores import GRID, bins_of, usual_bins_of


@given(st.floats(-20, 20, width=32) | st.floats(allow_nan=False, width=32))
@example(0.0)
@example(1e-30)
def test_a_logit_falls_in_the_bin_that_a_search_finds(logit):
    logits = np.float32([logit])
    low, high = np.sort(bins_of(logit * np.array([0.9999, 1.0001]), GRID))
    [found] = usual_bins_of(logits)
    assert (found >= len(GRID) // 2) == (logit > 0)
    assert low <= found <= high or abs(logit) < 1e-12
