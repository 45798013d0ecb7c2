"""The classifier: three fully connected layers with ReLU between them, on NumPy alone.

Weights are flat vectors. Every function takes a stack of them, shape (models, size), and runs all the
models on the same rows at once.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from evenhand_core.training import Floats
from evenhand_core.training.encoding import BLOCK, MISSING_SLOT, Encoding, Rows

HIDDEN = (32, 16)
_CACHED_VALUES = 1 << 17  # Rows are scored in blocks whose activations stay in the processor's cache.


@dataclass(frozen=True)
class Network:
    width: int

    @cached_property
    def shapes(self) -> dict[str, tuple[int, int]]:
        """Weights are (inputs, outputs), and biases (1, outputs)."""
        sizes = (self.width, *HIDDEN, 1)
        return {
            f"layer{number}.{part}": (inputs, sizes[number])
            for number in (1, 2, 3)
            for part, inputs in (("weight", sizes[number - 1]), ("bias", 1))
        }

    @cached_property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def layers(self, weights: Floats) -> list[Floats]:
        """Views into `weights`, in the order of `shapes`."""
        views, start = [], 0
        for shape in self.shapes.values():
            views.append(weights[..., start : start + math.prod(shape)].reshape(*weights.shape[:-1], *shape))
            start += math.prod(shape)
        return views

    def initial(self, seed: int) -> Floats:
        """One model. The first layer starts small, since a row switches on few of its inputs."""
        random, weights = np.random.default_rng(seed), np.zeros(self.size, np.float32)
        first, _, second, _, third, _ = self.layers(weights)
        for layer, bound in (
            (first, 0.05),
            (second, math.sqrt(3 / HIDDEN[0])),
            (third, math.sqrt(3 / HIDDEN[1])),
        ):
            layer[:] = random.uniform(-bound, bound, layer.shape)
        return weights

    def logits(self, weights: Floats, rows: Rows) -> Floats:
        """Shape (models, rows). A model decides "positive" where its logit is above zero."""
        layers = self.layers(weights)
        first, block = side_by_side(layers[0]), max(2048, _CACHED_VALUES // (len(weights) * HIDDEN[0]))
        logits = np.empty((len(weights), len(rows)), weights.dtype)
        for start in range(0, len(rows), block):
            logits[:, start : start + block] = forward(rows[start : start + block].matrix(), first, layers)[
                -1
            ]
        return logits


def side_by_side(first: Floats) -> Floats:
    """First layers as (width, models × hidden), so that one sparse product serves every model."""
    return np.ascontiguousarray(first.transpose(1, 0, 2)).reshape(first.shape[1], -1)


def forward(inputs: csr_array, first: Floats, layers: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """Both hidden activations and the logits, each with the models on the first axis."""
    _, first_bias, second, second_bias, third, third_bias = layers
    wide = inputs @ first
    wide += first_bias.reshape(-1)
    hidden1 = np.maximum(wide, 0, out=wide).reshape(len(wide), -1, HIDDEN[0]).transpose(1, 0, 2)
    hidden2 = hidden1 @ second
    hidden2 += second_bias
    np.maximum(hidden2, 0, out=hidden2)
    return hidden1, hidden2, (hidden2 @ third + third_bias)[..., 0]


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


@dataclass(frozen=True)
class Ramps:
    """Training's view of the first layer: for a numeric column, the rise from each knot to the next.

    That is the piecewise-linear encoding, centred, plus one overall slope. Neighbouring knots then learn
    together, while a finished model is still a plain table with one line for each slot.
    """

    network: Network
    blocks: Floats
    """Shape (numeric columns, BLOCK, BLOCK)."""

    @classmethod
    def centred_on(cls, encoding: Encoding, usage: Floats) -> "Ramps":
        """`usage` is the federation's total share in each slot."""
        blocks = np.zeros((len(encoding.knots), BLOCK, BLOCK), np.float32)
        for index, knots in enumerate(encoding.knots):
            count = len(knots)
            held = usage[index * BLOCK :][:count]
            rows = max(held.sum(), 1)
            rises = np.tril(np.ones((count, count)))
            rises -= held @ rises / rows
            rank = rises.sum(1)
            # The fewer the rows, the more a column's effect leans on one straight line through its ranks.
            rises *= np.clip(math.sqrt(rows / 4000), 1, 2.5) / math.sqrt(count)
            rises[:, 0] = rank / 2 / max(math.sqrt(held @ rank**2 / rows), count / 8)
            blocks[index, :count, :count] = rises
            blocks[index, MISSING_SLOT, MISSING_SLOT] = 1
        return cls(Network(encoding.width), blocks)

    def apply(self, first: Floats, *, backward: bool = False) -> Floats:
        """Turn side-by-side first layers from rises into slots, in place, or their gradient back."""
        numeric = first[: len(self.blocks) * BLOCK].reshape(len(self.blocks), BLOCK, first.shape[1])
        numeric[:] = (self.blocks.transpose(0, 2, 1) if backward else self.blocks) @ numeric
        return first

    def finished(self, weights: Floats) -> Floats:
        """The stack of plain models that a stack of training weights stands for."""
        plain = weights.copy()
        for model in plain:
            self.apply(self.network.layers(model)[0])
        return plain
