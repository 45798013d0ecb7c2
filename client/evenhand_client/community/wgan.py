"""A WGAN-GP on (group, income), trained on a released table and never on residents.

Training has three stages: the adversarial one, a polish that matches sorted incomes, and a shift of the
output's bias that makes the generated need equal the table's.
"""

from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LinearLR
from torch.optim.swa_utils import get_ema_multi_avg_fn

from evenhand_core.planning.generator import Generator, from_scale, latent_grid, layer_sizes, to_scale
from evenhand_core.planning.grid import Floats

RECIPE = 2
"""Raise it when training improves. A community then trains again on its stored table, which costs no ε."""

ADVERSARIAL_STEPS = 200
CRITIC_STEPS = 3
POLISH_STEPS = 200
_BATCH = 128
_QUANTILES = 1024


def train_generator(table: Floats, knots: Floats) -> Generator:
    """Run all three stages. The same table always gives the same generator on one machine."""
    trainer = GeneratorTrainer(table, knots)
    trainer.train_adversarially(ADVERSARIAL_STEPS)
    trainer.polish(POLISH_STEPS)
    return match_need(trainer.generator(), float(table[:, :-1].sum(axis=0) @ np.maximum(1 - knots, 0)))


class GeneratorTrainer:
    """Holds a generator's network, and the incomes of the table that it should learn."""

    def __init__(self, table: Floats, knots: Floats) -> None:
        self._residents = np.column_stack([table[:, :-1].sum(axis=1), table[:, -1]])
        self._random = torch.Generator().manual_seed(0)
        self._one_hot = torch.eye(len(table))
        self._real = torch.tensor(to_scale(np.stack([_quantiles(row[:-1], knots) for row in table]))).float()
        self._latent = torch.tensor(latent_grid(_QUANTILES)).float()
        # Small groups get more than their share of each batch, or they would hardly be learnt.
        self._group_weights = torch.tensor(np.sqrt(self._residents[:, 0]) + 1e-9).float()
        self._network = _Perceptron(len(table), self._random)

    def train_adversarially(self, steps: int) -> None:
        """Train against a critic, and keep a moving average of the generator's weights."""
        network, critic = self._network, _Perceptron(len(self._one_hot), self._random)
        generator_optimizer, generator_schedule = _decaying_adam(network, 2e-3, 0.5, steps)
        critic_optimizer, critic_schedule = _decaying_adam(critic, 2e-2, 0.5, steps)
        average, update_average = deepcopy(network), get_ema_multi_avg_fn(0.9)  # type: ignore[no-untyped-call]
        for step in range(steps):
            for _ in range(CRITIC_STEPS):
                _descend(critic_optimizer, self._critic_loss(critic))
            group, _real, latent = self._batch()
            _descend(generator_optimizer, -critic(network(latent, group), group).mean())
            update_average(list(average.parameters()), list(network.parameters()), step)
            generator_schedule.step()
            critic_schedule.step()
        self._network = average

    def polish(self, steps: int) -> None:
        """Descend the Wasserstein distance itself, which in one dimension compares sorted samples."""
        every_eighth = slice(4, None, 8)
        real = self._real[:, every_eighth]
        latent = self._latent[every_eighth].repeat(len(real))
        group = self._one_hot.repeat_interleave(real.shape[1], dim=0)
        optimizer, schedule = _decaying_adam(self._network, 1e-2, 0.9, steps)
        for _ in range(steps):
            fake = self._network(latent, group).view_as(real).sort(dim=1).values
            # Any output below zero is an income of zero.
            distance = torch.where(real > 0, (fake - real).abs(), fake.relu()).mean(dim=1)
            _descend(optimizer, distance @ self._group_weights / self._group_weights.sum())
            schedule.step()

    def generator(self) -> Generator:
        """Copy the network, as it stands, into the format that leaves the community."""
        layers = tuple(
            (layer.weight.detach().double().numpy().T, layer.bias.detach().double().numpy())
            for layer in self._network.layers
            if isinstance(layer, nn.Linear)
        )
        return Generator(self._residents, layers)

    def _critic_loss(self, critic: nn.Module) -> Tensor:
        """Score a batch: generated minus real incomes, plus a penalty on slopes above 1 between them."""
        group, real, latent = self._batch()
        with torch.no_grad():
            fake = self._network(latent, group)
        blend = fake.lerp(real, torch.rand(_BATCH, generator=self._random)).requires_grad_()
        scores = critic(torch.cat([real, fake, blend]), group.repeat(3, 1))
        real_score, fake_score, blend_score = scores.view(3, -1).sum(dim=1)
        (slope,) = torch.autograd.grad(blend_score, blend, create_graph=True)
        loss: Tensor = (fake_score - real_score + (slope.abs() - 1).relu().square().sum()) / _BATCH
        return loss

    def _batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """Draw one-hot groups, a real income from each, and a latent number for each."""
        group = torch.multinomial(self._group_weights, _BATCH, replacement=True, generator=self._random)
        real_rank, latent_rank = torch.randint(_QUANTILES, (2, _BATCH), generator=self._random)
        return self._one_hot[group], self._real[group, real_rank], self._latent[latent_rank]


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


class _Perceptron(nn.Module):
    """Maps a number and a one-hot group to a number. The generator and the critic are each one."""

    def __init__(self, groups: int, random: torch.Generator) -> None:
        super().__init__()
        *hidden, last = linear = [nn.Linear(*sizes) for sizes in pairwise(layer_sizes(groups))]
        self.layers = nn.Sequential(*(part for layer in hidden for part in (layer, nn.ReLU())), last)
        for layer in linear:  # Torch's usual start, drawn from `random` so that training repeats.
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -(layer.in_features**-0.5), layer.in_features**-0.5, random)

    def forward(self, number: Tensor, group: Tensor) -> Tensor:
        outputs: Tensor = self.layers(torch.cat([number[:, None], group], dim=1))
        return outputs[:, 0]


def _decaying_adam(
    network: nn.Module, rate: float, momentum: float, steps: int
) -> tuple[torch.optim.Adam, LinearLR]:
    """Make an optimizer, and a schedule that takes its learning rate to zero in `steps`."""
    optimizer = torch.optim.Adam(network.parameters(), rate, betas=(momentum, 0.9), fused=True)
    return optimizer, LinearLR(optimizer, start_factor=1, end_factor=0, total_iters=steps)


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(loss, inputs=optimizer.param_groups[0]["params"])
    optimizer.step()
