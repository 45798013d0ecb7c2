"""Mixing the weights of related models, to land on the user's limit and to fill in the front."""

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.questions.training import Candidate
from evenhand_server.training.averaging import Averaging
from evenhand_server.training.front import pareto_front
from evenhand_server.training.measuring import Measured, Origin, measure_models

_NEWTON_STEPS = 12
_RESTARTS = 4
_STRIDES = (0.5, 1.0, 1.5)
_FILL_POINTS = 8


def close_gap(
    averaging: Averaging, model: Measured, multipliers: Floats, learning_rate: float
) -> list[Measured]:
    """Models near `model` whose gap is within the limit, or the nearest that could be found."""
    found = _newton(averaging, model, multipliers, learning_rate)
    for _ in range(_RESTARTS):  # With many groups, one set of directions seldom reaches all the way.
        model = min([model, *found], key=lambda it: it.gap)
        if model.gap <= averaging.setup.job.max_gap:
            break
        found += _newton(averaging, model, multipliers, learning_rate)
    return found


def _newton(
    averaging: Averaging, model: Measured, multipliers: Floats, learning_rate: float
) -> list[Measured]:
    """Aims at half of the limit.

    One more round is trained once as it is and once with each multiplier raised. The differences are
    directions in weight space that each move the moments, and Newton's method mixes them.
    """
    setup = averaging.setup
    problem, aim = setup.problem, setup.job.max_gap / 2
    if model.gap <= aim:
        return []
    event = np.nonzero(problem.compared)[0]
    largest = [np.argmax(np.where(event == it, problem.shares, 0)) for it in set(event)]
    free = np.delete(np.arange(len(event)), largest)  # In each event, one moment follows from the others.
    pushes = np.diag(np.copysign(np.maximum(1.5, np.abs(multipliers)), model.moments))[free]
    attempts = [
        Candidate(model.weights, learning_rate, problem.gains(multipliers + push)) for push in (0, *pushes)
    ]
    base, *pushed = averaging.train(attempts)
    directions = np.stack(pushed) - base

    def mixed(mixtures: Floats) -> list[Measured]:
        weights = list((model.weights + mixtures @ directions).astype(np.float32))
        return measure_models(setup, weights, [Origin("landing", averaging.round)] * len(weights))

    random = np.random.default_rng(setup.job.seed)
    mixtures = np.vstack([np.zeros(len(free)), np.eye(len(free))])
    found = [model, *mixed(mixtures[1:])]
    for step in range(_NEWTON_STEPS):
        best = int(np.argmin([it.gap for it in found]))
        if found[best].gap <= (aim if step < 3 else setup.job.max_gap):
            break
        moves, changes = (
            mixtures - mixtures[best],
            np.array([it.moments - found[best].moments for it in found]),
        )
        nearness = 1 / (np.linalg.norm(moves, axis=1, keepdims=True) + 0.5)
        slopes = np.linalg.lstsq(moves * nearness, changes * nearness)[0]
        newton = np.linalg.lstsq(slopes.T, -found[best].moments, rcond=1e-3)[0]
        newton *= min(1, 2 / max(np.abs(newton).max(), 1e-9))
        # Counts move in jumps, so after the first steps a scatter about Newton's point does better.
        scatter = random.normal(1, 0.7, (2 * min(step, 4), len(free)))
        tries = mixtures[best] + np.vstack([np.outer(_STRIDES, newton), scatter * newton])
        mixtures, found = np.vstack([mixtures, tries]), found + mixed(tries)
    return found[1:]


def fill_front(averaging: Averaging, models: list[Measured], unconstrained: Measured) -> list[Measured]:
    """Mixtures of neighbours on the front: spread over its whole length, then just inside the limit."""
    found: list[Measured] = []
    setup = averaging.setup
    limit = setup.job.max_gap
    spread = np.linspace(0, unconstrained.gap, _FILL_POINTS + 2)[1:-1]
    for gaps in ([*spread, 0.8 * limit], [0.6 * limit, 0.9 * limit]):
        chain = sorted({*pareto_front(models + found), unconstrained}, key=lambda it: (it.gap, -it.utility))
        if weights := [mixture for gap in gaps for mixture in _mixture_at(chain, gap)]:
            found += measure_models(setup, weights, [Origin("mixture", averaging.round)] * len(weights))
    return found


def _mixture_at(chain: list[Measured], gap: float) -> list[Floats]:
    """The mixture expected to have this gap, if the chain has a model on each side of it."""
    after = int(np.searchsorted([it.gap for it in chain], gap))
    if not 0 < after < len(chain):
        return []
    low, high = chain[after - 1], chain[after]
    share = np.float32((gap - low.gap) / (high.gap - low.gap))
    return [low.weights + share * (high.weights - low.weights)]
