"""Limits, bands, people and later rows, as a user asks for them."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio
from sklearn.metrics import balanced_accuracy_score

from deployment import evenhand
from evenhand import load_model
from evenhand_core.files import state_home
from federated import run_of
from in_process import SEARCHES
from lenders import applicants, three_sites, write_sites

OUTCOME = ["--label", "repaid", "--positive", "yes"]


def train(folder, frames, *options, expect=0):
    done = evenhand("train", *write_sites(folder, frames), *options, "--out", folder / "run", expect=expect)
    result = json.loads((folder / "run/result.json").read_text())
    return done, result, next((it for it in result["models"] if it["id"] == result["chosen"]), None)


def test_four_fifths_between_bands_holds_on_new_people_and_replaces_the_default_gap(tmp_path):
    frames = {name: it.assign(age=it["years"] + it.index % 35 + 18) for name, it in three_sites(3000).items()}
    [own] = write_sites(tmp_path, {"own": frames["east"]})
    evenhand("init", own, *OUTCOME, "--band", "age=40,62", "--min-ratio", 0.8, "--out", tmp_path / "job.toml")
    assert tomllib.loads((tmp_path / "job.toml").read_text())["band"] == {"age": [40, 62]}
    done, result, chosen = train(tmp_path, frames, "--job", tmp_path / "job.toml")

    assert result["job"]["max_gap"] is None and result["job"]["left_out"] == {"age": "sensitive"}
    ages = pd.concat(frames.values())["age"]
    assert result["rows"]["by_group"] == {
        "under 40": (ages < 40).sum(),
        "40 to under 62": ages.between(40, 61).sum(),
        "62 and over": (ages >= 62).sum(),
    }
    assert "The limit, a ratio of at least 0.8, is met" in done.stdout
    assert chosen["held"]["gap"] > 0.01 and chosen["held"]["ratio_interval"][0] >= 0.8
    fresh = applicants(30_000, 9).assign(age=lambda it: it["years"] + it.index % 35 + 18)
    model, bands = load_model(tmp_path / "run"), np.digitize(fresh["age"], [40, 62])
    ratio = demographic_parity_ratio(model.labels(fresh), model.predict(fresh), sensitive_features=bands)
    assert model.audit(fresh).figures.ratio == pytest.approx(ratio) and ratio > 0.8


def dated(frames):
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(np.arange(1500) * 17.5, "h")
    return {name: frame.assign(applied=days) for name, frame in frames.items()}


LATER = ["--sensitive", "sex", "--max-gap", 0.05, "--time", "applied", "--holdout-after", "2023-12-31"]


def test_later_rows_give_the_figures_and_have_no_say_in_the_model(tmp_path):
    frames = dated(three_sites(1500))
    done, result, chosen = train(tmp_path, frames, *OUTCOME, *LATER)
    everyone = pd.concat(frames.values(), ignore_index=True)
    later = everyone[everyone["applied"] >= "2024-01-01"]
    assert (result["rows"]["held"], result["rows"]["training"]) == (len(later), 4500 - len(later))
    assert f"the {len(later):,} rows whose applied is after 2023-12-31" in done.stdout
    truth, decided = (
        later["repaid"] == "yes",
        load_model(tmp_path / "run").predict(later.drop(columns="applied")),
    )
    assert chosen["held"]["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(truth, decided))
    assert chosen["held"]["gap"] == pytest.approx(
        demographic_parity_difference(truth, decided, sensitive_features=later["sex"])
    )

    for frame in frames.values():  # Later, men earn far more, and a new trade appears.
        changed = (frame["applied"] >= "2024-01-01") & (frame["sex"] == "Male")
        frame.loc[changed, "income"] *= 2
        frame.loc[changed & (frame.index % 9 == 0), "occupation"] = "pilot"
    done, shifted, _ = train(tmp_path / "shifted", frames, *OUTCOME, *LATER, expect=3)
    assert [it["id"] for it in shifted["models"]] == [it["id"] for it in result["models"]]
    assert (
        f"Model {chosen['id']} would have been chosen, but misses the limit on the later rows" in done.stdout
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--sensitive", "sex", "--time", "applied"], "give --time and --holdout-after together"),
        ([*LATER[:-1], "2023"], "holdout_after must be a date too"),
        ([*LATER[:-1], "31/12/2023"], "written like 2023-12-31"),
        ([*LATER[:-1], "2001-01-01"], "Move --holdout-after"),
        ([*LATER[:-1], "2031-01-01"], "Move --holdout-after"),
        (["--band", "years"], "COLUMN=40,62"),
        (["--band", "income=30,000"], "must rise"),
        (["--band", "region=3"], "not a number"),
        (["--sensitive", "sex", "--person", "patient"], "no column 'patient'"),
        (["--sensitive", "sex", "--min-ratio", 80], "min_ratio"),
    ],
)
def test_a_slip_in_these_options_is_explained(tmp_path, options, cause):
    files = write_sites(tmp_path, dated(three_sites(1500)))
    assert cause in evenhand("train", *files, *OUTCOME, *options, "--out", tmp_path / "run", expect=2).stderr


def test_fedavg_has_no_limit_unless_one_is_stated_and_then_a_miss_is_exit_3(tmp_path):
    options = [*OUTCOME, "--sensitive", "sex", "--method", "fedavg"]
    done, _, chosen = train(tmp_path / "free", three_sites(), *options)
    assert chosen["held"]["verdict"] is None and "No limit was set" in done.stdout
    _, result, _ = train(tmp_path, three_sites(), *options, "--max-gap", 0.02, expect=3)
    assert result["chosen"] is None

    audit = ["audit", tmp_path / "run", tmp_path / "east.csv", "--model", result["unconstrained"]]
    assert "is MISSED" in evenhand(*audit).stdout
    failed = evenhand(*audit, "--fail-on-miss", "--json", expect=3)
    assert (
        json.loads(failed.stdout)["figures"]["widest"]["ahead"] == "Male"
        and "misses the limit" in failed.stderr
    )
    evenhand("audit", tmp_path / "free/run", tmp_path / "east.csv", "--fail-on-miss")


def test_a_site_that_misses_is_told_and_the_result_says_only_how_many(tmp_path):
    frames = three_sites(3000)
    frames["west"] = frames["west"][:1200].assign(
        income=lambda it: it["income"] * np.where(it["sex"] == "Male", 1.3, 0.8)
    )
    done, result, chosen = train(tmp_path, frames, *OUTCOME, "--sensitive", "sex", "--max-gap", 0.05)
    assert (chosen["held"]["verdict"], chosen["sites_that_miss"]) == ("met", 1)
    [note] = result["notes"]
    assert note.startswith("At 1 of the 3 sites") and "west" not in note
    [folder] = (it for it in (state_home() / "site-pages").iterdir() if str(it) in done.stdout)
    pages = {it.stem: it.read_text() for it in folder.iterdir()}
    assert [name for name, page in pages.items() if "the model misses the fairness limit" in page] == ["west"]


def test_too_few_rows_aim_at_zero_and_about_as_many_as_they_ask_for_confirm_the_limit():
    few = run_of(applicants(1500), using=SEARCHES["no search"], max_gap=0.03).result.nearest.held
    assert few.verdict == "inconclusive" and few.gap < 0.008
    enough = run_of(
        applicants(few.rows_to_confirm), using=SEARCHES["no search"], max_gap=0.03
    ).result.nearest.held
    assert enough.verdict == "met" and few.rows_to_confirm < 7000
