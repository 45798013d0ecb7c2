"""Audits of rows that have no labels yet, by other groups, and of drift."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio

from deployment import evenhand
from evenhand_client.site.auditing import audit_counts
from evenhand_core.tables import read_table
from evenhand_core.training.audit import Audit
from federated import run_of
from lenders import applicants

TRAINING = applicants(6000)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_of(TRAINING, family="scorecard", max_gap=0.06).save(
        tmp_path_factory.mktemp("monitored") / "run"
    )


def stability_index(before, after, bins):
    expected, found = (it.groupby(bins(it), observed=False).size() / len(it) for it in (before, after))
    return ((found - expected) * np.log(found / expected)).sum()


@pytest.mark.parametrize("labels", ["absent", "blank", "of the approved"])
def test_the_gap_is_that_of_all_rows_whichever_have_labels(run, labels):
    model, rows = run.classifier(), applicants(3000, 1)
    decided = model.predict(rows)
    known = rows["repaid"].where((decided == 1) & (labels == "of the approved"))
    audit = model.audit(rows.drop(columns="repaid") if labels == "absent" else rows.assign(repaid=known))
    by_sex = {"y_true": decided, "y_pred": decided, "sensitive_features": rows["sex"]}
    assert audit.selection.rows == 3000
    assert audit.selection.gap == pytest.approx(demographic_parity_difference(**by_sex))
    assert audit.selection.ratio == pytest.approx(demographic_parity_ratio(**by_sex))
    assert audit.verdict == model.audit(rows).verdict
    assert (audit.figures and audit.figures.rows) == (known.notna().sum() or None)


def test_another_column_can_fail_an_audit_without_labels(run, tmp_path):
    rows = applicants(3000, 1).drop(columns=["repaid", "sex"])
    rows.assign(senior=np.where(rows["years"] > 15, "yes", "no")).to_csv(
        file := tmp_path / "new.csv", index=False
    )
    audit = json.loads(evenhand("audit", run.folder, file, "--sensitive", "Senior", "--json").stdout)
    rates = pd.Series(run.classifier().predict(rows)).groupby(rows["years"] > 15).mean()
    assert [it["wanted_rate"] for it in audit["selection"]["groups"]] == pytest.approx(rates.tolist())
    assert (
        "is MISSED"
        in evenhand("audit", run.folder, file, "--band", "years=16", "--fail-on-miss", expect=3).stdout
    )
    told = evenhand(
        "audit", run.folder, file, "--band", "years=16", "--notion", "equal-opportunity", "--fail-on-miss"
    )
    assert "cannot be judged until there are labels" in told.stdout
    assert "--band" in evenhand("audit", run.folder, file, "--sensitive", "income", expect=2).stderr


def test_drift_is_the_stability_index_of_each_input_and_of_the_score(run):
    model, same = run.classifier(), applicants(8000, 1)
    steady = model.audit(same).drift
    assert max(steady.score, *steady.inputs.values()) < 0.01

    regions = np.random.default_rng(0).choice(["hill", "port", "plain"], len(same), p=[0.2, 0.3, 0.5])
    moved = same.assign(income=(same["income"] * 1.3).round(), region=regions)
    drift = model.audit(moved).drift

    def by_tenths(before, after):
        return stability_index(
            before, after, lambda it: np.digitize(it, before.quantile(np.arange(1, 10) / 10))
        )

    scores = [pd.Series(model.decision_function(it)) for it in (TRAINING, moved)]
    assert drift.inputs["region"] == pytest.approx(
        stability_index(TRAINING["region"], moved["region"], np.array), abs=0.005
    )
    assert drift.inputs["income"] == pytest.approx(by_tenths(TRAINING["income"], moved["income"]), rel=0.1)
    assert drift.score == pytest.approx(by_tenths(*scores), rel=0.1)
    assert drift.inputs["years"] < 0.01
    assert model.audit(moved[:50]).drift is None


@pytest.mark.parametrize("unlabelled", [1, 40])
def test_a_shared_audit_gives_no_few_unlabelled_rows_away(run, unlabelled):
    rows, model = applicants(2000, 1), run.model()
    approved = run.classifier().predict(rows) == 1
    hidden = [
        *rows.index[approved & (rows["sex"] == "Male")][:1],
        *rows.index[~approved & (rows["sex"] == "Male")][: unlabelled - 1],
    ]
    rows.loc[hidden, "repaid"] = None
    counts = audit_counts(read_table(rows), model)
    assert counts.logits.sum() == 2000 - (unlabelled == 1)
    audit = Audit.of(model, (), counts, shared=True)
    assert [it.rows for it in audit.selection.groups] == [it.rows for it in audit.figures.groups]
