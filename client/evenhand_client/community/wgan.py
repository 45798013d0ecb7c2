"""A WGAN-GP on (group, income), trained on a released table and never on residents.

Training has three stages: the adversarial one, a polish that matches sorted incomes, and a shift of the
output's bias that makes the generated need equal the table's.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from evenhand_core.planning.generator import Generator, from_scale, latent_grid, layer_sizes, to_scale
from evenhand_core.planning.grid import Floats

ADVERSARIAL_STEPS = 200
CRITIC_STEPS = 3
POLISH_STEPS = 200
_BATCH = 128
_QUANTILES = 1024


def train_generator(table: Floats, knots: Floats) -> Generator:
    """The same table always gives the same generator on one machine."""
    training = Training(table, knots)
    training.play(ADVERSARIAL_STEPS)
    training.polish(POLISH_STEPS)
    return match_need(training.generator(), float(table[:, :-1].sum(axis=0) @ np.maximum(1 - knots, 0)))


class Training:
    def __init__(self, table: Floats, knots: Floats) -> None:
        self._residents = np.column_stack([table[:, :-1].sum(axis=1), table[:, -1]])
        self._random = torch.Generator().manual_seed(0)
        self._one_hot = torch.eye(len(table))
        self._real = torch.tensor(to_scale(np.stack([_quantiles(row[:-1], knots) for row in table]))).float()
        self._latent = torch.tensor(latent_grid(_QUANTILES)).float()
        # Small groups get more than their share of each batch, or they would hardly be learnt.
        self._attention = torch.tensor(np.sqrt(self._residents[:, 0]) + 1e-9).float()
        self._network = _Network(layer_sizes(len(table)), self._random)

    def play(self, steps: int) -> None:
        """The adversarial stage, which ends on a moving average of the generator's weights."""
        network, critic = self._network, _Network(layer_sizes(len(self._one_hot)), self._random)
        improve_generator, improve_critic = _adam(network.weights, 0.5), _adam(critic.weights, 0.5)
        average = network.weights.detach().clone()
        for step in range(steps):
            decay = 1 - step / steps
            groups, reals, latents = self._batches(CRITIC_STEPS + 1)
            with torch.no_grad():
                fakes = network(latents.flatten(), groups.flatten(0, 1)).view_as(reals)
            blends = fakes.lerp(reals, torch.rand(reals.shape, generator=self._random))
            for batch in range(CRITIC_STEPS):
                blend = blends[batch].requires_grad_()
                scores = critic(torch.cat([reals[batch], fakes[batch], blend]), groups[batch].repeat(3, 1))
                real, fake, blended = scores.view(3, -1).sum(dim=1)
                (slope,) = torch.autograd.grad(blended, blend, create_graph=True)
                penalty = (slope.abs() - 1).relu().square().sum()
                improve_critic((fake - real + penalty) / _BATCH, 2e-2 * decay)
            improve_generator(-critic(network(latents[-1], groups[-1]), groups[-1]).mean(), 2e-3 * decay)
            average.lerp_(network.weights.detach(), 0.1)
        network.weights.detach().copy_(average)

    def polish(self, steps: int) -> None:
        """Descend the Wasserstein distance itself, which in one dimension compares sorted samples."""
        thin = slice(4, None, 8)
        real = self._real[:, thin]
        latent = self._latent[thin].repeat(len(real))
        group = self._one_hot.repeat_interleave(real.shape[1], dim=0)
        improve = _adam(self._network.weights, 0.9)
        for step in range(steps):
            fake = self._network(latent, group).view_as(real).sort(dim=1).values
            # Any output below zero is an income of zero.
            distance = torch.where(real > 0, (fake - real).abs(), fake.relu()).mean(dim=1)
            improve(distance @ self._attention / self._attention.sum(), 1e-2 * (1 - step / steps))

    def generator(self) -> Generator:
        layers = [[part.detach().double().numpy() for part in layer] for layer in self._network.layers()]
        return Generator(self._residents, tuple((weight, bias) for weight, bias in layers))

    def _batches(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Groups, real incomes and latents, each with the leading shape (count, batch)."""
        group = torch.multinomial(self._attention, count * _BATCH, True, generator=self._random).view(
            count, -1
        )
        ranks = torch.randint(_QUANTILES, (2, count, _BATCH), generator=self._random)
        return self._one_hot[group], self._real[group, ranks[0]], self._latent[ranks[1]]


def match_need(generator: Generator, need: float) -> Generator:
    """Shift the output's bias by the least amount that makes the generated need `need` poverty lines."""
    outputs = generator.outputs()
    excess = generator.need(from_scale(outputs)) - need
    near, far = 0.0, 10.0 * float(np.sign(excess))
    for _ in range(40):
        middle = (near + far) / 2
        if (generator.need(from_scale(outputs + middle)) - need) * np.sign(excess) > 1e-12 * need:
            near = middle
        else:
            far = middle
    *earlier, (weight, bias) = generator.layers
    return replace(generator, layers=(*earlier, (weight, bias + far)))


def _quantiles(counts: Floats, knots: Floats) -> Floats:
    """Quantiles of a density that is linear between knots, with what it leaves of the first count at zero."""
    widths = np.diff(knots)
    density = counts / ((np.append(0, widths) + np.append(widths, 0)) / 2)
    density[0] = min(density[0], density[1])
    incomes = np.interp(np.linspace(0, len(widths), 16 * len(widths) + 1), np.arange(len(knots)), knots)
    heights = np.interp(incomes, knots, density)
    at_zero = counts[0] - density[0] * widths[0] / 2
    below = np.cumsum(np.append(at_zero, np.diff(incomes) * (heights[1:] + heights[:-1]) / 2))
    return np.asarray(np.interp((np.arange(_QUANTILES) + 0.5) / _QUANTILES * below[-1], below, incomes))


class _Network:
    """A perceptron from (number, one-hot group) to a number, with all its weights in one vector."""

    def __init__(self, sizes: tuple[int, ...], random: torch.Generator) -> None:
        self._shapes = list(pairwise(sizes))
        self._lengths = [length for rows, columns in self._shapes for length in (rows * columns, columns)]
        scales = torch.cat(
            [torch.full(((rows + 1) * columns,), rows**-0.5) for rows, columns in self._shapes]
        )
        self.weights = ((2 * torch.rand(len(scales), generator=random) - 1) * scales).requires_grad_()

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        parts = self.weights.split_with_sizes(self._lengths)
        return [(parts[2 * i].view(shape), parts[2 * i + 1]) for i, shape in enumerate(self._shapes)]

    def __call__(self, number: Tensor, group: Tensor) -> Tensor:
        values = torch.cat([number[:, None], group], dim=1)
        for depth, (weight, bias) in enumerate(self.layers()):
            values = torch.addmm(bias, values.relu() if depth else values, weight)
        return values[:, 0]


def _adam(weights: Tensor, momentum: float) -> Callable[[Tensor, float], None]:
    """Adam's step for a loss and a rate. `torch.optim` would take longer to import than training takes."""
    mean, square, steps = torch.zeros_like(weights), torch.zeros_like(weights), 0

    def step(loss: Tensor, rate: float) -> None:
        nonlocal steps
        steps += 1
        (gradient,) = torch.autograd.grad(loss, weights)
        mean.lerp_(gradient, 1 - momentum)
        square.lerp_(gradient.square(), 0.1)
        spread = (square / (1 - 0.9**steps)).sqrt_().add_(1e-8)
        weights.detach().addcdiv_(mean, spread, value=-rate / (1 - momentum**steps))

    return step
