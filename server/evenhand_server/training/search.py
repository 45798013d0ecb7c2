"""Multi-objective Bayesian optimisation of (learning rate, ζ, prior) by qEHVI. Only it uses BoTorch."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from botorch.acquisition.multi_objective.monte_carlo import qExpectedHypervolumeImprovement
from botorch.exceptions import BotorchError, ModelFittingError
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_discrete
from botorch.optim.fit import fit_gpytorch_mll_scipy
from botorch.sampling import SobolQMCNormalSampler
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from botorch.utils.sampling import draw_sobol_samples
from gpytorch.mlls import ExactMarginalLogLikelihood

from evenhand_core.training import Floats

CANDIDATES = 3
_BOUNDS = np.log([[0.02, 3, 0.25], [0.08, 100, 16]])  # The least and the greatest of each of `Settings`.
_CHOICES = 128
_UNIT_CUBE = torch.tensor([[0, 0, 0], [1, 1, 1]], dtype=torch.float64)


class Settings(NamedTuple):
    learning_rate: float
    """Before its decay over the rounds."""
    zeta: float
    prior_scale: float


class Observation(NamedTuple):
    """How a candidate did against the line that it branched from, so that rounds can be compared."""

    settings: Settings
    loss_saved: float
    gap_added: float


Search = Callable[[Sequence[Observation], int], list[Settings]]
"""From all observations so far and a seed to the next `CANDIDATES` settings."""


def qehvi(observations: Sequence[Observation], seed: int) -> list[Settings]:
    """Return the batch of greatest expected hypervolume improvement, or Sobol points where no GP fits."""
    choices = draw_sobol_samples(_UNIT_CUBE, _CHOICES, 1, seed=seed % 2**31)[:, 0]
    objectives = np.array([(it.loss_saved, -it.gap_added) for it in observations])
    if observations and np.ptp(objectives, axis=0).all():
        inputs = (np.log([it.settings for it in observations]) - _BOUNDS[0]) / (_BOUNDS[1] - _BOUNDS[0])
        with suppress(BotorchError, ModelFittingError, RuntimeError):  # A failed Cholesky is the last.
            choices = _best_batch(torch.tensor(inputs).clamp(0, 1), torch.tensor(objectives), choices, seed)
    return settings_at(choices[:CANDIDATES].numpy())


def settings_at(points: Floats) -> list[Settings]:
    """Turn points of the unit cube into settings, on a logarithmic scale."""
    return [Settings(*it) for it in np.exp(_BOUNDS[0] + points * (_BOUNDS[1] - _BOUNDS[0])).tolist()]


def _best_batch(
    inputs: torch.Tensor, objectives: torch.Tensor, choices: torch.Tensor, seed: int
) -> torch.Tensor:
    objectives = (objectives - objectives.mean(0)) / objectives.std(0)
    reference = objectives.min(0).values - 1
    with warnings.catch_warnings(action="ignore"):  # BoTorch urges the qLog variants, which compile C++.
        model = SingleTaskGP(inputs, objectives, outcome_transform=None)
        fit_gpytorch_mll_scipy(ExactMarginalLogLikelihood(model.likelihood, model), options={"maxiter": 15})
        with torch.no_grad():
            # The figures are noisy, so improvement is over the GP's estimate of the front.
            front = FastNondominatedPartitioning(reference, model.posterior(inputs).mean)
            sampler = SobolQMCNormalSampler(torch.Size([32]), seed=seed % 2**31)
            acquisition = qExpectedHypervolumeImprovement(model, reference, front, sampler)
            batch: torch.Tensor = optimize_acqf_discrete(acquisition, CANDIDATES, choices)[0]
    return batch
