"""A new family needs its class and its name, and no other change."""

import json
import os
from pathlib import Path

import onnxruntime
import pandas as pd
import safetensors.numpy
from fairlearn.metrics import demographic_parity_difference
from sklearn.metrics import balanced_accuracy_score

from deployment import evenhand
from lenders import OPTIONS, applicants, three_sites, write_sites

REGISTER = "from evenhand_core.training.settings import FAMILIES\nFAMILIES['linear'] = 'toy_family:Linear'\n"


def test_a_toy_family_trains_predicts_and_exports_through_the_commands(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(REGISTER)  # Every process of the run imports it.
    knowing = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{Path(__file__).parent}"}
    run, fresh = tmp_path / "run", applicants(8000, 9)
    *sites, data = write_sites(tmp_path, three_sites(2000) | {"fresh": fresh})
    evenhand("train", *sites, *OPTIONS, "--family", "linear", "--out", run, env=knowing)
    evenhand("predict", run, data, "--out", tmp_path / "decisions.csv", env=knowing)
    evenhand("export", run, "--out", tmp_path / "model.onnx", env=knowing)

    result = json.loads((run / "result.json").read_text())
    assert result["job"]["family"] == "linear" and "a straight line" in (run / "report.html").read_text()
    assert list(safetensors.numpy.load_file(run / f"models/{result['chosen']}.safetensors")) == ["points"]
    decided, repaid = pd.read_csv(tmp_path / "decisions.csv")["prediction"], fresh["repaid"] == "yes"
    assert balanced_accuracy_score(repaid, decided) > 0.65
    assert demographic_parity_difference(repaid, decided, sensitive_features=fresh["sex"]) < 0.05
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    feeds = {
        it.name: fresh[it.name].to_numpy(object if "string" in it.type else float)
        for it in session.get_inputs()
    }
    assert session.run(["prediction"], feeds)[0].tolist() == decided.tolist()
    assert "no family 'linear'" in evenhand("audit", run, data, expect=2).stderr
