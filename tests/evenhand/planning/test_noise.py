"""Noise is forecast, shown and limited, and generators answer new questions."""

import re

import numpy as np
import pandas as pd
import pytest

from city import LINE, WARDS, survey, true_need
from deployment import evenhand
from evenhand import InputError, TooNoisyError, allocate, load_plan, plan
from evenhand.planning.local import community_state
from evenhand.reports.plan_findings import findings
from evenhand_client.community.ledger import Ledger
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_planner.estimates import estimate
from evenhand_planner.noise_limit import issue
from planning_in_process import residents_in, totals_only

CITY = pd.concat([survey(*shape).assign(ward=name) for name, shape in WARDS.items()], ignore_index=True)
ASKED = {"by": "ward", "income": "income", "poverty_line": LINE, "budget": 1e6}


def spent():
    return {Ledger(community_state(name)).spent for name in WARDS}


@pytest.mark.parametrize("rule", ["proportional", "shares", "least-squares"])
@pytest.mark.parametrize("poor_rows", [0, 300, 3000])
def test_three_small_rich_towns_never_get_a_silent_windfall(rule, poor_rows, monkeypatch):
    monkeypatch.setattr("evenhand_planner.decision.DRAWS", 100)
    question = Question(income="income", poverty_line=LINE, weight="weight", max_weight=300)
    towns = dict.fromkeys(["Elm", "Oak", "Yew"], pd.DataFrame({"income": [9e4] * 30, "weight": 100}))
    towns |= {"Port": survey(poor_rows, 0.5, 20_000).assign(weight=100)} if poor_rows else {}
    people, terms = (
        {name: residents_in(it, question) for name, it in towns.items()},
        Terms(budget=5e6, rule=rule),
    )
    silent = 0
    for _ in range(6):
        found = [estimate(name, totals_only(it, question), question, terms) for name, it in people.items()]
        try:
            result = issue(found, terms, question)
        except TooNoisyError as refusal:
            assert re.search("Elm|Oak|Yew", str(refusal))
            continue
        told = next((it for it in findings(result) if "noise alone could give" in it), "")
        silent += sum(it.grant > 0 and it.name not in told for it in result.communities[:3])
    assert silent <= 1  # One empty community in 1,000 gets a need that is beyond doubt.


def test_a_noisy_plan_is_forecast_then_refused_and_its_cure_adds_to_the_first_release(tmp_path):
    forecast = plan(CITY, **ASKED, epsilon=0.005, forecast=True)
    assert forecast.cures and forecast.epsilon == 0.005 and not list(tmp_path.rglob("ledger.sqlite"))
    assert forecast.noise["need"] == pytest.approx(np.log(20) * LINE / (0.7 * 0.005))
    assert forecast.noise == plan(forecast=True, **ASKED | {"by": None}, epsilon=0.005).noise

    CITY.to_csv(tmp_path / "city.csv", index=False)
    words = ["plan", tmp_path / "city.csv", "--out", tmp_path / "plan", "--by", "ward", "--income", "income"]
    words += ["--poverty-line", LINE, "--budget", "1e6"]
    refused = evenhand(*words, "--epsilon", 0.005, expect=3).stderr
    assert not (tmp_path / "plan").exists() and spent() == {0.005}
    epsilon = float(re.search(r"epsilon = ([0-9.]*[0-9])", refused)[1])

    expected = plan(CITY, **ASKED, epsilon=epsilon, forecast=True).noise["need"]
    shown = evenhand(*words, "--epsilon", epsilon, "--max-misplaced", 0.2).stdout
    north = load_plan(tmp_path / "plan").result.communities[1]
    assert north.need_interval[1] - north.need == pytest.approx(expected)
    assert expected == pytest.approx(np.log(20) * LINE / (0.7 * np.hypot(0.005, epsilon)))
    assert spent() == {round(epsilon + 0.005, 9)}
    assert f"${north.grant_interval[0]:,.0f} to ${north.grant_interval[1]:,.0f}" in shown


def test_generators_of_attributes_answer_new_questions_for_nothing(tmp_path):
    attributes = [{"column": "age", "bands": [18, 65]}, {"column": "tenure", "values": ["rent"]}]
    first = plan(CITY, **ASKED, attributes=attributes, attribute_epsilon=1.5, out=tmp_path / "plan")
    assert spent() == {2.5}

    (tmp_path / "new.toml").write_text(
        '[[factors]]\nname = "old"\nweight = 1\nwhere = { age = { from = 65 } }\n'
    )
    by_age = allocate(first, job=tmp_path / "new.toml", max_misplaced=1).result
    truth = 1e6 * CITY[CITY["age"] >= 65].groupby("ward").size() / (CITY["age"] >= 65).sum()
    assert [it.grant for it in by_age.communities] == pytest.approx(truth.tolist(), rel=0.35)
    assert by_age.misplaced > first.result.misplaced and "did not measure old" in " ".join(findings(by_age))
    with pytest.raises(TooNoisyError, match="measure the new factor"):
        allocate(first, job=tmp_path / "new.toml", max_misplaced=0.001)

    lower = allocate(first, poverty_line=15_000, out=tmp_path / "lower")
    truth = (15_000 - CITY["income"]).clip(0, 15_000).groupby(CITY["ward"]).sum()
    assert [it.need for it in lower.result.communities] == pytest.approx(truth.tolist(), rel=0.15)
    assert allocate(tmp_path / "lower").result == lower.result
    assert allocate(lower, poverty_line=LINE).grants == first.grants

    evenhand("residents", tmp_path / "plan", "--out", tmp_path / "residents.csv")
    drawn = pd.read_csv(tmp_path / "residents.csv")
    assert len(drawn) == sum(it.population for it in first.result.communities)
    assert true_need(drawn) == pytest.approx(true_need(CITY), rel=0.08)
    renting = (drawn["tenure"] == "rent").groupby(drawn["age"]).mean()
    assert renting["under 18"] > 0.7 and renting["65 or more"] < 0.3 and spent() == {2.5}

    sizes = CITY.groupby("ward").size().rename("population").rename_axis("community").reset_index()
    exact = allocate(first, populations=sizes, factor_weight="population=1").result
    assert [it.grant for it in exact.communities] == pytest.approx(
        (1e6 * sizes["population"] / 6000).tolist(), abs=0.01
    )
    assert exact.misplaced == 0
    assert "far from the one released in east" in " ".join(
        findings(allocate(first, populations={"east": 9000}).result)
    )
    (tmp_path / "new.toml").write_text('[residents]\nsensitive = "race"\nadvantaged = "White"\n')
    with pytest.raises(InputError, match="sensitive differs from the plan's"):
        allocate(first, job=tmp_path / "new.toml")
