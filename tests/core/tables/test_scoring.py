"""A model decides the same on any spelling of its columns, and once for each row."""

import numpy as np
import pandas as pd
import pytest

import evenhand


def patients(rows, seed):
    random = np.random.default_rng(seed)
    born = pd.Timestamp("1925-01-01") + pd.to_timedelta(random.integers(0, 75 * 365, rows), "D")
    frame = pd.DataFrame(
        {
            "smoker": random.random(rows) < 0.5,
            "insured": random.integers(0, 2, rows),
            "born": born,
            "stay": pd.to_timedelta(random.integers(0, 10**6, rows), "s").as_unit("us"),
            "sex": random.choice(["F", "M"], rows),
        }
    )
    risk = (
        1.5 * (frame["smoker"] - frame["insured"]) + (1962 - born.year) / 20 + frame["stay"].dt.days / 4 - 1.4
    )
    return frame.assign(ill=np.where(3 * risk + random.logistic(size=rows) > 0, "yes", "no"))


NEW = patients(300, 9)


@pytest.fixture(scope="module")
def model():
    sites = [patients(700, seed) for seed in range(3)]
    run = evenhand.train(sites, label="ill", positive="yes", sensitive=["sex"], method="fedavg", max_gap=0.2)
    return run.classifier()


@pytest.mark.parametrize(
    "respelled",
    [
        {"smoker": NEW["smoker"].astype(int)},
        {"smoker": NEW["smoker"].map({True: "Yes", False: "No"})},
        {"smoker": NEW["smoker"].map({True: "t", False: "f"})},
        {"insured": NEW["insured"].astype(bool)},
        {"insured": NEW["insured"].map({1: "Y", 0: "N"})},
        {"born": NEW["born"].dt.strftime("%m/%d/%y")},
        {"born": NEW["born"].dt.strftime("%d-%b-%y")},
        {"stay": NEW["stay"].dt.as_unit("ns")},
        {"stay": NEW["stay"].astype(str)},
    ],
    ids=lambda respelled: str([(name, cells[0]) for name, cells in respelled.items()]),
)
def test_another_spelling_gets_the_same_scores(model, respelled):
    assert model.score(NEW, model.labels(NEW)) > 0.8
    assert model.decision_function(NEW.assign(**respelled)).tolist() == model.decision_function(NEW).tolist()


def test_a_label_is_true_in_any_spelling(model):
    assert model.labels(NEW.assign(ill=NEW["ill"] == "yes")).tolist() == model.labels(NEW).tolist()


def test_a_blank_row_gets_a_decision_in_its_place(model, tmp_path):
    five = NEW[:3].reindex([0, -1, 1, 2, -2])
    five.to_csv(tmp_path / "five.csv", index=False)
    assert model.decision_function(tmp_path / "five.csv").tolist() == model.decision_function(five).tolist()
    assert model.predict_file(tmp_path / "five.csv", tmp_path / "out.csv").rows == 5
