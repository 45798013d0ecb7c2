"""A scorecard as a lender uses it: points, reasons, probabilities and exports, against worked answers."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from deployment import evenhand
from evenhand import InputError
from evenhand.export import to_onnx
from evenhand.training.points import points_table
from federated import federation_of, run_of
from lenders import applicants


def borrowers(rows, seed):
    """The true risk of default dips in the middle of `debt`, which a monotone card must not follow."""
    frame, random = applicants(rows, seed), np.random.default_rng(seed + 50)
    debt = random.uniform(0, 60, rows).round(1)
    flips = random.random(rows) < np.where(abs(debt - 30) < 8, 0, debt / 200)
    return frame.drop(columns="repaid").assign(
        debt=np.where(random.random(rows) < 0.05, np.nan, debt),
        fee=random.choice(np.random.default_rng(0).uniform(10, 900, 40).round(2), rows),
        since=pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
        region=random.choice(["hill", "=port", ""], rows),
        defaulted=np.where((frame["repaid"] == "no") & (random.random(rows) < 0.4) | flips, "yes", "no"),
    )


SETTINGS = {"label": "defaulted", "favorable": "no", "family": "scorecard", "max_gap": 0.05}
MONOTONE = {"increasing": ["debt"], "decreasing": ["Income"]}


@pytest.fixture(scope="module")
def training():
    return borrowers(9000, 0)


@pytest.fixture(scope="module")
def card(training, tmp_path_factory):
    run = run_of(training, **SETTINGS, **MONOTONE, selection_rate=0.8)
    return run.save(tmp_path_factory.mktemp("card") / "run")


@pytest.fixture(scope="module")
def fresh():
    return borrowers(20_000, 1)


def test_points_add_up_to_the_score_and_average_zero(card, training):
    model = card.classifier()
    points = model.points(training)
    np.testing.assert_allclose(points.sum(axis=1), 100 * model.decision_function(training), atol=1e-9)
    assert points.drop(columns="(base)").mean().abs().max() < 0.01


@given(st.lists(st.floats(-10, 90), min_size=2, max_size=30), st.integers(0, 99), st.integers(0, 30))
def test_more_of_a_monotone_column_never_moves_any_models_score_the_wrong_way(
    card, fresh, values, row, which
):
    model = card.classifier(card.result.models[which % len(card.result.models)].id, allow_shift=True)
    same, rising = fresh.iloc[[row] * len(values)], np.sort(values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warnings.warn", lambda *_, **__: None)  # One person repeated is unlike training.
        assert (np.diff(model.decision_function(same.assign(debt=rising))) >= -1e-12).all()
        assert (np.diff(model.decision_function(same.assign(income=1500 * rising))) <= 1e-12).all()


def test_without_the_setting_the_effect_follows_the_dip(training, fresh):
    model = run_of(training, **SETTINGS | {"method": "fedavg", "max_gap": None}).classifier()
    by_debt = model.points(fresh)["debt"].groupby(fresh["debt"] // 10).mean()
    assert by_debt[2] < by_debt[1] - 10


def points_by_hand(table, person):
    """What a spreadsheet does with points.csv."""
    total = table["points"][table["when"] == "always"].sum()
    for name, lines in table[table["when"] != "always"].groupby("input"):
        value, when = person[name], lines["when"]
        if pd.isna(value) or value == "":
            total += lines["points"][when == "missing"].iloc[0]
        elif isinstance(value, str):
            own = lines["value"].str.removeprefix("'") == value
            total += lines["points"][own if own.any() else when == "other"].item()
        else:
            read = pd.to_datetime if isinstance(value, pd.Timestamp) else pd.to_numeric
            start, below = read(lines["from"]), read(lines["below"])
            [line] = lines.index[(when == "between") & ~(value < start) & ~(value >= below)]
            past = 0 if pd.isna(start[line]) else value - start[line]
            total += lines["points"][line] + lines["points_per_unit"][line] * getattr(past, "days", past)
            total += lines["points"][(when == "exactly") & (read(lines["value"]) == value)].sum()
    return total


def test_the_points_table_and_onnx_reproduce_predict(card, fresh):
    people, model = fresh[:60].copy(), card.classifier()
    people.loc[:3, "occupation"], people.loc[4:6, "fee"], people.loc[7, "years"] = "pilot", 123.4, 99
    assert any(it.common_values for it in card.result.job.columns)
    table = pd.read_csv(card.folder / "points.csv", dtype={"value": str, "from": str, "below": str})
    assert "'=port" in table["value"].tolist()
    by_hand = np.array([points_by_hand(table, person) for _, person in people.iterrows()])
    np.testing.assert_allclose(by_hand, 100 * model.decision_function(people), atol=1e-8)

    days = (people["since"] - pd.Timestamp("1970-01-01")).dt.days
    feeds = {
        it.name: people.assign(since=days)[it.name].to_numpy(object if it.kind == "category" else float)
        for it in card.result.job.columns
    }
    session = onnxruntime.InferenceSession(to_onnx(model.model).SerializeToString())
    decisions, _, probabilities = session.run(None, feeds)
    assert decisions.tolist() == model.predict(people).tolist() == (by_hand > 0).tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(people)[:, 1], atol=1e-9)


def test_reasons_are_the_inputs_furthest_below_those_of_approved_people(card, training, fresh, tmp_path):
    model, people = card.classifier(), fresh[:400]
    approved = model.points(training)[model.predict(training) == 0].mean()
    costs = (model.points(people) - approved).drop(columns="(base)")
    people.to_csv(tmp_path / "people.csv", index=False)
    evenhand("predict", card.folder, tmp_path / "people.csv", "--reasons", 3, "--out", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    cells = pd.read_csv(tmp_path / "people.csv", dtype=str, keep_default_na=False)

    assert 40 < written["prediction"].sum() < 120
    for row, reasons in enumerate(model.reasons(tmp_path / "people.csv", 3)):
        dearest = costs.iloc[row].nlargest(3)[lambda it: it > 0] if written["prediction"][row] else {}
        assert bool(reasons) == written["prediction"][row]
        assert {it.column: it.points for it in reasons} == pytest.approx(dict(dearest), abs=0.05)
        words = [
            f"{it.column} = {cell}" if (cell := cells[it.column][row]) else f"{it.column} is missing"
            for it in reasons
        ]
        assert [it for it in written.filter(like="reason_").iloc[row] if it] == words


def test_a_network_refuses_reasons_and_points_to_the_scorecard(run, newcomers):
    for ask in (lambda it: it.reasons(newcomers), lambda it: points_table(it.model)):
        with pytest.raises(InputError, match="--family scorecard"):
            ask(run.classifier())


def test_probabilities_the_selection_rate_and_the_limit_hold_on_new_people(card, fresh):
    model, kept, labels = card.classifier(), card.result.nearest, fresh["defaulted"] == "yes"
    chances, approved = model.predict_proba(fresh)[:, 1], pd.Series(model.predict(fresh) == 0)
    tenths = pd.qcut(chances, 10)
    error = (labels.groupby(tenths).mean() - pd.Series(chances).groupby(tenths).mean()).abs().mean()
    assert error < 0.02
    assert approved.mean() == pytest.approx(0.8, abs=0.012)
    assert kept.held.verdict == "met" and np.ptp(approved.groupby(fresh["sex"]).mean()) < 0.05
    assert kept.scores.auc_interval[0] < roc_auc_score(labels, chances) < kept.scores.auc_interval[1]

    audited = model.audit(fresh).scores
    assert audited.auc == pytest.approx(roc_auc_score(labels, chances), abs=0.001)
    assert audited.calibration_error == pytest.approx(error, abs=0.002)
    for group in audited.groups:
        own = fresh["sex"] == group.name
        assert (group.predicted, group.observed) == pytest.approx(
            (chances[own].mean(), labels[own].mean()), abs=0.002
        )


def test_a_network_lands_on_a_selection_rate_and_is_calibrated():
    model = run_of(applicants(4500), selection_rate=0.6, method="fedavg", max_gap=None).classifier()
    fresh = applicants(20_000, 1)
    assert model.predict(fresh).mean() == pytest.approx(0.6, abs=0.02)
    assert model.predict_proba(fresh)[:, 1].mean() == pytest.approx(
        (fresh["repaid"] == "yes").mean(), abs=0.015
    )


def test_an_inputs_part_in_the_gap_is_what_neutral_points_would_undo(card, training):
    kept = card.result.kept(card.result.unconstrained)
    points = card.classifier(kept.id).points(training)

    def gap(total):
        rates = (total <= 0).groupby(training["sex"]).mean()
        return rates[kept.held.widest.ahead] - rates[kept.held.widest.behind]

    total = points.sum(axis=1)
    expected = {name: gap(total) - gap(total - points[name]) for name in card.result.job.inputs}
    assert kept.gap_by_input == pytest.approx(expected, abs=0.001)
    assert max(expected, key=expected.get) == "income"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"increasing": ["income"]}, "--increasing needs --family scorecard"),
        ({"epsilon": 1}, "--epsilon needs --family scorecard"),
        ({"family": "scorecard", "increasing": ["region"]}, "'region' cannot be increasing"),
        ({"family": "scorecard", "decreasing": ["incme"]}, "no column 'incme'"),
        ({"family": "scorecard", "increasing": ["years"], "decreasing": ["Years"]}, "cannot be both"),
        ({"selection_rate": 0.5, "cost_ratio": 2}, "give one of them"),
        ({"selection_rate": 85}, "selection_rate"),
        ({"family": "scorecard", "epsilon": 1, "notion": "face"}, "cannot make private"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        federation_of(applicants(300), **settings)
