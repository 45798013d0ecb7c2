"""A WGAN on a resident's variables, trained on noisy marginal tables and never on residents.

The generator turns each of its latents into one softmax for each variable. The critic scores a resident by
a sum of terms, one for the cell of each table that the resident falls in. Its mean score on real residents
is therefore known from the tables, and on generated ones it is summed exactly, so no batch is sampled.
Clipping the critic's weights bounds its slope, as in the original WGAN, and a penalty on them keeps it from
chasing the noise.
"""

from collections.abc import Sequence

import numpy as np

from evenhand_client.community.cells import Cells
from evenhand_client.community.tables import Tables, population_in
from evenhand_core.adam import Adam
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
        variable = np.repeat(np.arange(len(categories)), categories)
        self._same_variable = (variable[:, None] == variable).astype(np.float32)
        start = np.concatenate([_log_shares(index, size, tables) for index, size in enumerate(categories)])
        self._logits = np.random.default_rng(0).normal(start, 0.5, (LATENTS, len(start))).astype(np.float32)

    def train(self, tables: Tables, steps: int = STEPS) -> None:
        """Let the critic and the generator take turns, while the generator's learning rate falls to zero."""
        population, cells = population_in(tables), Cells(self._categories, list(tables))
        real = _joined([table.values for table in tables.values()]) / population
        scale = _joined([table.deviation for table in tables.values()]) / (population * 2**0.5)
        scale = np.maximum(scale, _LEAST_NOISE)
        smoothing = _SMOOTHING * len(real) ** 0.5  # More cells hold more noise to overfit.
        critic, adam = np.zeros_like(real), Adam(self._logits, momentum=0.5, memory=0.9, floor=1e-8)
        for step in range(steps):
            log_probabilities = self._logits - np.log(np.exp(self._logits) @ self._same_variable)
            probabilities, lead = np.exp(log_probabilities), (real - cells.shares(log_probabilities)) / scale

            # The critic climbs `critic @ lead - critic @ critic / 2`: its lead on real rows, less a penalty.
            critic = np.clip(critic + _CRITIC_RATE * (lead - critic), -_CRITIC_CLIP, _CRITIC_CLIP)

            # The generator descends that lead, and the cross-entropy from the latents' mean to each latent.
            # Variables then depend on each other only as far as the tables demand.
            by_log = -cells.gradient(critic / scale) - smoothing / LATENTS * probabilities.mean(0)
            gradient = by_log - probabilities * (by_log @ self._same_variable)
            adam.step(gradient, _GENERATOR_RATE * (1 - step / steps))

    @property
    def logits(self) -> Floats:
        return self._logits.astype(float)

    def network(self) -> Network:
        return Network.from_logits(self.logits, self._categories)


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


def _joined(parts: Sequence[Floats]) -> Floats:
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)
