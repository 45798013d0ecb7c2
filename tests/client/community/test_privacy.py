"""The private release: its sensitivity, its noise, and the need that it keeps."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from city import QUESTION, true_need, ward
from evenhand_client.community.columns import read_columns, read_source
from evenhand_client.community.privacy import (
    SENSITIVITY,
    count_units,
    laplace_mechanism,
    project_to_simplex,
    release_table,
)
from evenhand_client.community.residents import residents_of
from evenhand_client.community.review import notes, require_usable
from evenhand_core.errors import InputError
from evenhand_core.planning.grid import noise_scale, shortfalls
from evenhand_core.planning.job import Question
from evenhand_core.tables import ReadOptions


def residents(frame, **fields):
    question = Question(**QUESTION | fields)
    table = read_source(frame, ReadOptions(), question, question.columns)
    return residents_of(read_columns(table, question), question), question


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("households", [False, True])
def test_one_row_changes_the_table_by_at_most_the_sensitivity(weighted, households):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "income": [0, -5, np.nan, 1e15, 30_000, 9e5, *random.lognormal(10, 2, 54)],
            "race": random.choice(["White", "Black", "Asian", ""], 60),
            "weight": [1e8, 50, 0, *random.lognormal(3, 2, 57)],
            "size": random.choice([1, 2, 5, 30, np.nan], 60),
        }
    )
    fields = {"groups": ["Black"]} | ({"weight": "weight", "max_weight": 50} if weighted else {})
    fields |= {"household_size": "size", "poverty_line": [10_000, 35_000]} if households else {}
    cap = fields.get("max_weight", 1)
    whole = count_units(*residents(frame, **fields), cap)
    changes = [
        np.abs(whole - count_units(*residents(frame.drop(row), **fields), cap)).sum() for row in range(60)
    ]
    assert max(changes) == SENSITIVITY


@pytest.mark.parametrize("epsilon", [0.001, 0.1, 1 / 3, 1, 7.7, 100])
def test_opendp_confirms_the_epsilon(epsilon):
    assert epsilon * 0.999999 < laplace_mechanism(epsilon).map(SENSITIVITY) <= epsilon


@pytest.mark.parametrize("fields", [{}, {"epsilon": 0.25}, {"weight": "weight", "max_weight": 40}])
def test_the_population_carries_the_noise_that_the_planner_assumes(fields):
    people, question = residents(ward(3000, 0.5, 30_000).assign(weight=40), **fields)
    errors = [release_table(people, question).projected().sum() - people.weight.sum() for _ in range(300)]
    assumed = np.random.default_rng(0).laplace(0, noise_scale(question), (20_000, 26)).sum(axis=1)
    assert stats.ks_2samp(errors, assumed).pvalue > 1e-6
    assert np.std(errors) == pytest.approx(assumed.std(), rel=0.25)


def test_the_table_keeps_need_exactly_and_noise_hardly_biases_it():
    frame = ward(500, 0.95, 30_000)
    people, question = residents(frame)
    exact = count_units(people, question, 1).sum(axis=0) @ shortfalls(question) / SENSITIVITY
    assert exact == pytest.approx(true_need(frame), rel=1e-6)
    noisy = np.array(
        [release_table(people, question).projected().sum(axis=0) @ shortfalls(question) for _ in range(300)]
    )
    assert abs(noisy.mean() / exact - 1) < 0.01
    assert np.abs(noisy / exact - 1).mean() < 0.03


def test_projection_by_hand():
    assert project_to_simplex(np.array([5.0, -2, 3, 0.5]), 6).tolist() == [4, 0, 2, 0]


def test_a_household_shares_its_shortfall():
    frame = pd.DataFrame(
        {"income": [4000] * 2 + [0] * 4 + [1e6, 1000], "size": [2] * 2 + [4] * 4 + [2, None], "race": "White"}
    )
    people, question = residents(frame, household_size="size", poverty_line=[10_000, 14_000])
    assert people.need * question.line == pytest.approx(10_000 + 22_000 + 9000)


def test_odd_rows_are_counted_for_the_owner():
    frame = pd.DataFrame({"income": [-9, None, 0, 5e4], "race": ["white ", "", "x", "x"], "w": [1, 1, 1, 7]})
    people, question = residents(frame, weight="w", max_weight=2)
    assert people.need == 2
    assert (count_units(people, question, 2).sum(axis=1) * 2 / SENSITIVITY).tolist() == [1.5, 3.5]
    told = " ".join(notes([people], question))
    for part in ("1 of 4 rows have a negative", "1 of 4 rows have no income", "no group", "leaves out 50.0%"):
        assert part in told


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("income", ["1", "secret"]),
        ("income", [None, None]),
        ("w", [1, -7]),
        ("w", [1, None]),
        ("size", [1, 0]),
    ],
)
def test_without_privacy_unusable_cells_are_refused_and_not_quoted(column, cells):
    frame = pd.DataFrame({"income": [1, 2], "race": "White", "w": 1, "size": 1} | {column: cells})
    with pytest.raises(InputError, match=f"'{column}'") as refusal:
        require_usable(*residents(frame, weight="w", household_size="size", no_privacy=True))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("no_privacy", [False, True])
@pytest.mark.parametrize("code", [-666666666, -999999999, -8888, -999, -99, -9998, -999.9, -2147483648])
def test_a_no_data_code_is_no_need(code, no_privacy):
    frame = pd.DataFrame({"income": [code, code, -500, 10_000], "race": "White"})
    people, question = residents(frame, no_privacy=no_privacy)
    assert people.need * question.line == pytest.approx(30_000 + 20_000)
    assert f"2 of 4 rows have a no-data code such as {code} " in " ".join(notes([people], question))


@pytest.mark.parametrize("no_privacy", [False, True])
@pytest.mark.parametrize("code", [-1, -9, -88, -123456789])
def test_the_owner_is_stopped_by_a_common_loss_that_may_be_a_code(code, no_privacy):
    frame = pd.DataFrame({"income": [code] * 20 + [10_000] * 80, "race": "White"})
    with pytest.raises(InputError, match="no-data code") as refusal:
        require_usable(*residents(frame, no_privacy=no_privacy))
    assert f"--missing={code}" in refusal.value.private and str(code) not in str(refusal.value)
    require_usable(*residents(frame.replace(code, -500), no_privacy=no_privacy))


def test_a_group_that_is_true_is_true_in_any_spelling():
    frame = pd.DataFrame({"income": 1, "race": ["1", "TRUE", "yes", "0", "F", "no"]})
    assert residents(frame, advantaged="True")[0].group.tolist() == [0, 0, 0, 1, 1, 1]
    assert residents(frame, advantaged="0")[0].group.tolist() == [1, 1, 1, 0, 1, 0]
