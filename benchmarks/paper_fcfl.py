"""FCFL (Cui et al., 2021). It needs each site's own gradients, so it exists only in this benchmark."""

from itertools import product

import numpy as np
from scipy.optimize import linprog
from scipy.special import softmax

from evenhand_core.training.basis import PiecewiseLinearBasis
from evenhand_core.training.descent import cross_entropy_gradient
from evenhand_core.training.family import sigmoid
from evenhand_core.training.schedule import ROUNDS
from evenhand_server.training.front import Outcome
from evenhand_server.training.measuring import Origin, measure_models

STEPS_PER_ROUND, BATCH, RATES = 15, 512, (0.5, 0.15)


def site_report(network, basis, weights, part, gains):
    """One site's loss, the size of its smoothed gap, and the gradients of both."""
    first, second = part.groups == 0, part.groups == 1
    sides = first / first.sum() - second / second.sum() if first.any() and second.any() else 0 * first
    gains, found = gains[part.cells].astype(np.float32), []

    def loss_gradient(logits):
        soft = sigmoid(10 * logits[0])
        gap = sides @ soft
        found.extend([np.mean(np.abs(gains) * np.logaddexp(0, -np.sign(gains) * logits[0])), abs(gap)])
        slopes = [
            cross_entropy_gradient(logits[:1], gains[None])[0],
            np.sign(gap) * sides * 10 * soft * (1 - soft),
        ]
        return np.array(slopes, np.float32)

    gradients = network.gradient(basis, np.stack([weights, weights]), part.rows, loss_gradient)
    return *found, *gradients


def direction(losses, gaps, loss_slopes, gap_slopes, budget, temperature, second_stage):
    u, v = softmax(losses / temperature) @ loss_slopes, softmax(gaps / temperature) @ gap_slopes
    if second_stage and gaps.max() <= budget:
        slopes = np.vstack([loss_slopes, v])
        best = linprog(
            -slopes @ loss_slopes.mean(0),
            -slopes @ slopes.T,
            np.zeros(len(slopes)),
            [np.ones(len(slopes))],
            [1],
        )
        return best.x @ slopes if best.success else 0 * u
    steps = np.outer(np.linspace(0, 1, 21), u - v) + v
    if gaps.max() <= budget:
        return steps[np.argmax(steps @ u)]
    return steps[np.argmax(np.where(steps @ u >= 0, steps @ v, -np.inf))]


def fcfl(setup):
    """The budget on each site's gap is 0.03, about the noise of a gap on one batch."""
    halves = [[site.encoded.halves[half] for site in setup.federation.sites] for half in (0, 1)]
    gains, random = setup.problem.gains(setup.problem.no_multipliers), np.random.default_rng(setup.job.seed)
    basis = PiecewiseLinearBasis.centred_on(setup.encoding, setup.usage)
    lines, outcome = np.stack([setup.initial()] * len(RATES)), Outcome()
    for number in range(1, ROUNDS + 1):
        for _, (half, parts) in product(range(STEPS_PER_ROUND), enumerate(halves)):
            batches = [part[random.integers(len(part), size=min(BATCH, len(part)))] for part in parts]
            for weights, rate in zip(lines[:, half], RATES, strict=True):
                reports = zip(
                    *(site_report(setup.family, basis, weights, it, gains) for it in batches), strict=True
                )
                step = direction(*map(np.array, reports), 0.03, 0.5 * 0.85**number, number > ROUNDS * 3 / 4)
                weights -= rate * step / max(1, np.linalg.norm(step))
        models = measure_models(setup, list(lines.copy()), [Origin("fcfl", number, rate) for rate in RATES])
        outcome.rounds.append(models[0].trial)
        outcome.models += models * (number > ROUNDS // 2)
    return outcome
