"""The Python API, as scripts, scikit-learn and Fairlearn use it."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, demographic_parity_difference, selection_rate
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.metrics import balanced_accuracy_score, get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

import evenhand
from evenhand_core.files import state_home
from lenders import SETTINGS, three_sites, write_sites


def test_fairlearn_agrees_with_the_audit(run, newcomers):
    model = evenhand.load_model(run.folder)
    truth, decided, groups = newcomers["repaid"] == "yes", model.predict(newcomers), newcomers["sex"]
    assert model.labels(newcomers).tolist() == truth.tolist()
    audit = model.audit(newcomers).figures
    frame = MetricFrame(metrics=selection_rate, y_true=truth, y_pred=decided, sensitive_features=groups)
    assert frame.by_group.to_dict() == pytest.approx({it.name: it.selection_rate for it in audit.groups})
    assert audit.gap == pytest.approx(
        demographic_parity_difference(truth, decided, sensitive_features=groups)
    )
    assert audit.balanced_accuracy == pytest.approx(balanced_accuracy_score(truth, decided))
    assert audit.balanced_accuracy > 0.7


def test_scikit_learn_takes_it_for_a_fitted_classifier(run, newcomers):
    model = run.classifier()
    truth, decided = model.labels(newcomers), model.predict(newcomers)
    check_is_fitted(model)
    assert is_classifier(model)
    for copy in (clone(model), pickle.loads(pickle.dumps(model)), make_pipeline(model)):
        assert copy.predict(newcomers).tolist() == decided.tolist()
    chances = model.predict_proba(newcomers)[:, 1]
    assert chances[decided == 1].min() > chances[decided == 0].max()
    assert model.score(newcomers, truth) == (truth == decided).mean()
    assert get_scorer("roc_auc")(model, newcomers, truth) > 0.8
    assert CalibratedClassifierCV(FrozenEstimator(model)).fit(newcomers, truth).score(newcomers, truth) > 0.7
    weights = permutation_importance(model, newcomers, truth, n_repeats=2, random_state=0).importances_mean
    weights = dict(zip(newcomers, weights, strict=True))
    assert weights["income"] > 0.05 and weights["sex"] == 0


def test_a_frame_and_its_file_get_the_same_decisions(run, newcomers, tmp_path):
    model = run.classifier()
    newcomers.to_csv(tmp_path / "rows.csv", index=False)
    model.predict_file(tmp_path / "rows.csv", tmp_path / "out.csv", copy=("sex",))
    written = pd.read_csv(tmp_path / "out.csv", dtype={"model": str})
    assert written["prediction"].tolist() == model.predict(newcomers.iloc[::-1, ::-1])[::-1].tolist()
    assert set(written["model"]) == {model.id}
    assert set(written["sex"]) == {"'=1+1", "<script>alert(1)</script>"}


def test_misuse_is_explained(run, sites, newcomers):
    model = run.classifier()
    with pytest.raises(evenhand.InputError, match="DataFrame, not ndarray"):
        model.predict(newcomers.to_numpy())
    with pytest.raises(evenhand.InputError, match="0 and 1"):
        model.score(newcomers, np.full(len(newcomers), 2))
    with pytest.raises(evenhand.InputError, match="Did you mean 'max_gap'"):
        evenhand.train(sites, maxgap=0.1)
    with pytest.raises(evenhand.InputError, match="for each site"):
        evenhand.train(newcomers, **SETTINGS)
    with pytest.raises(evenhand.InputError, match="no column 'repayed'") as refusal:
        evenhand.train(sites, **SETTINGS | {"label": "repayed"})
    assert "Did you mean 'repaid'" in refusal.value.__notes__[0]
    assert not list(state_home().glob("frames-*"))


def test_an_unguarded_script_in_an_event_loop_trains_from_frames_as_from_files(tmp_path):
    """A notebook runs its cells inside an event loop, with no script that a child process could import."""
    paths = write_sites(tmp_path, three_sites(400))
    script = f"""
import asyncio, sys
import evenhand
assert not {{"numpy", "pandas", "torch", "grpc"}} & set(sys.modules)
import pandas as pd

async def cell():
    frames = {{name: pd.read_csv(name + ".csv") for name in ("west", "east", "north")}}
    print(evenhand.train(frames, **{SETTINGS!r}).result.chosen)

asyncio.run(cell())
"""
    printed = subprocess.check_output([sys.executable, "-"], input=script, cwd=tmp_path, text=True)
    assert printed.split() == [evenhand.train(paths, **SETTINGS).classifier().id]


def test_every_public_name_exists():
    assert [getattr(evenhand, name).__name__ for name in dir(evenhand)] == evenhand.__all__
