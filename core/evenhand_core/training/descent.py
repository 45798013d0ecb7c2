"""One round of gradient descent at a site, for any family that can backpropagate.

The loss is the Lagrangian of the fairness-constrained problem, in the cost-sensitive form of Agarwal
et al.: a row whose gain is c has the target c > 0 and the weight |c|.
"""

from collections.abc import Callable

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.encoding import Rows
from evenhand_core.training.family import LocalStep, sigmoid

STEPS = 12  # The same at every site, so that a large one moves the model no further than its weight.
MANY_PEOPLE = 100_000
"""A federation of more takes twice the steps. A smaller one would spend them on memorising."""
SMALLEST_BATCH, LARGEST_BATCH = 64, 2048
_MOMENTUM, _MEMORY = 0.6, 0.99
# Adam leaves smaller gradients small. Otherwise each site that lacks a rare category would erase its
# weights at full speed, on the prior's gradient alone.
_FLOOR = 1e-3

LossGradient = Callable[[Floats], Floats]
"""From logits, in the shape (models, rows), to the loss's gradient for each."""
Backpropagation = Callable[[Floats, Rows, LossGradient], Floats]
"""From a stack of weights and a batch to the gradient for each weight."""


def cross_entropy_gradient(logits: Floats, gains: Floats) -> Floats:
    """Return the gradient of the mean weighted cross-entropy for each logit."""
    return np.asarray((sigmoid(logits) * np.abs(gains) - np.maximum(gains, 0)) / gains.shape[1])


def descend(
    starts: Floats,
    step: LocalStep,
    backpropagate: Backpropagation,
    constrain: Callable[[Floats], None] | None = None,
) -> Floats:
    """Take one round's steps of Adam from each of `starts`, all on the same batches.

    `constrain` mends the weights in place after each step. It is written in NumPy as sites do without torch.
    """
    rows, steps = step.rows, STEPS * (2 if step.federation_people > MANY_PEOPLE else 1)
    size = min(len(rows), int(np.clip(len(rows) / steps, SMALLEST_BATCH, LARGEST_BATCH)))
    epochs = [step.random.permutation(len(rows)) for _ in range(-(-size * steps // len(rows)))]
    batches = np.concatenate(epochs)[: size * steps].reshape(steps, size)
    gains = (step.gains / np.maximum(np.abs(step.gains).mean(1, keepdims=True), 1e-12)).astype(np.float32)
    weights, rates = starts.copy(), step.learning_rates[:, None].astype(np.float32)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for number, batch in enumerate(batches, 1):

        def loss_gradient(logits: Floats, batch: Ints = batch) -> Floats:
            gradient = cross_entropy_gradient(logits, gains[:, batch])
            return gradient + step.penalty(logits, batch) if step.penalty else gradient

        slope = backpropagate(weights, rows[batch], loss_gradient)
        mean += (1 - _MOMENTUM) * (slope - mean)
        square += (1 - _MEMORY) * (slope * slope - square)
        unbiased = (1 - _MEMORY**number) ** 0.5 / (1 - _MOMENTUM**number)
        weights -= rates * unbiased * mean / (np.sqrt(square) + _FLOOR)
        if constrain:
            constrain(weights)
    return weights
