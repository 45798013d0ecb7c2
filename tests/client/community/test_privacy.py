"""The private release: its sensitivity, its noise, and what it takes each row for."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from city import QUESTION, true_need, ward
from evenhand_client.community import privacy
from evenhand_client.community.marginals import release_marginals
from evenhand_client.community.privacy import SENSITIVITY, laplace_mechanism, selection_mechanism
from evenhand_client.community.review import notes, require_usable
from evenhand_client.community.totals import release_totals
from evenhand_core.errors import InputError
from evenhand_core.planning.job import PlanJob
from planning_in_process import residents_in

FACTORS = [
    {"name": "poor children", "weight": 2, "where": {"income": {"below": 30_000}, "age": {"to": 17}}},
    {"name": "renters", "weight": 1, "where": {"tenure": ["rent"]}},
]
ATTRIBUTES = {
    "attributes": [{"column": "age", "bands": [18, 65]}, {"column": "tenure", "values": ["rent"]}],
    "attribute_epsilon": 0.7,
}
WEIGHTED = {"weight": "weight", "max_weight": 50}
NO_INCOME = {"income": None, "poverty_line": ()}
KINDS = {
    "need": ({"groups": ["Black"]}, []),
    "households": ({"household_size": "size", "poverty_line": [10_000, 35_000]}, []),
    "ratio": ({"income": None, "income_ratio": "age", "advantaged_where": {"tenure": "own"}}, []),
    "one factor": (NO_INCOME | {"sensitive": None, "advantaged": ()}, FACTORS[:1]),
    "formula": (NO_INCOME, FACTORS),
    "formula with need": ({}, [*FACTORS, {"name": "need", "weight": 1}]),
    "attributes": (ATTRIBUTES, FACTORS),
}


def residents(frame, factors=(), **fields):
    question = PlanJob(residents=QUESTION | fields, allocation={"budget": 1, "factors": factors}).residents
    return residents_in(frame, question), question


def odd_rows(rows):
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "income": [0, -5, np.nan, 1e15, 30_000, 9e5, *random.lognormal(10, 2, rows - 6)],
            "race": random.choice(["White", "Black", "Asian", ""], rows),
            "weight": [1e8, 50, 0, *random.lognormal(3, 2, rows - 3)],
            "size": random.choice([1, 2, 5, 30, np.nan], rows),
            "age": random.choice([0, 4, 17, 18, 70, 150, np.nan], rows),
            "tenure": random.choice(["rent", "own", ""], rows),
        }
    )


class Wiretap:
    """Stands between a release and OpenDP. It records every input, and can replay another run's outputs."""

    def __init__(self, monkeypatch):
        self.calls, self._playback = [], None
        for mechanism in (laplace_mechanism, selection_mechanism):
            monkeypatch.setattr(privacy, mechanism.__name__, partial(self._tapped, mechanism))

    def run(self, people, question, like=None):
        self.calls, self._playback = [], like and iter(like)
        released = release_totals(people, question)
        if question.attributes:
            released |= release_marginals(people, question, [released])
        return self.calls, {name: it.stacked().tolist() for name, it in released.items()}

    def _tapped(self, mechanism, epsilon):
        def call(exact):
            output = next(self._playback)[-1] if self._playback else mechanism(epsilon)(exact)
            self.calls.append((mechanism, epsilon, np.array(exact), output))
            return output

        return call


