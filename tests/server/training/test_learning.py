"""The numerical parts, each against an independent answer."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from botorch.utils.multi_objective.pareto import is_non_dominated
from hypothesis import given
from hypothesis import strategies as st

from evenhand.training.local import job_for
from evenhand_client.site.baselines import oversampled, reweighing
from evenhand_client.site.learning import cost_sensitive, gradient
from evenhand_client.site.matching import nearest
from evenhand_core.tables import read_table
from evenhand_core.training.cells import TRAINING
from evenhand_server.training import search
from evenhand_server.training.front import pareto_front
from evenhand_server.training.sites import Sites
from in_process import InProcess
from lenders import SETTINGS, applicants


def federate(frame, **settings):
    tables = [read_table(frame[index::3], name=f"site-{index}") for index in range(3)]
    job = job_for(tables, SETTINGS | settings, print)
    return Sites(InProcess(tables, job), job)


def training_rows(sites):
    return sites.federation.sites[0].records.part(sites.encoding, TRAINING)


def test_backpropagation_equals_torchs():
    sites, random = federate(applicants(600)), np.random.default_rng(0)
    rows = training_rows(sites).rows
    weights, gains = random.normal(0, 0.3, (2, sites.network.size)), random.normal(size=(2, len(rows)))
    ours = gradient(sites.ramps, weights, rows, lambda logits: cost_sensitive(logits, gains))

    blocks = torch.tensor(sites.ramps.blocks).double()
    basis = torch.block_diag(*blocks, torch.eye(rows.width - blocks.shape[0] * blocks.shape[1]))
    for own, model, gain in zip(ours, weights, torch.tensor(gains), strict=True):
        w1, b1, w2, b2, w3, b3 = layers = [
            torch.tensor(it, requires_grad=True) for it in sites.network.layers(model)
        ]
        logits = (
            (torch.tensor(rows.matrix().toarray()).double() @ basis @ w1 + b1).relu() @ w2 + b2
        ).relu() @ w3 + b3
        torch.nn.functional.binary_cross_entropy_with_logits(
            logits[:, 0], (gain > 0).double(), gain.abs()
        ).backward()
        assert own == pytest.approx(torch.cat([it.grad.ravel() for it in layers]).numpy(), abs=1e-9)
        assert sites.network.logits(sites.ramps.finished(model[None]), rows)[0] == pytest.approx(
            logits.detach()[:, 0].numpy()
        )


@pytest.mark.parametrize("notion", ["demographic-parity", "equal-opportunity", "equalized-odds"])
def test_gains_are_the_slope_of_the_lagrangian(notion):
    problem = federate(applicants(3000), sensitive=["region"], notion=notion).problem
    census, random = problem.censuses[TRAINING], np.random.default_rng(0)
    problem = type(problem)(problem.job, np.stack([census, 0 * census, 0 * census]))
    multipliers, values = random.normal(size=len(problem.no_multipliers)), []
    for _ in range(2):
        positive = random.binomial(census, random.random(census.shape))
        table = np.stack([census - positive, positive], -1)
        lagrangian = 2 * problem.utility(table) - (multipliers * problem.shares) @ problem.moments(table)
        values.append(lagrangian - problem.gains(multipliers) @ positive.ravel() / census.sum())
    assert values[0] == pytest.approx(values[1])


def test_knots_follow_the_pooled_quantiles_at_any_scale():
    random, frame = np.random.default_rng(0), applicants(6000)
    frame["year"] = random.integers(2015, 2025, 6000)
    frame["tiny"] = random.normal(0, 1e-4, 6000)
    frame["gain"] = np.where(random.random(6000) < 0.9, 0, random.lognormal(8, 1, 6000))
    frame["opened"] = pd.to_datetime(random.integers(19000, 19700, 6000), unit="D").strftime("%Y-%m-%d")
    encoding = federate(frame).encoding
    knots = dict(zip(encoding.spans, encoding.knots, strict=False))
    assert knots["year"] == tuple(range(2015, 2025))
    assert knots["gain"][0] == 0
    frame["opened"] = (pd.to_datetime(frame["opened"]) - pd.Timestamp(0)).dt.days
    for name in ("income", "tiny", "gain", "opened"):
        values = np.sort(frame[name][frame[name] != 0])
        assert len(knots[name]) >= 28
        assert np.diff(np.searchsorted(values, knots[name])).max() < len(values) / 14


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=30))
def test_the_front_equals_botorchs(points):
    front = pareto_front(SimpleNamespace(utility=utility, gap=gap) for utility, gap in points)
    objectives = torch.tensor([(utility, -gap) for utility, gap in points])
    assert [(it.utility, -it.gap) for it in front] == sorted(
        map(tuple, objectives[is_non_dominated(objectives)].tolist())
    )


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 40), st.integers(1, 5))
def test_matching_equals_brute_force(seed, count, others, reuse):
    scores, candidates = np.split(np.random.default_rng(seed).normal(size=count + others), [count])
    distances, expected, uses = (
        np.abs(np.subtract.outer(scores, candidates)),
        np.full(count, -1),
        np.zeros(others),
    )
    for row in np.argsort(distances.min(1)):
        match = distances[row].argmin()
        if distances[row, match] <= 0.3 and uses[match] < reuse:
            expected[row], uses[match] = match, uses[match] + 1
    assert nearest(scores, candidates, 0.3, reuse).tolist() == expected.tolist()


def test_oversampling_and_reweighing_balance_the_cells():
    sites = federate(applicants(900))
    part = training_rows(sites)
    grown = oversampled(sites.encoding, part)
    assert set(grown.census()[:2].sum(2).ravel()) == {part.census().max()}
    assert grown.rows.matrix().sum(1) == pytest.approx(len(sites.job.columns))
    joint = (part.census() * reweighing(part.census()))[:2].sum(2)
    assert joint == pytest.approx(np.outer(joint.sum(1), joint.sum(0)) / joint.sum())


@pytest.mark.parametrize(
    "observations",
    [
        [],
        [(0.01, 1, 0.8, -0.1)] * 6,
        [(0.01, 1, 0.8, -0.1), (0.01, 1, 0.7, -0.2)] * 3,
        [(0.01, 1, 0.8, -0.1), (0.02, 3, 0.8, -0.2)],
    ],
)
def test_the_search_goes_on_after_duplicates_or_a_constant_objective(observations):
    proposed = search.qehvi(observations, 0)
    assert len(np.unique(proposed, axis=0)) == search.CANDIDATES
    assert (proposed > 0).all()


def test_the_search_goes_on_when_the_fit_fails(monkeypatch):
    monkeypatch.setattr(
        search, "fit_gpytorch_mll_scipy", lambda *_, **__: torch.linalg.cholesky(-torch.eye(2))
    )
    assert search.qehvi([(0.01, 1, 0.8, -0.1), (0.02, 3, 0.7, -0.2)], 0) == pytest.approx(search.qehvi([], 0))


def test_the_search_learns_which_learning_rates_are_good():
    unit = np.random.default_rng(0).random((12, 2))
    observations = [
        (*it, -rate - 0.2 * zeta, zeta - 1)
        for it, (rate, zeta) in zip(search.settings(unit), unit, strict=True)
    ]
    assert search.qehvi(observations, 0)[:, 0].max() < search.settings(np.array([0.3, 0]))[0]
