"""A WGAN on a resident's variables, trained on noisy marginal tables and never on residents.

The generator turns each of its latents into one softmax for each variable. The critic scores a resident by
a sum of terms, one for the cell of each table that the resident falls in. Its mean score on real residents
is therefore known from the tables, and on generated ones it is summed exactly, so no batch is sampled.
Clipping the critic's weights bounds its slope, as in the original WGAN, and a penalty on them keeps it from
chasing the noise.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import LinearLR

from evenhand_client.community.tables import Tables, population_in
from evenhand_core.planning.generator import LATENTS, Network
from evenhand_core.planning.noisy import Floats, Noisy, average

RECIPE = 3
"""Raise it when training improves. A community then trains again on its stored tables, which costs no ε."""

STEPS = 300
_GENERATOR_RATE, _CRITIC_RATE = 0.08, 0.7
_CRITIC_CLIP = 1.5
_SMOOTHING = 2.5
_LEAST_NOISE = 1e-4  # As a share of the population. Exact tables are fitted this closely.


class Wgan:
    """Holds a generator in training. The same tables always give the same generator on one machine."""

    def __init__(self, categories: Sequence[int], tables: Tables) -> None:
        """Start from independent variables, each as its tables count it, with a little spread by latent."""
        self._categories = list(categories)
        variable = torch.tensor(np.repeat(np.arange(len(categories)), categories))
        self._same_variable = (variable[:, None] == variable).float()
        start = np.concatenate([_log_shares(index, size, tables) for index, size in enumerate(categories)])
        spread = 0.5 * torch.randn(LATENTS, len(start), generator=torch.Generator().manual_seed(0))
        self._logits = (torch.tensor(start).float() + spread).requires_grad_()

    def train(self, tables: Tables, steps: int = STEPS) -> None:
        """Let the critic and the generator take turns, while the generator's learning rate falls to zero."""
        population, membership = population_in(tables), self._membership(tables)
        real = _joined([table.values for table in tables.values()]) / population
        scale = _joined([table.deviation for table in tables.values()]) / (population * 2**0.5)
        scale = scale.clamp(min=_LEAST_NOISE)
        smoothing = _SMOOTHING * len(real) ** 0.5  # More cells hold more noise to overfit.
        critic = torch.zeros(len(real), requires_grad=True)
        critic_optimizer = torch.optim.SGD([critic], _CRITIC_RATE, maximize=True)
        optimizer = torch.optim.Adam([self._logits], _GENERATOR_RATE, betas=(0.5, 0.9), fused=True)
        schedule = LinearLR(optimizer, start_factor=1, end_factor=0, total_iters=steps)
        for _ in range(steps):
            log_probabilities = self._logits - (self._logits.exp() @ self._same_variable).log()
            generated = (log_probabilities @ membership).exp().mean(dim=0)
            lead = (
                real - generated
            ) / scale  # The critic's mean score is `critic @ lead` higher on real rows.

            _step(critic_optimizer, critic @ lead.detach() - critic.square().sum() / 2)
            critic.data.clamp_(-_CRITIC_CLIP, _CRITIC_CLIP)

            _step(optimizer, critic.detach() @ lead + smoothing * _dependence(log_probabilities))
            schedule.step()

    @property
    def logits(self) -> Floats:
        logits: Floats = self._logits.detach().double().numpy()
        return logits

    def network(self) -> Network:
        return Network.from_logits(self.logits, self._categories)

    def _membership(self, tables: Tables) -> Tensor:
        """Shape (categories, cells): 1 where a cell of a table needs a category of a variable."""
        starts, blocks = np.cumsum([0, *self._categories]), []
        for variables, table in tables.items():
            block = np.zeros((starts[-1], table.values.size), np.float32)
            for variable, category in zip(variables, np.indices(table.values.shape), strict=True):
                block[starts[variable] + category.ravel(), np.arange(table.values.size)] = 1
            blocks.append(block)
        return torch.from_numpy(np.hstack(blocks))


def _dependence(log_probabilities: Tensor) -> Tensor:
    """Score how far the latents are from their mean. Variables then depend only as the tables demand."""
    return -log_probabilities.detach().exp().mean(dim=0) @ log_probabilities.mean(dim=0)


def _log_shares(variable: int, categories: int, tables: Tables) -> Floats:
    """Estimate the logarithm of each category's share, from every table that has the variable."""
    margins = [
        Noisy(
            *(np.moveaxis(it, own.index(variable), 0).reshape(categories, -1) for it in table.stacked())
        ).sum(1)
        for own, table in tables.items()
        if variable in own
    ]
    if not margins:
        return np.zeros(categories)
    margin, population = average(margins), population_in(tables)
    return np.log(np.maximum(margin.values, margin.deviation / 4) / population + _LEAST_NOISE / 100)


def _joined(parts: Sequence[Floats]) -> Tensor:
    return torch.tensor(np.concatenate([part.ravel() for part in parts])).float()


def _step(optimizer: torch.optim.Optimizer, objective: Tensor) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(objective)
    optimizer.step()
