"""The ONNX model under onnxruntime against `predict`."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit

from evenhand.export import to_onnx
from evenhand.training.classifier import Classifier
from evenhand_core.tables import read_table
from evenhand_core.training.job import InputColumn
from evenhand_core.training.model import Model
from evenhand_core.training.network import Network
from in_process import train_in_process
from lenders import SETTINGS, applicants


def served(content, frame, second="probability"):
    session = onnxruntime.InferenceSession(content)
    feeds = {}
    for name, kind in json.loads(session.get_modelmeta().custom_metadata_map["inputs"]).items():
        cells = frame[name.rstrip("_")]
        if kind == "date":
            cells = (cells - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
        feeds[name] = cells.to_numpy(object if kind == "category" else float)
    return session.run(["prediction", second], feeds)


@pytest.fixture
def untidy(newcomers):
    random, rows = np.random.default_rng(0), len(newcomers)
    regions = [
        "GROSSE  STRASSE",
        " große straße.",
        "ST. ÉTIENNE",
        "st. e\u0301tienne",
        "2,5",
        "7.0",
        "07",
        "7,000",
    ]
    return newcomers.assign(
        region=random.choice([*regions, "Atlantis", "", " ? ", "UNKNOWN", "."], rows),
        occupation=random.choice(["NURSE ", "\xa0Clerk", "driver", "builder\n"], rows),
        income=np.where(
            random.random(rows) > 0.2, newcomers["income"], random.choice([np.nan, -1e12, 1e12], rows)
        ),
        joined=newcomers["joined"].where(random.random(rows) > 0.1),
    )


def test_the_exported_model_decides_as_predict_does(run, untidy, tmp_path):
    other = next(model.id for model in run.result.models if model.id != run.result.chosen)
    untidy.to_csv(tmp_path / "rows.csv", index=False)
    for command in (
        ["export", run.folder, "--out", "m.onnx"],
        ["predict", run.folder, "rows.csv", "--out", "p.csv"],
    ):
        subprocess.run(
            [sys.executable, "-m", "evenhand", *command, "--model", other], cwd=tmp_path, check=True
        )
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    decisions, scores = served(tmp_path / "m.onnx", untidy, "score")
    expected = pd.read_csv(tmp_path / "p.csv")
    assert decisions.tolist() == expected["prediction"].tolist()
    assert 0.1 < decisions.mean() < 0.9
    np.testing.assert_allclose(scores, expected["score"], atol=1e-6)
    np.testing.assert_allclose(served(tmp_path / "m.onnx", untidy)[1], expected["probability"], atol=1e-6)


def test_a_column_with_the_most_categories_exports(run):
    values = [f"Town (no. {number}) [x]" for number in range(10_000)]
    columns = (InputColumn(name="town", kind="category", categories=values),)
    encoding = replace(
        run.result.encoding, job=run.result.job.model_copy(update={"columns": columns}), knots=()
    )
    model = Model(encoding, Network(encoding).initial(0))
    frame = pd.DataFrame({"town": [value.upper() for value in values[::7]]})
    _, scores = served(to_onnx(model).SerializeToString(), frame, "score")
    assert len(set(scores)) == len(frame)
    np.testing.assert_allclose(scores, expit(Classifier(model).decision_function(frame)), atol=1e-12)


def test_an_existing_file_is_kept(run, tmp_path):
    (tmp_path / "m.onnx").write_text("mine")
    done = subprocess.run(
        [sys.executable, "-m", "evenhand", "export", run.folder, "--out", tmp_path / "m.onnx"]
    )
    assert (done.returncode, (tmp_path / "m.onnx").read_text()) == (2, "mine")


def test_fixed_amounts_are_learnt_by_value_and_exported():
    random, frame = np.random.default_rng(0), applicants(9000)
    fees = np.sort(random.uniform(10, 900, 80).round(2))
    codes = random.integers(80, size=len(frame))
    frame = frame.assign(fee=fees[codes], repaid=np.where(codes % 2, "yes", "no"))
    model = train_in_process([read_table(frame[it::3], name=f"{it}") for it in range(3)], SETTINGS).model()
    assert {it.name: it.common_values for it in model.encoding.job.columns if it.common_values} == {
        "fee": tuple(fees)
    }
    assert (Classifier(model).predict(frame) == codes % 2).mean() > 0.95

    frame.loc[:99, "fee"] = random.choice([np.nan, 0, 55.555, 1e6], 100)
    scores = served(to_onnx(model).SerializeToString(), frame)[1]
    assert scores == pytest.approx(Classifier(model).predict_proba(frame)[:, 1])


def test_dotted_capitals_spellings_of_true_and_no_data_codes_are_exported():
    random, frame = np.random.default_rng(0), applicants(1800)
    good = (frame["repaid"] == "yes") ^ (random.random(1800) < 0.3)
    frame["region"] = np.where(good, "İzmir", "Şile")
    frame["owner"] = np.where(good ^ (random.random(1800) < 0.2), "Yes", "No")
    frame.loc[::15, "years"] = -9999
    tables = [read_table(frame[index::3], name=f"site-{index}") for index in range(3)]
    model = train_in_process(tables, SETTINGS | {"method": "fedavg", "max_gap": None}).model()
    frame = frame.replace({"owner": {"Yes": "TRUE", "No": "0"}})
    frame.loc[::2, "region"] = frame["region"].str.upper()
    _, scores = served(to_onnx(model).SerializeToString(), frame)
    assert scores == pytest.approx(Classifier(model).predict_proba(frame)[:, 1], abs=1e-9)
