"""Run folders of format 1 open whole, and decide as they did."""

import json

import onnxruntime
import pandas as pd
import pytest

from deployment import evenhand
from evenhand import load_model, load_run
from evenhand.reports.run import render_run


def assert_holds(now, then):
    """`now` has every value of `then` in the same place, and perhaps more keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def test_predict_writes_the_same_decisions_under_the_same_id(stored):
    evenhand("predict", stored / "run", stored / "data/newcomers.csv", "--out", stored / "again.csv")
    then, now = (pd.read_csv(stored / name, dtype={"model": str}) for name in ("decisions.csv", "again.csv"))
    assert 0.1 < then["prediction"].mean() < 0.9
    pd.testing.assert_frame_equal(now[list(then)], then, atol=1e-6)


def test_every_figure_and_model_is_kept(stored):
    then, run = json.loads((stored / "run/result.json").read_text()), load_run(stored / "run")
    assert_holds(run.result.model_dump(mode="json") | {"format": 1}, then)
    assert [run.model(it["id"]).id for it in then["models"]] == [it["id"] for it in then["models"]]
    assert then["chosen"] in render_run(run)


def test_a_saved_copy_and_an_export_decide_alike(stored):
    load_run(stored / "run").save(stored / "copy")
    load_model(stored / "copy").export(stored / "model.onnx")
    rows, session = (
        pd.read_csv(stored / "data/newcomers.csv"),
        onnxruntime.InferenceSession(stored / "model.onnx"),
    )
    feeds = {
        it.name: rows[it.name].to_numpy(object if "string" in it.type else float)
        for it in session.get_inputs()
    }
    [decisions] = session.run(["prediction"], feeds)
    assert decisions.tolist() == pd.read_csv(stored / "decisions.csv")["prediction"].tolist()


def test_a_sites_copy_of_a_run_gives_the_figures_that_it_stored(stored):
    [folder] = (stored / "state/east/results").iterdir()
    then = json.loads((folder / "site.json").read_text())["all_rows"]
    now = load_model(folder).audit(stored / "data/east.csv").figures
    assert (now.rows, now.balanced_accuracy, now.gap) == pytest.approx(
        (then["rows"], then["balanced_accuracy"], then["gap"])
    )
