"""What training achieves, judged by Fairlearn on fresh rows."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn.metrics import balanced_accuracy_score

from evenhand_core.errors import InputError, NoFairModelError
from evenhand_core.tables import read_table
from evenhand_server.training.averaging import Averaging
from evenhand_server.training.baselines import FedAvg
from evenhand_server.training.front import choose
from evenhand_server.training.landing import move_threshold
from federated import run_of, setup_of
from lenders import applicants

ROWS, FRESH = applicants(12_000), applicants(60_000, seed=1)
LABELS = (FRESH["repaid"] == "yes").to_numpy()


def train(frame=ROWS, **settings):
    return run_of(frame, **settings)


def decide(run, model_id=None, frame=FRESH):
    model = run.model(model_id)
    return model.outputs(model.encode(read_table(frame))).decisions


def parity(decisions, groups=FRESH["sex"]):
    return fairlearn.demographic_parity_difference(LABELS, decisions, sensitive_features=groups)


@pytest.fixture(scope="module")
def run():
    return train()


def test_the_chosen_model_is_fair_where_fedavg_is_not(run):
    fair, free = decide(run), decide(run, run.result.unconstrained)
    assert parity(fair) < 0.04 < 0.15 < parity(free)
    assert 0.68 < balanced_accuracy_score(LABELS, fair) < balanced_accuracy_score(LABELS, free)


def test_the_choice_is_the_best_of_the_front_within_the_limit(run):
    front = [it.search for it in run.result.models if it.on_front]
    assert len(front) > 4
    assert [it.gap for it in front] == sorted(it.gap for it in front)
    assert [it.utility for it in front] == sorted(it.utility for it in front)
    met = [it for it in run.result.models if it.held.verdict == "met"]
    assert run.result.kept(run.result.chosen) == max(met, key=lambda it: it.held.balanced_accuracy)
    for it in run.result.models:
        assert (it.search.gap, it.search.balanced_accuracy) == (it.held.gap, it.held.balanced_accuracy)


def test_zeta_sets_the_gap(run):
    trials = run.result.trials
    assert np.corrcoef(np.log([it.zeta for it in trials]), [it.gap for it in trials])[0, 1] < -0.6


@pytest.mark.parametrize(
    "owners",
    [
        np.digitize(ROWS["income"], [25_000, 40_000]),
        np.where(ROWS["sex"] == "Female", ROWS.index % 3, 1 + ROWS.index % 2),
        np.where(ROWS["repaid"] == "no", ROWS.index % 3, 1 + ROWS.index % 2),
    ],
    ids=["by income", "a site with one group", "a site with one class"],
)
def test_sites_that_differ_reach_the_same_place(run, owners):
    decisions = decide(train(owners=owners))
    assert parity(decisions) < 0.04
    assert balanced_accuracy_score(LABELS, decisions) > balanced_accuracy_score(LABELS, decide(run)) - 0.03


@pytest.mark.parametrize(("favorable", "wanted"), [("yes", True), ("no", False)])
def test_opportunity_is_about_the_outcome_that_people_want(favorable, wanted):
    run = train(notion="equal-opportunity", favorable=favorable)
    fair, free = (
        fairlearn.equal_opportunity_difference(
            wanted == LABELS, decide(run, it) == wanted, sensitive_features=FRESH["sex"]
        )
        for it in (None, run.result.unconstrained)
    )
    assert fair < 0.05 < free


def test_equalised_odds():
    assert (
        fairlearn.equalized_odds_difference(
            LABELS, decide(train(notion="equalized-odds")), sensitive_features=FRESH["sex"]
        )
        < 0.05
    )


def test_intersections_and_groups_too_small_to_measure():
    frame = ROWS.copy()
    frame.loc[:23, "region"] = "isle"
    run = train(frame, sensitive=["sex", "region"], max_gap=0.04)
    assert parity(decide(run), FRESH[["sex", "region"]]) < 0.07
    assert "Not held to the limit, having under 30 rows: Female, isle; Male, isle." in run.result.notes


def test_a_cost_ratio_moves_the_operating_point_with_the_gap_held(run):
    wary, eager = decide(train(cost_ratio=0.5)), decide(train(cost_ratio=6))
    assert wary.mean() + 0.1 < decide(run).mean() < eager.mean() - 0.1
    assert max(parity(wary), parity(eager)) < 0.04


def test_face_is_held_where_the_groups_overlap():
    result = train(notion="face").result
    chosen, free = result.kept(result.chosen), result.kept(result.unconstrained)
    assert chosen.search.gap <= 0.02 < free.search.gap
    assert chosen.held.verdict != "missed"


def test_face_refuses_and_names_the_column_that_gives_the_group_away():
    frame = ROWS.assign(title=ROWS["sex"].map({"Male": "Mr", "Female": "Ms"}))
    with pytest.raises(InputError, match=r"give the group away: title\. Leave"):
        train(frame, notion="face", keep=["title"])


def test_blank_groups_and_labels_are_counted():
    frame = ROWS[:3000].copy()
    frame.loc[:199, "sex"], frame.loc[200:249, "repaid"], frame.loc[300:600, ["income", "region"]] = (
        "",
        "",
        None,
    )
    result = train(frame).result
    rows = result.rows
    assert (rows.with_blank_group, rows.without_label) == (200, 50)
    assert rows.training == rows.labelled == 2950
    assert result.chosen
    assert len(result.notes) == 2


def test_a_group_with_no_positives_makes_opportunity_undefined():
    frame = ROWS[:3000].assign(repaid=lambda it: it["repaid"].where(it["sex"] == "Male", "no"))
    with pytest.raises(InputError, match=r"undefined\. .* These have fewer: Female"):
        train(frame, notion="equal-opportunity")
    assert train(frame).result.models[0].held.groups[0].true_positive_rate is None


def test_a_model_that_predicts_one_class_is_no_success():
    frame = ROWS[:3000].assign(
        title=lambda it: it["sex"], repaid=lambda it: np.where(it["sex"] == "Male", "yes", "no")
    )
    run = train(frame[["title", "sex", "repaid"]], keep=["title"])
    assert run.result.chosen is None
    with pytest.raises(NoFairModelError, match="No useful model meets the limit"):
        run.model()


def test_a_moved_threshold_narrows_the_gap_where_the_only_input_differs_by_group():
    random = np.random.default_rng(3)
    male, merit = random.random(6000) < 0.5, random.normal(size=6000)
    repaid = np.where(3 * merit + random.logistic(size=6000) > 0, "yes", "no")
    frame = pd.DataFrame({"score": merit + 0.4 * male, "sex": np.where(male, "M", "F"), "repaid": repaid})
    setup = setup_of(frame, max_gap=0.08)
    plain = FedAvg(setup).run().models[-1]
    assert choose([plain]) is None
    moved = choose(move_threshold(Averaging(setup), plain))
    assert moved.verdict == "met"
    assert 0.53 <= moved.utility < plain.utility


def test_a_thousand_rows_are_enough():
    decisions = decide(train(ROWS[:1000]))
    assert balanced_accuracy_score(LABELS, decisions) > 0.66
    assert parity(decisions) < 0.09
