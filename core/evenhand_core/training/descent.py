"""One round of gradient descent at a site, for any family that can backpropagate.

The loss is the Lagrangian of the fairness-constrained problem, in the cost-sensitive form of Agarwal
et al.: a row whose gain is c has the target c > 0 and the weight |c|.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from evenhand_core.adam import Adam
from evenhand_core.training import Floats
from evenhand_core.training.design import Design
from evenhand_core.training.family import Batch, LocalStep, sigmoid

_MOMENTUM, _MEMORY = 0.6, 0.99
# Adam leaves smaller gradients small. Otherwise each site that lacks a rare category would erase its
# weights at full speed, on the prior's gradient alone.
_FLOOR = 1e-3

LossGradient = Callable[[Floats], Floats]
"""From logits, in the shape (models, rows), to the loss's gradient for each."""
Backpropagation = Callable[[Floats, Design, LossGradient], Floats]
"""From a stack of weights and a batch to the gradient for each weight, in an array of its own."""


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

    `constrain` mends the weights in place after each step.
    """
    weights, rates = starts.copy(), step.learning_rates[:, None].astype(np.float32)
    adam = Adam(weights, _MOMENTUM, _MEMORY, _FLOOR)
    for batch in step.batches:
        adam.step(backpropagate(weights, batch.rows, partial(_loss_gradient, batch)), rates)
        if constrain:
            constrain(weights)
    return weights


def _loss_gradient(batch: Batch, logits: Floats) -> Floats:
    gradient = cross_entropy_gradient(logits, batch.gains)
    return gradient + batch.penalty(logits) if batch.penalty else gradient