@pytest.mark.parametrize("weights", [{}, WEIGHTED], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_release_keeps_its_sensitivity_and_its_epsilon(kind, weights, monkeypatch):
    """With the same noisy outputs, a file with one row fewer gives the same release, from nearby inputs."""
    monkeypatch.setattr("evenhand_client.community.marginals._ROUND_STEPS", 2)
    frame, (fields, factors), wiretap = odd_rows(16), KINDS[kind], Wiretap(monkeypatch)
    people, question = residents(frame, factors, **fields | weights)
    calls, released = wiretap.run(people, question)
    spent = sum(mechanism(epsilon).map(SENSITIVITY) for mechanism, epsilon, *_ in calls)
    assert (
        spent == pytest.approx(whole := question.epsilon + (question.attribute_epsilon or 0))
        and spent <= whole
    )

    changes = []
    for row in frame.index:
        fewer, same = wiretap.run(residents_in(frame.drop(row), question), question, like=calls)
        assert same == released
        for (mechanism, epsilon, exact, _), other in zip(calls, fewer, strict=True):
            assert (mechanism, epsilon) == other[:2]
            changes.append((np.sum if mechanism is laplace_mechanism else np.max)(np.abs(exact - other[2])))
    assert 0.99 * SENSITIVITY < max(changes) <= SENSITIVITY


@pytest.mark.parametrize("mechanism", [laplace_mechanism, selection_mechanism])
@pytest.mark.parametrize("epsilon", [0.001, 0.1, 1 / 3, 1, 7.7, 100])
def test_opendp_confirms_the_epsilon(mechanism, epsilon):
    assert epsilon * 0.999999 < mechanism(epsilon).map(SENSITIVITY) <= epsilon


@pytest.mark.parametrize("factors", [[], FACTORS], ids=["need", "formula"])
def test_totals_are_unbiased_and_have_the_noise_that_they_state(factors):
    frame = ward(400, 0.5, 30_000).assign(weight=20, age=np.arange(400) % 80, tenure=["rent", "own"] * 200)
    people, question = residents(frame, factors, epsilon=0.5, **WEIGHTED)
    children = ((frame["income"] < 30_000) & (frame["age"] <= 17)).sum()
    truth = {"population": 400, "need": true_need(frame) / 30_000, "counts": [children, 200][: len(factors)]}
    releases = [release_totals(people, question) for _ in range(400)]
    for name, rows in truth.items():
        errors = np.array([(it[name].values - 20 * np.array(rows)) / it[name].deviation for it in releases])
        assert errors.mean(axis=0) == pytest.approx(0, abs=0.25)
        assert errors.std(axis=0) == pytest.approx(1, abs=0.3)


def test_a_formulas_rarest_count_gets_the_least_noise():
    frame = ward(9000, 0.5, 30_000).assign(age=np.arange(9000) % 200, tenure=["rent", "own"] * 4500)
    fields = NO_INCOME | {"sensitive": None, "advantaged": ()}
    children, renters = release_totals(*residents(frame, FACTORS, **fields))["counts"].deviation
    assert children < 1.9 < renters  # A cell for each combination would leave both above 2.


def test_a_group_from_two_columns_is_unknown_only_if_a_blank_decides_it():
    frame = pd.DataFrame(
        {"income": 1, "race": ["White"] * 3 + ["Black"] * 3, "origin": ["no", "yes", ""] * 2}
    )
    hispanic = {"name": "Hispanic", "where": {"origin": True}}
    people, question = residents(frame, advantaged_where="origin=0", groups=[hispanic])
    assert people.group.tolist() == [0, 1, -1, 2, 1, 2]
    assert question.group_names == ("race = White and origin = 0", "Hispanic", "other")


def test_a_factors_column_that_is_blank_throughout_is_refused_to_its_owner():
    with pytest.raises(InputError, match="no 'age', which is blank throughout"):
        require_usable(*residents(ward(30, 0.5, 30_000).assign(age=None, tenure="rent"), FACTORS))


def test_a_ratio_that_is_no_percentage_is_refused_to_its_owner():
    frame = pd.DataFrame({"ratio": np.linspace(0, 5, 40), "race": "White"})
    with pytest.raises(InputError, match="Write 250 for"):
        require_usable(*residents(frame, income=None, income_ratio="ratio"))
    require_usable(*residents(frame.assign(ratio=frame["ratio"] * 100), income=None, income_ratio="ratio"))


def test_a_household_shares_its_shortfall():
    frame = pd.DataFrame(
        {"income": [4000] * 2 + [0] * 4 + [1e6, 1000], "size": [2] * 2 + [4] * 4 + [2, None], "race": "White"}
    )
    people, question = residents(frame, household_size="size", poverty_line=[10_000, 14_000])
    assert people.need * question.line == pytest.approx(10_000 + 22_000 + 9000)


def test_odd_rows_are_counted_for_the_owner():
    frame = pd.DataFrame({"income": [-9, None, 0, 5e4], "race": ["white ", "", "x", "x"], "w": [1, 1, 1, 7]})
    people, question = residents(frame, weight="w", max_weight=2, no_privacy=True)
    assert people.need == 2
    assert release_totals(people, question)["table"].values.sum(axis=1).tolist() == [1.5, 3.5]
    told = " ".join(notes([people], question))
    for part in ("1 of 4 rows have a negative", "1 of 4 rows have no income", "no group", "excess is 50.0%"):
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
