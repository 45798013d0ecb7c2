"""A table whose columns have changed their meaning is refused, and one that has only drifted is scored."""

import numpy as np
import pytest

from evenhand_core.errors import InputError
from federated import run_of
from lenders import applicants


def with_ratio(rows, seed):
    random = np.random.default_rng(seed)
    return applicants(rows, seed).assign(
        ratio=random.beta(4, 9, rows).round(3), year=random.integers(2015, 2020, rows)
    )


@pytest.fixture(scope="module")
def trained():
    return run_of(with_ratio(3000, 0), max_gap=0.05)


SHIFTS = {
    "ratios as percents": ("ratio", lambda it: it * 100),
    "income in thousands": ("income", lambda it: it / 1000),
    "income by the month": ("income", lambda it: it / 12),
    "years as months": ("years", lambda it: it * 12),
    "a third of the rows in cents": ("income", lambda it: it * np.where(it.index % 3, 1, 100)),
    "categories as codes": ("occupation", lambda it: it.str[:2]),
    "a blank column": ("income", lambda it: it * np.nan),
}


@pytest.mark.parametrize("kind", SHIFTS)
def test_a_shift_is_refused_by_name_unless_it_is_allowed(trained, kind, tmp_path):
    (name, change), rows = SHIFTS[kind], with_ratio(400, 1)
    rows[name] = change(rows[name])
    strict = trained.classifier()
    for use in (strict.predict, strict.audit, lambda it: strict.predict_file(it, tmp_path / "out.csv")):
        with pytest.raises(InputError, match=f"values of '{name}' .*--allow-shift"):
            use(rows)
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match=f"values of '{name}'"):
        assert len(trained.classifier(allow_shift=True).predict(rows)) == 400


def test_one_row_in_another_unit_is_refused(trained):
    with pytest.raises(InputError, match="'ratio'"):
        trained.classifier().predict(with_ratio(1, 1).assign(ratio=31.5))


def test_a_later_year_with_higher_incomes_is_scored_and_reported(trained):
    rows = with_ratio(400, 1)
    with pytest.warns(UserWarning, match="100% of the values of 'year' lie beyond"):
        assert len(trained.classifier().predict(rows.assign(year=2024, income=rows["income"] * 1.3))) == 400


@pytest.mark.parametrize("size", [1, 5, 20, 200])
def test_ordinary_rows_raise_no_alarm_in_batches_of_any_size(trained, size):
    rows, model = with_ratio(1000, 2), trained.classifier()
    expected = model.predict(rows)
    for start in range(0, min(1000, 40 * size), size):
        assert (model.predict(rows[start : start + size]) == expected[start : start + size]).all()


def test_sites_that_hold_the_young_and_the_old_are_not_taken_to_differ_in_unit():
    frame = applicants(3000).assign(age=np.random.default_rng(0).integers(18, 90, 3000))
    assert run_of(frame, np.digitize(frame["age"], [30, 60]), method="fedavg").result.rows.training == 3000
