"""The quick forms of the design matrix, against the plain one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_core.training.design import Paired
from federated import first_half, setup_of
from lenders import applicants


@pytest.fixture(scope="module")
def part():
    frame = applicants(1500)
    frame.loc[::7, ["income", "region"]] = None
    return first_half(setup_of(frame))


@given(seed=st.integers(0, 1000), outputs=st.integers(1, 5))
def test_reference_coding_multiplies_as_the_plain_matrix_does(part, seed, outputs):
    random = np.random.default_rng(seed)
    lines = random.integers(len(part), size=40)
    plain, coded = part.rows.matrix().toarray()[lines], part.design[lines]
    table, by_row = random.normal(size=(part.rows.width, outputs)), random.normal(size=(40, outputs))
    assert part.design[seed // 9 : 200].times(table) == pytest.approx(
        part.rows[seed // 9 : 200].times(table), abs=1e-5
    )
    assert coded.times(table) == pytest.approx(plain @ table, abs=1e-5)
    assert coded.transposed_times(by_row) == pytest.approx(plain.T @ by_row, abs=1e-5)


@given(seed=st.integers(0, 1000), outputs=st.integers(1, 5))
def test_each_half_of_the_outputs_sees_only_its_own_rows(part, seed, outputs):
    random = np.random.default_rng(seed)
    lines = random.integers(len(part), size=(2, 40))
    plain, paired = part.rows.matrix().toarray()[lines], Paired.of(part.design, lines)
    tables, by_row = random.normal(size=(2, part.rows.width, outputs)), random.normal(size=(2, 40, outputs))
    assert paired.times(np.hstack(tables)) == pytest.approx(np.hstack(plain @ tables), abs=1e-5)
    assert paired.transposed_times(np.hstack(by_row)) == pytest.approx(np.hstack(plain.mT @ by_row), abs=1e-5)
