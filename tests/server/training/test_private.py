"""Private training from end to end. Its noise has no seed, so every margin here is several errors wide."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from evenhand import InputError
from evenhand.drafting.private import threshold_mechanism
from evenhand.training.run import Run
from evenhand_core.training.privacy import DRAFT_DELTA, DRAFT_SHARE, Noise, rho_for
from evenhand_core.training.questions.noisy import NoisyQuestion
from evenhand_server.training.run import train
from federated import federation_of, run_of
from lenders import applicants

PRIVATE = {"family": "scorecard", "epsilon": 2}


def asking(federation):
    """Record every question that the federation is asked."""
    asked, ask = [], federation.ask
    federation.ask = lambda question: (asked.append(question), ask(question))[1]
    return asked


def test_a_private_scorecard_is_fair_useful_monotone_and_within_its_budget():
    frame = applicants(18_000).assign(year=lambda it: 2000 + it.index % 5)
    frame.loc[7, "region"] = "Only one person lives here"
    settings = {"increasing": ["income"], "selection_rate": 0.35, "time": "year", "holdout_after": 2003}
    federation, job = federation_of(frame, **PRIVATE, **settings)
    asked = asking(federation)
    run = Run.from_files(train(federation, job))

    assert all(isinstance(it, NoisyQuestion) for it in asked[:-1]) and asked[-1].kind == "deliver"
    spent = sum(Noise(job, it.share, it.length).cost for it in asked[:-1]) / rho_for(2)
    assert job.drafted_privately and 0.999 < spent + DRAFT_SHARE <= 1
    assert b"Only one" not in run.files["result.json"]
    assert {it.name: it.kind for it in job.columns} == {
        "income": "number",
        "years": "number",
        "occupation": "category",
        "region": "category",
    }

    fresh, kept = applicants(30_000, 1), run.result.nearest
    model, labels = run.classifier(kept.id), fresh["repaid"] == "yes"
    decided = pd.Series(model.predict(fresh))
    true_odds = 3 * np.log(fresh["income"]) + 0.12 * fresh["years"]
    free = run.classifier(run.result.unconstrained)
    assert roc_auc_score(labels, free.decision_function(fresh)) > roc_auc_score(labels, true_odds) - 0.01
    assert np.ptp(pd.Series(free.predict(fresh)).groupby(fresh["sex"]).mean()) > 0.15
    assert np.ptp(decided.groupby(fresh["sex"]).mean()) < 0.06
    assert decided.mean() == pytest.approx(0.35, abs=0.03)
    assert balanced_accuracy_score(labels, decided) == pytest.approx(kept.held.balanced_accuracy, abs=0.05)
    assert kept.held.rows == pytest.approx(3600, abs=200)
    assert model.points(fresh.sort_values("income"))["income"].diff().min() >= -1e-9


def test_a_table_with_more_values_than_one_answer_can_correlate_is_trained():
    random, frame = np.random.default_rng(0), applicants(24_000)
    frame = frame.assign(**{f"code_{it}": random.integers(70, size=len(frame)) for it in range(10)})
    codes = [f"code_{it}" for it in range(10)]
    run = run_of(frame, family="scorecard", epsilon=50, category=codes, method="fedavg", max_gap=None)
    assert sum(len(it.categories) for it in run.result.job.columns) > 700
    fresh = applicants(10_000, 1).assign(**{it: random.integers(70, size=10_000) for it in codes})
    labels, true_odds = fresh["repaid"] == "yes", 3 * np.log(fresh["income"]) + 0.12 * fresh["years"]
    found = roc_auc_score(labels, run.classifier().decision_function(fresh))
    assert found > roc_auc_score(labels, true_odds) - 0.03


def test_intervals_are_wider_by_the_noise():
    frame, plain = applicants(4500), {"family": "scorecard", "method": "fedavg", "max_gap": None}
    exact, private = (run_of(frame, **plain, **it).result.nearest.held for it in ({}, {"epsilon": 1}))
    assert np.ptp(private.gap_interval) > 1.05 * np.ptp(exact.gap_interval)


def test_too_few_rows_are_named_before_anything_is_spent_or_after_one_count():
    with pytest.raises(
        InputError, match=r"too few rows for ε = 0\.5: about 900, and it needs [\d,]+\. Nothing was spent"
    ):
        federation_of(applicants(900), **PRIVATE | {"epsilon": 0.5})
    _, job = federation_of(applicants(6000), **PRIVATE)
    small, _ = federation_of(applicants(300), family="scorecard")
    small = type(small)([it._table for it in small.sites], job)
    asked = asking(small)
    with pytest.raises(InputError, match=r"too few rows .* Counting them spent ε = 0\.\d"):
        train(small, job)
    assert [it.kind for it in asked] == ["noisy_census"]


def test_what_the_ordinary_draft_would_decide_from_the_rows_is_left_to_the_user():
    frame = applicants(6000)
    with pytest.raises(InputError, match="--ignore title"):
        federation_of(frame.assign(title=frame["sex"].map({"Male": "Mr", "Female": "Ms"})), **PRIVATE)
    with pytest.raises(InputError, match="--day-first or --month-first"):
        federation_of(frame.assign(since=[f"{1 + it % 28}/03/2020" for it in range(6000)]), **PRIVATE)
    visits = frame[:2000].assign(patient_id=np.arange(2000)).loc[np.arange(6000) % 1998]
    with pytest.raises(InputError, match="Add --person patient_id"):
        federation_of(visits, **PRIVATE)


def test_the_drafts_threshold_keeps_to_its_share():
    rho, delta = threshold_mechanism(9, 0.002).map((9, 3 * 2**10, 2**10))
    assert 0.00199 < rho <= 0.002 and DRAFT_DELTA / 2 < delta <= DRAFT_DELTA
