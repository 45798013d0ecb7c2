"""Multi-objective Bayesian optimisation of (learning rate, ζ) with qEHVI. The only user of BoTorch."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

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
_BOUNDS = np.log([[0.003, 0.1], [0.04, 30.0]])  # The least and greatest (learning rate, ζ).
_CHOICES = 64
_UNIT_SQUARE = torch.tensor([[0, 0], [1, 1]], dtype=torch.float64)

Observation = tuple[float, float, float, float]
"""Learning rate, ζ, and the two objectives, both to be raised: utility and minus the gap."""
Search = Callable[[Sequence[Observation], int], Floats]
"""From all observations so far and a seed to `CANDIDATES` rows of (learning rate, ζ)."""


def qehvi(observations: Sequence[Observation], seed: int) -> Floats:
    """The batch with the greatest expected hypervolume improvement, or Sobol points where no GP fits."""
    choices = draw_sobol_samples(_UNIT_SQUARE, _CHOICES, 1, seed=seed % 2**31)[:, 0]
    seen = np.reshape(observations, (-1, 4))
    if len(seen) and np.ptp(seen[:, 2:], axis=0).all():
        inputs = (np.log(seen[:, :2]) - _BOUNDS[0]) / (_BOUNDS[1] - _BOUNDS[0])
        with suppress(BotorchError, ModelFittingError, RuntimeError):  # A failed Cholesky is the last.
            choices = _best_batch(torch.tensor(inputs).clamp(0, 1), torch.tensor(seen[:, 2:]), choices, seed)
    return settings(choices[:CANDIDATES].numpy())


def settings(unit: Floats) -> Floats:
    """From the unit square to (learning rate, ζ)."""
    return np.asarray(np.exp(_BOUNDS[0] + unit * (_BOUNDS[1] - _BOUNDS[0])))


def _best_batch(
    inputs: torch.Tensor, objectives: torch.Tensor, choices: torch.Tensor, seed: int
) -> torch.Tensor:
    objectives = (objectives - objectives.mean(0)) / objectives.std(0)
    reference = objectives.min(0).values - 1
    with warnings.catch_warnings(action="ignore"):  # BoTorch urges the qLog variants, which compile C++.
        model = SingleTaskGP(inputs, objectives, outcome_transform=None)
        fit_gpytorch_mll_scipy(ExactMarginalLogLikelihood(model.likelihood, model), options={"maxiter": 15})
        with torch.no_grad():
            # Validation figures are noisy, so improvement is over the GP's estimate of the front.
            front = FastNondominatedPartitioning(reference, model.posterior(inputs).mean)
            sampler = SobolQMCNormalSampler(torch.Size([32]), seed=seed % 2**31)
            acquisition = qExpectedHypervolumeImprovement(model, reference, front, sampler)
            batch: torch.Tensor = optimize_acqf_discrete(acquisition, CANDIDATES, choices)[0]
    return batch
