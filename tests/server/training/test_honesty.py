"""What a run reports, against a population whose truth is known because we can draw any number from it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from evenhand.training.classifier import Classifier
from evenhand_client.site import samples
from evenhand_core.training.questions.training import Candidate
from evenhand_server.training.averaging import Averaging
from evenhand_server.training.measuring import Origin, measure_models
from federated import run_of, setup_of
from in_process import SEARCHES
from lenders import applicants

QUICK = SEARCHES["no search"]


def population(people, seed):
    """Men repay more, and ten inputs barely tell the sexes apart, so memorising is the easy way to parity."""
    random = np.random.default_rng(seed)
    male, inputs = random.random(people) < 0.6, random.normal(size=(people, 10))
    inputs[:, 0] += 0.5 * male
    inputs[:, 1] -= 0.3 * male
    repaid = 1.5 * inputs[:, 0] + inputs[:, 2] + 0.5 * male + random.logistic(size=people) > 0.5
    frame = pd.DataFrame(inputs.round(3)).add_prefix("x")
    return frame.assign(sex=np.where(male, "Male", "Female"), repaid=np.where(repaid, "yes", "no"))


EVERYONE = population(40_000, 999)


def figures_on(run, frame):
    """The chosen model's signed gap and balanced accuracy, by pandas and scikit-learn."""
    decided = pd.Series(Classifier(run.model()).predict(frame), frame.index)
    rates = decided.groupby(frame["sex"]).mean()
    return rates["Female"] - rates["Male"], balanced_accuracy_score(frame["repaid"] == "yes", decided)


@cache
def truth_of(run):
    return figures_on(run, EVERYONE)


def compared(runs):
    """For each run, the estimate's errors in gap and balanced accuracy, and whether each interval covers."""
    errors, covered = [], []
    for run in runs:
        held, (gap, accuracy) = run.result.kept(run.result.chosen).held, truth_of(run)
        errors.append((held.signed_gap - gap, held.balanced_accuracy - accuracy))
        intervals = (held.gap_interval, abs(gap)), (held.balanced_accuracy_interval, accuracy)
        covered.append([low <= truth <= high for (low, high), truth in intervals])
    return np.array(errors), np.array(covered)


@pytest.mark.slow
def test_the_estimate_is_unbiased_and_its_intervals_cover_where_the_training_rows_flatter():
    samples = [population(3000, seed) for seed in range(48)]
    runs = [run_of(it, using=QUICK, seed=seed) for seed, it in enumerate(samples)]
    errors, covered = compared(runs)
    flattery = np.mean(
        [np.subtract(figures_on(*it), truth_of(it[0])) for it in zip(runs, samples, strict=True)], 0
    )
    # One run's standard errors are 0.018 and 0.009, so the mean of 48 has 0.003 and 0.0014.
    assert (flattery > [0.02, 0.01]).all()
    assert (np.abs(errors.mean(0)) < [0.008, 0.004]).all()
    assert (covered.sum(0) >= 42).all()


def visits(seed):
    """Ten rows for each of 500 people, in an order that spreads each one over the three sites."""
    return (
        population(500, seed)
        .rename_axis("patient")
        .reset_index()
        .loc[np.arange(500).repeat(10)]
        .reset_index(drop=True)
    )


@pytest.mark.parametrize("named", [True, False], ids=["--person", "exact duplicates"])
def test_rows_of_one_person_neither_flatter_the_model_nor_narrow_its_intervals(named):
    runs = []
    for seed in range(6):
        frame = visits(seed)
        if named:
            frame["x2"] += np.random.default_rng(seed).normal(0, 0.05, len(frame)).round(3)
        runs.append(run_of(frame, using=QUICK, **{"person" if named else "ignore": "patient"}))
    errors, covered = compared(runs)
    assert abs(errors[:, 1].mean()) < 0.02 and covered.sum() >= 11
    widths = [np.ptp(run.result.nearest.held.balanced_accuracy_interval) for run in runs]
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.sqrt(0.7 * 0.3 / 500), rel=0.25)
    assert all(
        "patient" not in run.result.job.inputs and "several sites" in run.result.notes[0] for run in runs
    )


def test_people_who_merely_look_alike_are_not_taken_for_copies():
    frame = population(9000, 0)[["x0", "x1", "x2", "sex", "repaid"]].round(0)
    assert frame.duplicated().mean() > 0.8
    run = run_of(frame, using=QUICK)
    width = np.ptp(run.result.nearest.held.balanced_accuracy_interval)
    assert width == pytest.approx(2 * 1.96 * np.sqrt(0.7 * 0.3 / 9000), rel=0.15)
    assert not any("several sites" in note for note in run.result.notes)


def test_a_large_site_steers_by_some_rows_of_each_cell_and_scales_them_up(monkeypatch):
    setup = setup_of(applicants(120_000), family="scorecard", max_gap=0.05)
    [copies] = Averaging(setup).train([Candidate(setup.initial(), 0.04, setup.problem.plain_gains)])
    exact, rough = (measure_models(setup, [copies], [Origin("", 1)], to_steer=it)[0] for it in (False, True))
    np.testing.assert_allclose(rough.tally.table.sum(-1), exact.tally.table.sum(-1), atol=1e-3)
    assert 0 < abs(rough.gap - exact.gap) < 0.01 and rough.utility == pytest.approx(exact.utility, abs=0.005)
    monkeypatch.setattr(samples, "_STEERING_ROWS", 120_000)
    [whole] = measure_models(setup, [copies], [Origin("", 1)], to_steer=True)
    assert whole.gap == exact.gap
    assert rough.loss(setup.problem.plain_gains) == pytest.approx(
        whole.loss(setup.problem.plain_gains), rel=0.02
    )
