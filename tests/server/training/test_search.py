import numpy as np
import pytest
import torch

from evenhand_server.training import search
from evenhand_server.training.search import Observation, Settings

ONE, OTHER = Settings(0.03, 5, 1), Settings(0.05, 30, 4)


@pytest.mark.parametrize(
    "observations",
    [
        [],
        [Observation(ONE, 0.01, 0.1)] * 6,
        [Observation(ONE, 0.01, 0.1), Observation(ONE, 0.02, 0.2)] * 3,
        [Observation(ONE, 0.01, 0.1), Observation(OTHER, 0.01, 0.2)],
    ],
)
def test_the_search_goes_on_after_duplicates_or_a_constant_objective(observations):
    proposed = search.qehvi(observations, 0)
    assert len(set(proposed)) == search.CANDIDATES
    assert np.min(proposed) > 0


def test_the_search_goes_on_when_the_fit_fails(monkeypatch):
    monkeypatch.setattr(
        search, "fit_gpytorch_mll_scipy", lambda *_, **__: torch.linalg.cholesky(-torch.eye(2))
    )
    assert search.qehvi([Observation(ONE, 0.01, 0.1), Observation(OTHER, 0.02, 0.2)], 0) == search.qehvi(
        [], 0
    )


def test_the_search_learns_which_priors_are_good():
    points = np.random.default_rng(0).random((12, 3))
    observations = [
        Observation(it, prior - 0.2 * zeta, 1 - zeta)
        for it, (_, zeta, prior) in zip(search.settings_at(points), points, strict=True)
    ]
    [threshold] = search.settings_at(np.array([[0, 0, 0.7]]))
    assert min(it.prior_scale for it in search.qehvi(observations, 0)) > threshold.prior_scale
