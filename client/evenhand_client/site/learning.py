"""One round of local training, for all of the round's candidates at once.

The loss is the Lagrangian of the fairness-constrained problem, in the cost-sensitive form of Agarwal
et al.: a row whose gain is c has the target c > 0 and the weight |c|.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.encoding import Rows
from evenhand_core.training.network import Network, Ramps, forward, side_by_side, sigmoid

STEPS = 24  # The same at every site, so that a large one does not pull further than its weight.
SMALLEST_BATCH, LARGEST_BATCH = 64, 2048
FIRST_PRIOR, LATER_PRIOR = 15.0, 100.0  # Squared penalties on the whole federation's summed loss.
_MOMENTUM, _MEMORY = 0.8, 0.99
# Adam leaves smaller gradients small. Otherwise each site that lacks a rare category would erase its
# weights at full speed, on the prior's gradient alone.
_FLOOR = 1e-3

Penalty = Callable[[Floats, Ints], Floats]
"""From a batch's logits and row indices to a further gradient for each logit."""


@dataclass(frozen=True)
class Prior:
    """Draws the first layer to zero, and later ones to where they began. It fades as rows grow.

    Drawing all three to zero would, on a few hundred rows, leave a network that predicts one class.
    """

    centre: Floats
    strength: Floats

    @classmethod
    def of(cls, network: Network, seed: int, rows: int) -> "Prior":
        centre, strength = network.initial(seed), np.full(network.size, LATER_PRIOR / rows, np.float32)
        network.layers(centre)[0][:] = 0
        network.layers(strength)[0][:] = FIRST_PRIOR / rows
        network.layers(strength)[-1][:] = 0
        return cls(centre, strength)


def gradient(ramps: Ramps, weights: Floats, rows: Rows, pull: Callable[[Floats], Floats]) -> Floats:
    """Backpropagation. `pull` turns logits, shape (models, rows), into the loss's gradient for each."""
    layers, inputs, result = ramps.network.layers(weights), rows.matrix(), np.empty_like(weights)
    first, first_bias, second, second_bias, third, third_bias = ramps.network.layers(result)
    hidden1, hidden2, logits = forward(inputs, ramps.apply(side_by_side(layers[0].copy())), layers)
    ones = np.ones((1, len(rows)), weights.dtype)

    back3 = pull(logits)[..., None]
    third[:], third_bias[:] = hidden2.mT @ back3, ones @ back3
    back2 = back3 * layers[4].mT
    back2 *= hidden2 > 0
    second[:], second_bias[:] = hidden1.mT @ back2, ones @ back2
    back1 = back2 @ layers[2].mT
    back1 *= hidden1 > 0
    wide = ramps.apply(inputs.T @ side_by_side(back1), backward=True)
    first[:], first_bias[:] = wide.reshape(len(wide), len(weights), -1).transpose(1, 0, 2), ones @ back1
    return result


def cost_sensitive(logits: Floats, gains: Floats) -> Floats:
    """The gradient of the mean weighted cross-entropy."""
    return np.asarray((sigmoid(logits) * np.abs(gains) - np.maximum(gains, 0)) / gains.shape[1])


def train(
    ramps: Ramps,
    starts: Floats,
    learning_rates: Floats,
    rows: Rows,
    gains: Floats,
    prior: Prior,
    random: np.random.Generator,
    penalty: Penalty | None = None,
) -> Floats:
    """Adam from `starts`. `gains` is (candidates, rows), and every candidate sees the same batches."""
    size = min(len(rows), int(np.clip(len(rows) / STEPS, SMALLEST_BATCH, LARGEST_BATCH)))
    epochs = [random.permutation(len(rows)) for _ in range(-(-size * STEPS // len(rows)))]
    batches = np.concatenate(epochs)[: size * STEPS].reshape(STEPS, size)
    gains = (gains / np.maximum(np.abs(gains).mean(1, keepdims=True), 1e-12)).astype(np.float32)
    weights, rates = starts.copy(), learning_rates[:, None].astype(np.float32)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for step, batch in enumerate(batches, 1):

        def pull(logits: Floats, batch: Ints = batch) -> Floats:
            loss = cost_sensitive(logits, gains[:, batch])
            return loss + penalty(logits, batch) if penalty else loss

        slope = gradient(ramps, weights, rows[batch], pull)
        slope += prior.strength * (weights - prior.centre)
        mean += (1 - _MOMENTUM) * (slope - mean)
        square += (1 - _MEMORY) * (slope * slope - square)
        unbiased = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        weights -= rates * unbiased * mean / (np.sqrt(square) + _FLOOR)
    return weights
