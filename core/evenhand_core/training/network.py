"""The family `network`: three fully connected layers with ReLU between them, on NumPy alone."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.basis import PiecewiseLinearBasis
from evenhand_core.training.descent import LossGradient, descend
from evenhand_core.training.design import Design, Sliceable
from evenhand_core.training.family import Family, Graph, LocalStep

HIDDEN = (32, 16)
FIRST_PRIOR, LATER_PRIOR = 15.0, 100.0  # Squared penalties on the whole federation's summed loss.
_BLOCK_ROWS = 8192  # Scored at once, so that the work stays in the processor's cache.


class Network(Family):
    description = "a neural network of three layers"

    @cached_property
    def shapes(self) -> dict[str, tuple[int, int]]:
        """Weights are (inputs, outputs), and biases (1, outputs)."""
        sizes = (self.encoding.width, *HIDDEN, 1)
        return {
            f"layer{number}.{part}": (inputs, sizes[number])
            for number in (1, 2, 3)
            for part, inputs in (("weight", sizes[number - 1]), ("bias", 1))
        }

    def initial(self, seed: int) -> Floats:
        """Draw the weights. The first layer starts small, since a row switches on few of its inputs."""
        random, weights = np.random.default_rng(seed), np.zeros(self.size, np.float32)
        first, _, second, _, third, _ = self.tensors(weights)
        bounds = (0.05, math.sqrt(3 / HIDDEN[0]), math.sqrt(3 / HIDDEN[1]))
        for layer, bound in zip((first, second, third), bounds, strict=True):
            layer[:] = random.uniform(-bound, bound, layer.shape)
        return weights

    def train_locally(self, starts: Floats, step: LocalStep) -> Floats:
        basis = PiecewiseLinearBasis.centred_on(self.encoding, step.usage)
        centre, strength = self._prior
        strength = (step.prior_scales[:, None] / step.federation_people).astype(np.float32) * strength
        pull = np.empty_like(starts)

        def backpropagate(weights: Floats, rows: Design, loss_gradient: LossGradient) -> Floats:
            gradient = self.gradient(basis, weights, rows, loss_gradient)
            np.subtract(weights, centre, out=pull)
            gradient += np.multiply(pull, strength, out=pull)
            return gradient

        return descend(starts, step, backpropagate)

    def gradient(
        self, basis: PiecewiseLinearBasis, weights: Floats, rows: Design, loss_gradient: LossGradient
    ) -> Floats:
        """Backpropagate the loss alone through a stack in training's coordinates."""
        layers, result = self.tensors(weights), np.empty_like(weights)
        first, first_bias, second, second_bias, third, third_bias = self.tensors(result)
        hidden1, hidden2, logits = _forward(rows.times(basis.apply(_side_by_side(layers[0]))), layers)
        ones = np.ones(len(rows), weights.dtype)

        back3 = loss_gradient(logits)[:, None]
        third[:], third_bias[:, 0] = hidden2 @ back3.mT, back3 @ ones
        back2 = layers[4] * back3
        back2 *= hidden2 > 0
        second[:], second_bias[:, 0] = (back2 @ _by_model(hidden1)).mT, back2 @ ones
        back1 = np.empty_like(hidden1)
        np.matmul(back2.mT, layers[2].mT, out=_by_model(back1))
        back1 *= hidden1 > 0
        first[:] = _by_model(basis.apply(rows.transposed_times(back1), backward=True))
        first_bias[:] = _by_model(ones[None] @ back1)
        return result

    def finished(self, weights: Floats, usage: Floats) -> Floats:
        basis, plain = PiecewiseLinearBasis.centred_on(self.encoding, usage), weights.copy()
        for model in plain:
            basis.apply(self.tensors(model)[0])
        return plain

    def with_offsets(self, weights: Floats, offsets: Sequence[float]) -> list[Floats]:
        moved = [weights.copy() for _ in offsets]
        for stack, offset in zip(moved, offsets, strict=True):
            self.tensors(stack)[-1][:] += offset
        return moved

    def logits(self, weights: Floats, rows: Sliceable) -> Floats:
        logits = np.empty((len(weights), len(rows)), weights.dtype)
        for lines in _blocks(len(rows), _BLOCK_ROWS):
            block = rows[lines]
            for own, model in zip(logits, weights[:, None], strict=True):
                layers = self.tensors(model)
                own[lines] = _forward(block.times(layers[0][0]), layers)[2]
        return logits

    def logits_of_copies(self, copies: Floats, rows: Sliceable) -> Floats:
        """The first layer is linear and most of the work, so the mean's follows from the copies'."""
        logits = np.empty((3, len(copies), len(rows)), copies.dtype)
        pairs = [(self.tensors(it.mean(0, keepdims=True)), self.tensors(it)) for it in copies]
        firsts = [_side_by_side(of_copies[0]) for _, of_copies in pairs]
        for lines in _blocks(len(rows), _BLOCK_ROWS):
            block = rows[lines]
            for model, ((of_mean, of_copies), first) in enumerate(zip(pairs, firsts, strict=True)):
                sums = block.times(first)
                mean = np.add(*_by_model(sums))
                mean /= 2
                logits[0, model, lines] = _forward(mean, of_mean)[2]
                logits[1:, model, lines] = _forward(sums, of_copies)[2]
        return logits

    def export_logits(self, weights: Floats, graph: Graph) -> str:
        first, first_bias, second, second_bias, third, third_bias = self.tensors(weights)
        values = graph.add("Add", graph.encoded_times(first), first_bias)
        for weight, bias in ((second, second_bias), (third, third_bias)):
            values = graph.add("Add", graph.add("MatMul", graph.add("Relu", values), weight), bias)
        return values

    @cached_property
    def _prior(self) -> tuple[Floats, Floats]:
        """The centre and strength of a Gaussian prior, which fades as the people grow in number.

        It draws the first layer to zero, and later ones to where they began. Drawing all three to zero
        would, on a few hundred rows, leave a network that predicts one class.
        """
        centre = self.initial(self.encoding.job.seed)
        strength = np.full(self.size, LATER_PRIOR, np.float32)
        self.tensors(centre)[0][:] = 0
        first, *_, last_bias = self.tensors(strength)
        first[:], last_bias[:] = FIRST_PRIOR, 0
        return centre, strength


def _blocks(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _side_by_side(first: Floats) -> Floats:
    """Copy first layers into (slots, models × hidden), so that one sparse product serves every model."""
    return first.transpose(1, 0, 2).copy().reshape(first.shape[1], -1)


def _by_model(wide: Floats) -> Floats:
    """View (lines, models × hidden) as (models, lines, hidden)."""
    return wide.reshape(len(wide), -1, HIDDEN[0]).transpose(1, 0, 2)


def _forward(hidden1: Floats, layers: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """Return the activations: (rows, models × hidden), then (models, hidden, rows), then (models, rows).

    `hidden1` holds the rows times the first weights, and is overwritten. Rows come last where they can,
    since NumPy is slow along a short last axis.
    """
    _, first_bias, second, second_bias, third, third_bias = layers
    hidden1 += first_bias.reshape(-1)
    hidden1.clip(0, np.inf, out=hidden1)  # Three times as fast as `maximum` with a scalar.
    hidden2 = second.mT @ _by_model(hidden1).mT
    hidden2 += second_bias.mT
    hidden2.clip(0, np.inf, out=hidden2)
    return hidden1, hidden2, (third.mT @ hidden2 + third_bias)[:, 0]
