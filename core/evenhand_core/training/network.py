"""The family `network`: three fully connected layers with ReLU between them, on NumPy alone."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from evenhand_core.training import Floats
from evenhand_core.training.basis import PiecewiseLinearBasis
from evenhand_core.training.descent import LossGradient, descend
from evenhand_core.training.encoding import Rows
from evenhand_core.training.family import Family, Graph, LocalStep

HIDDEN = (32, 16)
FIRST_PRIOR, LATER_PRIOR = 15.0, 100.0  # Squared penalties on the whole federation's summed loss.
_CACHED_VALUES = 1 << 17  # Rows are scored in blocks whose activations stay in the processor's cache.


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
        centre, strength = self._prior(step.federation_people)
        strength = step.prior_scales[:, None].astype(np.float32) * strength

        def backpropagate(weights: Floats, rows: Rows, loss_gradient: LossGradient) -> Floats:
            gradient = self.gradient(basis, weights, rows, loss_gradient)
            gradient += strength * (weights - centre)
            return gradient

        return descend(starts, step, backpropagate)

    def gradient(
        self, basis: PiecewiseLinearBasis, weights: Floats, rows: Rows, loss_gradient: LossGradient
    ) -> Floats:
        """Backpropagate the loss alone through a stack in training's coordinates."""
        layers, inputs, result = self.tensors(weights), rows.matrix(), np.empty_like(weights)
        first, first_bias, second, second_bias, third, third_bias = self.tensors(result)
        hidden1, hidden2, logits = _forward(inputs, basis.apply(_side_by_side(layers[0].copy())), layers)
        ones = np.ones((1, len(rows)), weights.dtype)

        back3 = loss_gradient(logits)[..., None]
        third[:], third_bias[:] = hidden2.mT @ back3, ones @ back3
        back2 = back3 * layers[4].mT
        back2 *= hidden2 > 0
        second[:], second_bias[:] = hidden1.mT @ back2, ones @ back2
        back1 = back2 @ layers[2].mT
        back1 *= hidden1 > 0
        wide = basis.apply(inputs.T @ _side_by_side(back1), backward=True)
        first[:], first_bias[:] = wide.reshape(len(wide), len(weights), -1).transpose(1, 0, 2), ones @ back1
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

    def logits(self, weights: Floats, rows: Rows) -> Floats:
        layers = self.tensors(weights)
        first, block = _side_by_side(layers[0]), max(2048, _CACHED_VALUES // (len(weights) * HIDDEN[0]))
        logits = np.empty((len(weights), len(rows)), weights.dtype)
        for start in range(0, len(rows), block):
            part = slice(start, start + block)
            _, _, logits[:, part] = _forward(rows[part].matrix(), first, layers)
        return logits

    def export_logits(self, weights: Floats, graph: Graph) -> str:
        first, first_bias, second, second_bias, third, third_bias = self.tensors(weights)
        values = graph.add("Add", graph.encoded_times(first), first_bias)
        for weight, bias in ((second, second_bias), (third, third_bias)):
            values = graph.add("Add", graph.add("MatMul", graph.add("Relu", values), weight), bias)
        return values

    def _prior(self, people: float) -> tuple[Floats, Floats]:
        """Return the centre and strength of a Gaussian prior, which fades as the people grow in number.

        It draws the first layer to zero, and later ones to where they began. Drawing all three to zero
        would, on a few hundred rows, leave a network that predicts one class.
        """
        centre = self.initial(self.encoding.job.seed)
        strength = np.full(self.size, LATER_PRIOR / people, np.float32)
        self.tensors(centre)[0][:] = 0
        first, *_, last_bias = self.tensors(strength)
        first[:], last_bias[:] = FIRST_PRIOR / people, 0
        return centre, strength


def _side_by_side(first: Floats) -> Floats:
    """Lay first layers out as (slots, models × hidden), so that one sparse product serves every model."""
    return np.ascontiguousarray(first.transpose(1, 0, 2)).reshape(first.shape[1], -1)


def _forward(inputs: csr_array, first: Floats, layers: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """Return both hidden activations and the logits, each with the models on the first axis."""
    _, first_bias, second, second_bias, third, third_bias = layers
    wide = inputs @ first
    wide += first_bias.reshape(-1)
    hidden1 = np.maximum(wide, 0, out=wide).reshape(len(wide), -1, HIDDEN[0]).transpose(1, 0, 2)
    hidden2 = hidden1 @ second
    hidden2 += second_bias
    np.maximum(hidden2, 0, out=hidden2)
    return hidden1, hidden2, (hidden2 @ third + third_bias)[..., 0]
